#include "common/connector/filesystem/version_reader.h"

#include <algorithm>

#include "common/connector/filesystem/file_poller.h"
#include "common/connector/filesystem/file_reader.h"

namespace weir {
namespace {

bool Has(const std::map<std::string, FileStamp>& stamps, const FileSplit& file) {
  const auto known = stamps.find(file.path);
  return known != stamps.end() && known->second == file.stamp;
}

class VersionReader final : public SplitReader {
 public:
  VersionReader(std::shared_ptr<const FileTable> table, WatchProgress progress, ReadRequest request)
      : table_(std::move(table)),
        diffs_(table_->watch->on_change == OnChange::kDiff),
        request_(std::move(request)),
        progress_(std::move(progress)),
        poller_(*table_) {}

  StatusOr<ReadResult> Read(size_t max_rows) override {
    WEIR_ASSIGN_OR_RETURN(ReadResult result, version_ ? ReadOn(max_rows) : Watch());
    result.pace = progress_.started ? ReadResult::Pace::kSteady : ReadResult::Pace::kIncomplete;
    return result;
  }

  [[nodiscard]] Split Remaining() const override { return progress_.ToSplit(); }

 private:
  ReadResult Watch() {
    ReadResult result;
    std::optional<FilePoller::Listing> listing = poller_.Poll(result);
    if (!listing || !listing->succeeded) return result;
    if (diffs_ ? !IsNewTable(*listing, result) : !KeepChanged(*listing)) return result;
    version_ = std::move(listing->settled);
    next_file_ = 0;
    result.begins_version = true;
    result.ready_at_us = 0;
    return result;
  }

  bool IsNewTable(const FilePoller::Listing& listing, ReadResult& result) {
    const std::vector<FileSplit>& files = listing.settled;
    if (!listing.all_settled) return false;
    if (!progress_.started) return true;
    const auto is_taken = [&](const FileSplit& file) { return Has(progress_.taken, file); };
    if (files.size() == progress_.taken.size() && std::ranges::all_of(files, is_taken)) return false;
    // Editors empty a file before they write it.
    const auto emptied = std::ranges::find_if(files, [&](const FileSplit& file) {
      return file.stamp.size == 0 && progress_.taken.contains(file.path) && progress_.taken.at(file.path).size > 0;
    });
    if (files.empty() || emptied != files.end()) {
      poller_.Warn(fmt::format("the last good version stays in force, as '{}' is empty; to delete all rows, leave a "
                               "header or a blank line",
                               files.empty() ? table_->path : emptied->path),
                   result);
      return false;
    }
    return std::ranges::none_of(files, [&](const FileSplit& file) { return Has(rejected_, file); });
  }

  bool KeepChanged(FilePoller::Listing& listing) {
    // The first files make one version, so that time waits for them all.
    if (!progress_.started) return listing.changing.empty() || poller_.has_polled_twice();
    std::erase_if(listing.settled,
                  [&](const FileSplit& file) { return Has(progress_.taken, file) || Has(rejected_, file); });
    return !listing.settled.empty();
  }

  StatusOr<ReadResult> ReadOn(size_t max_rows) {
    if (next_file_ == version_->size()) return Accept();
    const FileSplit& file = (*version_)[next_file_];
    StatusOr<ReadResult> result = ReadFile(file, max_rows);
    if (result.ok() && !result->ended) return result;

    reader_.reset();
    const StatusOr<FileInfo> info = table_->files->Stat(file.path);
    const bool changed = !info.ok() || FileStamp::Of(*info) != file.stamp;
    if (result.ok() && !changed) {
      result->ended = false;
      ++next_file_;
      return result;
    }
    ReadResult dropped = {.begins_version = true};
    if (!changed) {
      if (!progress_.started) return result.status();
      if (IsPermanent(result.status())) rejected_[file.path] = file.stamp;
      poller_.Warn(fmt::format("the last good version stays in force: {}", Message(result.status())), dropped);
    }
    version_.reset();
    return dropped;
  }

  StatusOr<ReadResult> ReadFile(const FileSplit& file, size_t max_rows) {
    if (!reader_) {
      WEIR_ASSIGN_OR_RETURN(reader_, OpenFileReader(table_, file, request_));
    }
    return reader_->Read(max_rows);
  }

  ReadResult Accept() {
    if (diffs_) progress_.taken.clear();
    for (const FileSplit& file : *version_) {
      progress_.taken[file.path] = file.stamp;
      rejected_.erase(file.path);
    }
    progress_.started = true;
    version_.reset();
    poller_.Recovered();
    return {.ends_version = true};
  }

  std::shared_ptr<const FileTable> table_;
  const bool diffs_;
  const ReadRequest request_;
  WatchProgress progress_;
  FilePoller poller_;
  // Files that are not tried again until they change.
  std::map<std::string, FileStamp> rejected_;
  // The files of the version that is being read.
  std::optional<std::vector<FileSplit>> version_;
  size_t next_file_ = 0;
  std::unique_ptr<SplitReader> reader_;
};

}  // namespace

std::unique_ptr<SplitReader> OpenVersionReader(std::shared_ptr<const FileTable> table, WatchProgress progress,
                                               const ReadRequest& request) {
  return std::make_unique<VersionReader>(std::move(table), std::move(progress), request);
}

}  // namespace weir
