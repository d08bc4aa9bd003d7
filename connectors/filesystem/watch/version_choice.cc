#include "connectors/filesystem/watch/version_choice.h"

#include <algorithm>

#include "connectors/filesystem/watch/file_tracker.h"

namespace weir {
namespace {

class AllFiles final : public VersionChoice {
 public:
  AllFiles(std::shared_ptr<const FileTable> table, WatchProgress progress)
      : table_(std::move(table)), progress_(std::move(progress)), poller_(*table_), copies_(*table_) {}

  StatusOr<std::optional<Files>> Next(const Filter& is_unfit, std::vector<std::string>& warnings) override {
    std::optional<FilePoller::Listing> listing = poller_.Poll(warnings);
    if (!listing || !listing->all_settled) return std::nullopt;
    Files& files = listing->settled;
    WEIR_RETURN_IF_ERROR(copies_.DropCopies(files, poller_.listed()));
    if (!IsNewTable(files, warnings) || std::ranges::any_of(files, is_unfit)) return std::nullopt;
    return std::move(files);
  }

  void Accept(const Files& files) override {
    progress_ = {.started = true};
    for (const FileSplit& file : files) progress_.taken[file.path] = file.stamp;
  }

  [[nodiscard]] bool started() override { return progress_.started; }
  [[nodiscard]] FilePoller& poller() override { return poller_; }
  [[nodiscard]] std::string Position() override { return progress_.Encode(); }

 private:
  bool IsNewTable(const Files& files, std::vector<std::string>& warnings) {
    if (!progress_.started) return true;
    const std::map<std::string, FileStamp>& taken = progress_.taken;
    const auto is_taken = [&](const FileSplit& file) {
      return taken.contains(file.path) && taken.at(file.path) == file.stamp;
    };
    if (files.size() == taken.size() && std::ranges::all_of(files, is_taken)) return false;
    // Editors empty a file before they write it.
    const auto emptied = std::ranges::find_if(files, [&](const FileSplit& file) {
      return file.stamp.size == 0 && taken.contains(file.path) && taken.at(file.path).size > 0;
    });
    if (!files.empty() && emptied == files.end()) return true;
    poller_.Warn(fmt::format("the last good version stays in force, as '{}' is empty; to delete all rows, leave a "
                             "header or a blank line",
                             files.empty() ? table_->path : emptied->path),
                 warnings);
    return false;
  }

  std::shared_ptr<const FileTable> table_;
  WatchProgress progress_;
  FilePoller poller_;
  CopyFinder copies_;
};

class ChangedFiles final : public VersionChoice {
 public:
  ChangedFiles(std::shared_ptr<const FileTable> table, KnownFiles known)
      : tracker_(std::move(table), std::move(known)) {}

  StatusOr<std::optional<Files>> Next(const Filter& is_unfit, std::vector<std::string>& warnings) override {
    const std::optional<FilePoller::Listing> listing = tracker_.List(warnings);
    if (!listing) return std::nullopt;
    WEIR_RETURN_IF_ERROR(tracker_.Reconcile(*listing, warnings));
    // The first files make one version, so that time waits for them all.
    if (!listing->succeeded || (!started() && tracker_.awaits_first_files())) return std::nullopt;
    Files files;
    numbers_.clear();
    for (const auto& [number, known] : tracker_.known().files) {
      const FileTracker::Sighting& sighting = tracker_.sighting(number);
      if (!known.unread || !sighting.settled || sighting.whereabouts == FileTracker::Whereabouts::kMissing) continue;
      if (is_unfit(known.place)) continue;
      files.push_back({.path = known.place.path, .partition = known.place.partition, .stamp = known.place.stamp});
      numbers_.push_back(number);
    }
    return files.empty() && started() ? std::nullopt : std::optional(std::move(files));
  }

  void Accept(const Files& files) override {
    for (size_t i = 0; i < files.size(); ++i)
      tracker_.known().files.at(numbers_[i]) = {.place = files[i], .unread = false};
    tracker_.known().started = true;
  }

  [[nodiscard]] bool started() override { return tracker_.known().started; }
  [[nodiscard]] FilePoller& poller() override { return tracker_.poller(); }
  [[nodiscard]] std::string Position() override { return tracker_.known().Encode(); }

 private:
  FileTracker tracker_;
  // Of the files that Next gave.
  std::vector<uint64_t> numbers_;
};

}  // namespace

StatusOr<std::unique_ptr<VersionChoice>> VersionChoice::Make(std::shared_ptr<const FileTable> table,
                                                             const Split& split) {
  if (table->watch->on_change == OnChange::kDiff) {
    WEIR_ASSIGN_OR_RETURN(WatchProgress progress, WatchProgress::Decode(split.position));
    return std::make_unique<AllFiles>(std::move(table), std::move(progress));
  }
  WEIR_ASSIGN_OR_RETURN(KnownFiles known, KnownFiles::Decode(split.position));
  return std::make_unique<ChangedFiles>(std::move(table), std::move(known));
}

}  // namespace weir
