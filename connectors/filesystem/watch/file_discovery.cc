#include "connectors/filesystem/watch/file_discovery.h"

#include <algorithm>

namespace weir {
namespace {

class FileDiscovery final : public SplitReader {
 public:
  explicit FileDiscovery(std::shared_ptr<WatchedTable> watched)
      : watched_(std::move(watched)), tracker_(*watched_->tracker()) {}

  StatusOr<ReadResult> Read(size_t /*max_rows*/) override {
    ReadResult result;
    const bool is_due = SteadyMicros() >= tracker_.poller().next_poll_us();
    WEIR_RETURN_IF_ERROR(watched_->Poll(result).status());
    const auto& files = tracker_.known().files;
    const auto discover = [&](uint64_t number) {
      result.discovered.push_back(FollowedFile{number, files.at(number).place.path}.ToSplit());
    };
    const std::optional<uint64_t> turn = watched_->Turn();
    if (turn) discover(*turn);
    for (auto file = files.begin(); is_due && file != files.end(); ++file) {
      if (watched_->IsFollowed(file->first) && !(turn && (file->second.unread || file->first == *turn)))
        discover(file->first);
    }
    const auto is_unread = [](const auto& entry) { return entry.second.unread; };
    const bool has_queue = turn && std::any_of(files.upper_bound(*turn), files.end(), is_unread);
    if (has_queue) result.ready_at_us = std::min(result.ready_at_us, SteadyMicros() + watched_->TurnPauseUs());
    const bool is_whole = tracker_.known().started && !tracker_.awaits_first_files() && !has_queue;
    result.pace = is_whole ? ReadResult::Pace::kPassive : ReadResult::Pace::kIncomplete;
    return result;
  }

  [[nodiscard]] Split Remaining() const override { return tracker_.known().ToSplit(); }

 private:
  std::shared_ptr<WatchedTable> watched_;
  FileTracker& tracker_;
};

}  // namespace

void WatchedTable::Start(KnownFiles known) {
  if (!tracker_) tracker_.emplace(table_, std::move(known));
}

StatusOr<bool> WatchedTable::Poll(ReadResult& result) {
  if (SteadyMicros() >= tracker_->poller().next_poll_us()) turn_ = 0;
  return tracker_->Poll(result);
}

bool WatchedTable::IsFollowed(uint64_t number) {
  const auto found = tracker_->known().files.find(number);
  if (found == tracker_->known().files.end()) return false;
  const KnownFile& file = found->second;
  return file.unread || file.unfinished || (appends() && !file.rotated && !tracker_->sighting(number).is_gone());
}

// Under 'append' half a line may wait for long, while other files go on.
std::optional<uint64_t> WatchedTable::Turn() {
  if (!table_->format->is_changelog()) return std::nullopt;
  const auto& files = tracker_->known().files;
  const auto next = std::find_if(files.lower_bound(turn_), files.end(), [&](const auto& entry) {
    return entry.second.unread || (entry.second.unfinished && !appends());
  });
  turn_ = next != files.end() ? next->first : tracker_->known().next_number;
  return next != files.end() ? std::optional(turn_) : std::nullopt;
}

int64_t WatchedTable::TurnPauseUs() {
  const std::optional<uint64_t> turn = tracker_ && tracker_->has_looked() ? Turn() : std::nullopt;
  return turn && tracker_->known().files.at(*turn).unread ? 1000 : 20'000;
}

std::unique_ptr<SplitReader> OpenFileDiscovery(std::shared_ptr<WatchedTable> watched, KnownFiles known) {
  watched->Start(std::move(known));
  return std::make_unique<FileDiscovery>(std::move(watched));
}

}  // namespace weir
