#include "connectors/kafka/read/consumer.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>

#include "common/base/cancel.h"

namespace weir {
namespace {

constexpr Millis kEndsInterval = 1000;

}  // namespace

StatusOr<std::unique_ptr<KafkaConsumer>> KafkaConsumer::Make(std::shared_ptr<const KafkaTable> table) {
  KafkaClientConfig config = {.defaults = {{"check.crcs", "true"},
                                           {"fetch.error.backoff.ms", "100"},
                                           {"fetch.max.bytes", "8388608"},
                                           // A busy partition's next fetch waits for that of the quiet ones.
                                           {"fetch.wait.max.ms", "20"},
                                           {"queued.max.messages.kbytes", "1024"},
                                           {"queued.min.messages", "4096"}},
                              .fixed = {{"allow.auto.create.topics", "false"},
                                        {"auto.commit.enable", "false"},
                                        {"auto.offset.reset", "error"},
                                        {"enable.auto.offset.store", "false"},
                                        {"enable.partition.eof", "true"}}};
  // From this release on, a full queue is left alone for a time that no Nudge cuts short.
  constexpr int kFirstWithQueueBackoff = 0x020200ff;
  if (rd_kafka_version() >= kFirstWithQueueBackoff) config.defaults["fetch.queue.backoff.ms"] = "5";
  auto consumer = std::make_unique<KafkaConsumer>();
  WEIR_ASSIGN_OR_RETURN(consumer->client_, KafkaClient::Make(table->properties, config));
  consumer->table_ = std::move(table);
  return consumer;
}

// Fetches bring the end too, but there are none while a slow job leaves the queue full, which is when lag matters.
int64_t KafkaConsumer::EndOf(const TopicPartition& place) {
  int64_t first = -1;
  int64_t fetched = -1;
  rd_kafka_get_watermark_offsets(client_->handle(), place.topic.c_str(), place.partition, &first, &fetched);
  const MutexLock lock(mutex_);
  if (SteadyMillis() >= next_asking_) {
    next_asking_ = kMaxTime;
    background_.Post("ends", [this] { AskForEnds(); });
  }
  return std::max(ends_.try_emplace(place, -1).first->second, fetched);
}

void KafkaConsumer::AskForEnds() {
  MutexLock lock(mutex_);
  PartitionOffsets ends = ends_;
  lock.Unlock();
  for (auto& entry : ends) entry.second = kLatestOffset;
  const CancelScope scope(closing_.get_token());
  // Those that get no answer stay negative.
  client_->FindOffsets(ends, {.limit = kEndsInterval}).IgnoreError();
  lock.Lock();
  for (const auto& [place, end] : ends) ends_[place] = end;
  next_asking_ = SteadyMillis() + kEndsInterval;
}

void KafkaConsumer::Commit(const PartitionOffsets& offsets) {
  const MutexLock lock(mutex_);
  for (const auto& [place, offset] : offsets) uncommitted_[place] = offset;
  if (!std::exchange(committing_, true)) background_.Post("commits", [this] { CommitAll(); });
}

void KafkaConsumer::CommitAll() {
  MutexLock lock(mutex_);
  while (!uncommitted_.empty()) {
    PartitionOffsets offsets = std::exchange(uncommitted_, {});
    lock.Unlock();
    const Status status = CommitNow(offsets);
    lock.Lock();
    const bool failed_before = std::exchange(commits_fail_, !status.ok());
    if (status.ok()) continue;
    if (!failed_before) warnings_.push_back(fmt::format("{}; no row is lost by this", Message(status)));
    uncommitted_.merge(offsets);
    break;
  }
  committing_ = false;
}

Status KafkaConsumer::CommitNow(const PartitionOffsets& offsets) {
  if (!group_) {
    WEIR_ASSIGN_OR_RETURN(group_, MakeGroupClient(table_->properties, table_->properties.group()));
  }
  return group_->Commit(offsets, {.limit = 15'000, .needs_broker = true});
}

void KafkaConsumer::TakeWarnings(std::vector<std::string>& warnings) {
  if (std::optional<std::string> outage = client_->TakeOutage()) warnings.push_back(*std::move(outage));
  const MutexLock lock(mutex_);
  for (std::string& warning : std::exchange(warnings_, {})) warnings.push_back(std::move(warning));
}

}  // namespace weir
