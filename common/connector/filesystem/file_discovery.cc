#include "common/connector/filesystem/file_discovery.h"

#include <algorithm>

#include "common/connector/filesystem/file_poller.h"
#include "common/connector/filesystem/tail_reader.h"

namespace weir {
namespace {

class FileDiscovery final : public SplitReader {
 public:
  FileDiscovery(std::shared_ptr<const FileTable> table, WatchProgress progress)
      : table_(std::move(table)), progress_(std::move(progress)), poller_(*table_) {}

  StatusOr<ReadResult> Read(size_t /*max_rows*/) override {
    ReadResult result;
    if (const std::optional<FilePoller::Listing> listing = poller_.Poll(result); listing && listing->succeeded) {
      table_->watch->on_change == OnChange::kAppend ? FollowAll(*listing, result) : TakeNew(*listing, result);
    }
    result.pace = progress_.started ? ReadResult::Pace::kPassive : ReadResult::Pace::kIncomplete;
    return result;
  }

  [[nodiscard]] Split Remaining() const override { return progress_.ToSplit(); }

 private:
  // A file is followed for as long as it is listed, so nothing has to be remembered.
  void FollowAll(const FilePoller::Listing& listing, ReadResult& result) {
    std::vector<FileSplit> files = listing.settled;
    files.insert(files.end(), listing.changing.begin(), listing.changing.end());
    std::ranges::sort(files, {}, &FileSplit::path);
    for (const FileSplit& file : files) result.discovered.push_back(TailOf(file));
    progress_.started = true;
  }

  void TakeNew(const FilePoller::Listing& listing, ReadResult& result) {
    for (const FileSplit& file : listing.settled) {
      // Writers make a file some time before they fill it.
      if (file.stamp.size == 0) continue;
      const auto [taken, is_new] = progress_.taken.try_emplace(file.path, file.stamp);
      if (is_new) {
        result.discovered.push_back(file.ToSplit());
      } else if (std::exchange(taken->second, file.stamp) != file.stamp) {
        poller_.Warn(
            fmt::format("'{}' has changed, and is not read again; 'source.on-change' can say otherwise", file.path),
            result);
      }
    }
    progress_.started |= listing.changing.empty() || poller_.has_polled_twice();
  }

  std::shared_ptr<const FileTable> table_;
  WatchProgress progress_;
  FilePoller poller_;
};

}  // namespace

std::unique_ptr<SplitReader> OpenFileDiscovery(std::shared_ptr<const FileTable> table, WatchProgress progress) {
  return std::make_unique<FileDiscovery>(std::move(table), std::move(progress));
}

}  // namespace weir
