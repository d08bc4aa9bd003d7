#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "common/connector/kafka/client.h"
#include "common/connector/kafka/kafka_table.h"
#include "common/connector/kafka/records.h"

namespace weir {

// Sends messages, for one thread. After an error, it can only be destroyed.
class KafkaProducer {
 public:
  struct Identity {
    uint32_t subtask = 0;
    // Empty without transactions.
    std::string transactional_id;
  };

  // Connects to nothing yet. Waits end once `cancelled` is set, which may be null.
  static StatusOr<std::unique_ptr<KafkaProducer>> Make(const KafkaTable& table, const Identity& identity,
                                                       const std::atomic<bool>* cancelled);
  // Aborts an open transaction, if that is quick.
  ~KafkaProducer();

  [[nodiscard]] size_t max_message_bytes() const;
  // Checks within seconds that the cluster answers and lets this client in.
  Status Greet();
  // Has the broker create the topic, if it is missing and the broker allows that.
  StatusOr<rd_kafka_topic_s*> FindTopic(std::string_view name);

  // Copies the records, and waits while too many are under way.
  Status Send(std::span<const KafkaRecord> records);
  // Waits until the brokers have them all.
  Status Flush();

  // Ends the open transaction of any earlier producer with this id, which can commit nothing afterwards.
  Status Fence();
  // Sends what AppendRecords wrote, in one transaction that also sets the marker: the offset of partition 0 of
  // `marker_topic`, in the group that is named as the transactional id.
  Status Transact(std::string_view records, const std::string& marker_topic, int64_t marker);

 private:
  KafkaProducer() = default;
  // These give how many were queued, which is 0 if the queue is full.
  StatusOr<size_t> QueuePlain(rd_kafka_topic_s* topic, std::span<const KafkaRecord> records);
  StatusOr<size_t> QueueWithMetadata(rd_kafka_topic_s* topic, const KafkaRecord& record);
  Status Refusal(int code, std::string_view topic);

  std::unique_ptr<KafkaClient> client_;
  Patience patience_;
  std::string id_;
  bool in_transaction_ = false;
  std::map<std::string, rd_kafka_topic_s*, std::less<>> topics_;
};

}  // namespace weir
