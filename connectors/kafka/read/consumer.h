#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "common/base/executor.h"
#include "common/base/mutex.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/kafka_table.h"

namespace weir {

// What the readers of one subtask share: the connections, and the commits to the table's group. Thread-safe.
class KafkaConsumer {
 public:
  static StatusOr<std::unique_ptr<KafkaConsumer>> Make(std::shared_ptr<const KafkaTable> table);

  ~KafkaConsumer() { closing_.request_stop(); }

  [[nodiscard]] const KafkaTable& table() const { return *table_; }
  KafkaClient& client() { return *client_; }

  // The offset after the partition's last message, as last heard. Negative before the first news.
  int64_t EndOf(const TopicPartition& place);
  // In the background. What fails is tried again with the next call. Destruction waits for it.
  void Commit(const PartitionOffsets& offsets);
  void TakeWarnings(std::vector<std::string>& warnings);

 private:
  void AskForEnds();
  void CommitAll();
  Status CommitNow(const PartitionOffsets& offsets);

  std::shared_ptr<const KafkaTable> table_;
  std::unique_ptr<KafkaClient> client_;
  // For the committer's thread.
  std::unique_ptr<KafkaClient> group_;

  Mutex mutex_;
  PartitionOffsets uncommitted_ ABSL_GUARDED_BY(mutex_);
  bool committing_ ABSL_GUARDED_BY(mutex_) = false;
  bool commits_fail_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::string> warnings_ ABSL_GUARDED_BY(mutex_);
  // Of the partitions that EndOf was called for.
  PartitionOffsets ends_ ABSL_GUARDED_BY(mutex_);
  Millis next_asking_ ABSL_GUARDED_BY(mutex_) = 0;
  std::stop_source closing_;
  Executor background_;
};

}  // namespace weir
