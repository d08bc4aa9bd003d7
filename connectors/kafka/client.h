// A handle of librdkafka, and the questions that sources and sinks ask a cluster.
#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/base/status.h"
#include "connectors/kafka/client_settings.h"
#include "connectors/kafka/topic_rules.h"

// NOLINTBEGIN(readability-identifier-naming): these are librdkafka's.
struct rd_kafka_s;
struct rd_kafka_topic_s;
struct rd_kafka_message_s;
// NOLINTEND(readability-identifier-naming)

namespace weir {

struct TopicPartition {
  std::string topic;
  int32_t partition = 0;

  auto operator<=>(const TopicPartition&) const = default;
  // "partition 3 of topic 'orders'".
  [[nodiscard]] std::string ToString() const;
};

using PartitionOffsets = std::map<TopicPartition, int64_t>;

// In place of a time, these ask for a partition's first offset, and for the one after its last.
inline constexpr int64_t kEarliestOffset = -2;
inline constexpr int64_t kLatestOffset = -1;

// How long a question is repeated.
struct Patience {
  Millis limit = 60'000;
  // Whether to give up within seconds if no broker takes a connection.
  bool needs_broker = false;
};

// For the first question to a cluster, whose address may be wrong.
inline constexpr Patience kFirstContact = {.limit = 10'000, .needs_broker = true};

// The other cure of whatever keeps a sink from its transactions.
inline constexpr std::string_view kWithoutTransactions = "or set 'sink.delivery-guarantee' = 'at-least-once'";

// Thread-safe.
class KafkaClient {
 public:
  // Connects to nothing yet.
  static StatusOr<std::unique_ptr<KafkaClient>> Make(const KafkaProperties& properties,
                                                     const KafkaClientConfig& config);
  ~KafkaClient();

  [[nodiscard]] rd_kafka_s* handle() const { return handle_; }
  [[nodiscard]] std::string Setting(const char* name) const;
  [[nodiscard]] size_t NumericSetting(const char* name) const;
  // For one of librdkafka's codes: FailedPrecondition, with the cure, if it must recur, and otherwise Unavailable.
  [[nodiscard]] Status Error(int code, std::string_view reason = {}) const;
  // It lasts as long as the client.
  StatusOr<rd_kafka_topic_s*> Topic(const std::string& name);

  // Calls `attempt`, with a timeout in milliseconds, for as long as it gives Unavailable. The error of giving up says
  // "cannot <action> at <servers>", and why.
  Status Persist(std::string_view action, const Patience& patience, const std::function<Status(int)>& attempt);

  // The number of partitions of each topic.
  StatusOr<std::map<std::string, int32_t>> ListTopics(const Patience& patience);
  // NotFound if the broker knows no such topic.
  StatusOr<TopicRules> DescribeTopic(const std::string& name, const Patience& patience);
  // Replaces each time with the first offset at or after it, or with kLatestOffset if there is none.
  Status FindOffsets(PartitionOffsets& times, const Patience& patience);
  // For a client with a group: the offsets that it has committed, of those partitions that have one.
  StatusOr<PartitionOffsets> ReadCommitted(const PartitionOffsets& partitions, const Patience& patience);
  Status Commit(const PartitionOffsets& offsets, const Patience& patience);

  // Why no broker can be reached, once for each outage.
  std::optional<std::string> TakeOutage();
  // How often no broker could be reached, as of the last TakeOutage.
  [[nodiscard]] uint64_t outages() const { return outages_; }
  // How often a partition was reported missing. That happens within the call that takes messages from its queue.
  [[nodiscard]] uint64_t absences() const { return absences_; }
  // Of the first message that was refused, or else of the first that could not be delivered.
  Status DeliveryError();
  // Makes a consumer fetch again for queues that were full.
  void Nudge();

 private:
  KafkaClient() = default;
  Status Connect(KafkaSettings settings, const KafkaClientConfig& config);
  void OnError(int code, std::string_view reason);
  [[nodiscard]] std::string CureOfDenial(int code) const;

  rd_kafka_s* handle_ = nullptr;
  std::string servers_;
  std::string group_;
  std::string user_;
  std::string password_;
  std::string transactional_id_;
  bool produces_ = false;
  bool uses_scram_ = false;
  uint32_t only_partition_ = 0;
  std::atomic<uint64_t> outages_ = 0;
  std::atomic<uint64_t> absences_ = 0;

  Mutex mutex_;
  std::map<std::string, rd_kafka_topic_s*> topics_ ABSL_GUARDED_BY(mutex_);
  // Why the last connection failed. These hold until a question is answered.
  std::string trouble_ ABSL_GUARDED_BY(mutex_);
  bool refused_ ABSL_GUARDED_BY(mutex_) = false;
  bool down_ ABSL_GUARDED_BY(mutex_) = false;
  bool outage_is_news_ ABSL_GUARDED_BY(mutex_) = false;
  Status delivery_error_ ABSL_GUARDED_BY(mutex_);
};

// A client for the offsets of `group`, which it never joins.
StatusOr<std::unique_ptr<KafkaClient>> MakeGroupClient(const KafkaProperties& properties, const std::string& group);

}  // namespace weir
