#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "connectors/kafka/client.h"
#include "connectors/kafka/kafka_table.h"
#include "connectors/kafka/write/records.h"

namespace weir {

// What transactions need, whatever the table's properties say.
KafkaSettings TransactionSettings();

// Sends messages, for one thread. After an error, it can only be destroyed.
class KafkaProducer {
 public:
  struct Identity {
    uint32_t subtask = 0;
    // Empty without transactions.
    std::string transactional_id;
    // As in SinkContext. Any other waits for a topic that is missing.
    bool untried = false;
  };

  // Checks within seconds that the cluster answers and lets this client in. Ends the open transaction of any earlier
  // producer with this id, which can commit nothing afterwards.
  // `table` must outlive it.
  static StatusOr<std::unique_ptr<KafkaProducer>> Open(const KafkaTable& table, const Identity& identity);
  // Aborts an open transaction, if that is quick.
  ~KafkaProducer();

  KafkaClient& client() { return *client_; }
  // Before compression.
  [[nodiscard]] size_t max_message_bytes() const { return max_message_bytes_; }
  [[nodiscard]] bool compresses() const { return compresses_; }
  // As they were a few seconds ago at most. Has the broker create the topic, if it is missing and the broker allows
  // that.
  StatusOr<TopicRules> RulesOf(std::string_view name);

  // Copies the records, and waits while too many are under way.
  Status Send(std::span<const KafkaRecord> records);
  // Waits until the brokers have them all.
  Status Flush();

  // Sends what AppendRecords wrote, in one transaction that also sets the marker: the offset of partition 0 of each of
  // `marker_topics`, in the group that is named as the transactional id.
  Status Transact(std::string_view records, const TopicNames& marker_topics, int64_t marker);

 private:
  struct Topic {
    rd_kafka_topic_s* handle = nullptr;
    TopicRules rules;
    Millis described_at = 0;
    // Counted only where a batch could outgrow the topic's limit.
    size_t unflushed_bytes = 0;
  };

  KafkaProducer(const KafkaTable& table, Identity identity) : table_(table), identity_(std::move(identity)) {}
  // Replaces the client. The table's own batch size counts for more than `batch_bytes`.
  Status Connect(size_t batch_bytes);
  Status FitBatchesTo(const std::string& topic);
  Status Fence();
  StatusOr<Topic*> FindTopic(std::string_view name);
  Status AwaitTopic(const std::string& name);

  // These give how many were queued, which is 0 if the queue is full.
  StatusOr<size_t> Queue(Topic& topic, std::span<const KafkaRecord> records);
  StatusOr<size_t> QueuePlain(rd_kafka_topic_s* topic, std::span<const KafkaRecord> records);
  StatusOr<size_t> QueueWithMetadata(rd_kafka_topic_s* topic, const KafkaRecord& record);
  Status Refusal(int code, std::string_view topic);
  Status MarkAndCommit(const TopicNames& marker_topics, int64_t marker, std::string_view action);

  const KafkaTable& table_;
  Identity identity_;
  const Patience patience_;
  std::unique_ptr<KafkaClient> client_;
  size_t max_message_bytes_ = 0;
  size_t batch_bytes_ = 0;
  bool compresses_ = false;
  bool in_transaction_ = false;
  std::map<std::string, Topic, std::less<>> topics_;
};

}  // namespace weir
