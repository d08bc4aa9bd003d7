#include <future>

#include "common/base/cancel.h"
#include "connectors/kafka/read/first_splits.h"
#include "connectors/kafka/read/readers.h"

namespace weir {
namespace {

constexpr int64_t kListingPollUs = 10'000;
constexpr Millis kListingRetry = 1000;

// Lists the topics on another thread. Until the first listing, partitions that came while the job was down may have
// older rows, so time stands still.
class DiscoveryReader final : public SplitReader {
 public:
  DiscoveryReader(std::shared_ptr<KafkaConsumer> consumer, DiscoverySplit split)
      : consumer_(std::move(consumer)), table_(consumer_->table()), split_(std::move(split)) {}

  ~DiscoveryReader() override { closing_.request_stop(); }

  StatusOr<ReadResult> Read(size_t /*max_rows*/) override {
    ReadResult result;
    consumer_->TakeWarnings(result.warnings);
    if (!listing_.valid() && SteadyMillis() >= due_) {
      listing_ = std::async(std::launch::async, [this] {
        const CancelScope scope(closing_.get_token());
        return consumer_->client().ListTopics({});
      });
    }
    if (listing_.valid() && listing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
      WEIR_RETURN_IF_ERROR(OnListed(listing_.get(), result));
    result.pace = has_listed_ ? ReadResult::Pace::kVacant : ReadResult::Pace::kIncomplete;
    result.ended = has_listed_ && table_.discovery_interval == 0;
    result.ready_at_us = listing_.valid() ? SteadyMicros() + kListingPollUs : std::min(due_, INT64_MAX / 1000) * 1000;
    return result;
  }

  [[nodiscard]] Split Remaining() const override { return split_.ToSplit(); }

 private:
  using Listing = StatusOr<std::map<std::string, int32_t>>;

  Status OnListed(const Listing& listed, ReadResult& result) {
    due_ = SaturatingAdd(SteadyMillis(), listed.ok() ? table_.discovery_interval : kListingRetry);
    const Status trouble = listed.ok() ? CheckTopicsExist(table_, *listed) : listed.status();
    if (std::exchange(troubled_, !trouble.ok()) != troubled_ && troubled_ && split_.index == 0)
      result.warnings.emplace_back(Message(trouble));
    if (!listed.ok()) return OkStatus();
    has_listed_ = true;
    WEIR_ASSIGN_OR_RETURN(const auto topics, ChosenTopics(table_.topics, *listed));
    for (const auto& [topic, count] : topics) {
      for (int32_t& partition = split_.known[topic]; partition < count; ++partition) {
        const PartitionSplit found = {.place = {topic, partition}, .from_earliest = true};
        if (split_.Owns(found.place)) result.discovered.push_back(found.ToSplit());
      }
    }
    return OkStatus();
  }

  const std::shared_ptr<KafkaConsumer> consumer_;
  const KafkaTable& table_;
  DiscoverySplit split_;
  Millis due_ = 0;
  bool has_listed_ = false;
  bool troubled_ = false;
  std::stop_source closing_;
  // Its destructor waits for the thread.
  std::future<Listing> listing_;
};

}  // namespace

std::unique_ptr<SplitReader> OpenDiscoveryReader(std::shared_ptr<KafkaConsumer> consumer, DiscoverySplit split) {
  return std::make_unique<DiscoveryReader>(std::move(consumer), std::move(split));
}

}  // namespace weir
