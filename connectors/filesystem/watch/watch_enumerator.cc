#include "connectors/filesystem/watch/watch_enumerator.h"

#include <algorithm>
#include <set>

#include "connectors/filesystem/read/file_listing.h"
#include "connectors/filesystem/read/file_names.h"
#include "connectors/filesystem/read/old_positions.h"
#include "connectors/filesystem/watch/file_tracker.h"

namespace weir {
namespace {

// Only a log or a pattern may name nothing at first. Otherwise that is likely a slip.
Status CheckPath(const FileTable& table) {
  const bool may_come =
      table.watch->on_change == OnChange::kAppend || table.path.find_first_of(kWildcards) != std::string::npos;
  return may_come ? OkStatus() : table.files->Stat(table.path).status();
}

class VersionEnumerator final : public Enumerator {
 public:
  explicit VersionEnumerator(std::shared_ptr<const FileTable> table) : table_(std::move(table)) {}

  StatusOr<Enumeration> Begin() override {
    WEIR_RETURN_IF_ERROR(CheckPath(*table_));
    const bool diffs = table_->watch->on_change == OnChange::kDiff;
    return Enumeration{.splits = {{"the list of files", diffs ? WatchProgress().Encode() : KnownFiles().Encode()}}};
  }

  StatusOr<Handout> Resume(Enumeration stored) override {
    WEIR_RETURN_IF_ERROR(MigrateOldPositions(*table_, stored));
    for (Split& split : stored.splits) split.name = fmt::format("the path '{}'", table_->path);
    return Enumerator::Resume(std::move(stored));
  }

 private:
  const std::shared_ptr<const FileTable> table_;
};

// To tell what has become of a file, the tracker must know exactly how much of it was read. So a listing in which a
// file that is lent out has changed is set aside until that file has been recalled.
class FollowingEnumerator final : public Enumerator {
 public:
  explicit FollowingEnumerator(std::shared_ptr<const FileTable> table)
      : table_(std::move(table)), on_change_(table_->watch->on_change) {}

  StatusOr<Enumeration> Begin() override {
    WEIR_RETURN_IF_ERROR(CheckPath(*table_));
    return Enumeration{.state = KnownFiles().Encode()};
  }

  // Any file may have changed meanwhile, so none is handed out before the first listing.
  StatusOr<Handout> Resume(Enumeration stored) override {
    WEIR_RETURN_IF_ERROR(MigrateOldPositions(*table_, stored));
    WEIR_ASSIGN_OR_RETURN(KnownFiles known, KnownFiles::Decode(stored.state));
    tracker_.emplace(table_, std::move(known));
    for (const Split& split : stored.splits) WEIR_RETURN_IF_ERROR(TakeBack(split));
    return Handout{.state = ChangedState(), .owed_watermark = kMinTime, .pause = 0};
  }

  StatusOr<Handout> Poll(const News& news) override {
    Handout handout;
    for (const Split& split : news.returned) WEIR_RETURN_IF_ERROR(TakeBack(split));
    if (!listing_) {
      listing_ = tracker_->List(handout.warnings);
      if (listing_) RecallChangedFiles(handout);
    }
    const bool is_first_look = !tracker_->has_looked();
    const bool looks = listing_ && recalled_.empty();
    if (looks) WEIR_RETURN_IF_ERROR(tracker_->Reconcile(*std::exchange(listing_, std::nullopt), handout.warnings));
    if (!listing_ && tracker_->has_looked()) WEIR_RETURN_IF_ERROR(HandOut(looks, is_first_look, handout));

    handout.owed_watermark = OwedWatermark();
    if (!listing_)
      handout.pause = std::max<int64_t>(tracker_->poller().next_poll_us() - SteadyMicros() + 999, 0) / 1000;
    handout.state = looks ? ChangedState() : AmendedState();
    return handout;
  }

 private:
  Status TakeBack(const Split& split) {
    WEIR_ASSIGN_OR_RETURN(FollowedFile followed, FollowedFile::FromSplit(split));
    followed.file.watermark = followed.HoldsTime(on_change_) ? split.watermark : kMinTime;
    tracker_->known().files[followed.number] = followed.file;
    taken_back_.push_back(followed.number);
    lent_.erase(followed.number);
    recalled_.erase(followed.number);
    if (!split.subtask) return OkStatus();
    subtasks_[followed.number] = *split.subtask;
    return tracker_->NoteReader(followed.number, followed.is_open);
  }

  // Whether it neither holds time back nor has anything to give. Most files are, so this spares their description.
  [[nodiscard]] bool IsDone(const KnownFile& file) const {
    return !file.unread && !file.unfinished && (on_change_ != OnChange::kAppend || file.rotated);
  }

  void RecallChangedFiles(Handout& handout) {
    for (const uint64_t number : lent_) {
      if (tracker_->IsListedAsBefore(number)) continue;
      recalled_.insert(number);
      handout.recalls.push_back(FollowedFile::IdOf(number));
    }
  }

  // The files of a change log are read strictly in turn. Under 'append' half a line may wait for long, while other
  // files go on.
  Status HandOut(bool has_looked, bool is_first_look, Handout& handout) {
    const std::map<uint64_t, KnownFile>& files = tracker_->known().files;
    const bool is_log = table_->format->is_changelog();
    bool must_wait = is_log && std::ranges::any_of(lent_, [&](uint64_t number) { return files.at(number).unread; });
    if (has_looked) NoteSubtasksOfPaths();
    for (const auto& [number, file] : files) {
      if (!IsDone(file) && !(file.unread && must_wait) && !lent_.contains(number)) {
        const FollowedFile seen = tracker_->Describe(number);
        // Half a line of a rotated file holds nothing back, but counts once that file has left.
        const bool may_have_ended = has_looked && file.unfinished && (seen.has_left || is_first_look);
        if (seen.HoldsTime(on_change_) || may_have_ended) WEIR_RETURN_IF_ERROR(Lend(number, is_log, handout));
      }
      must_wait |= is_log && (file.unread || (file.unfinished && on_change_ != OnChange::kAppend));
    }
    return OkStatus();
  }

  // A file stays with the subtask that may have it open, and a log with the one that has read it before its rotation.
  void NoteSubtasksOfPaths() {
    const std::map<uint64_t, KnownFile>& files = tracker_->known().files;
    std::erase_if(subtasks_, [&](const auto& entry) { return !files.contains(entry.first); });
    std::map<std::string_view, uint32_t> of_path;
    for (const auto& [number, file] : files) {
      if (const auto subtask = subtasks_.find(number); subtask != subtasks_.end()) {
        of_path[file.place.path] = subtask->second;
        if (!file.rotated) continue;
        for (const std::string_view earlier : EarlierNames(file.place.path)) of_path[earlier] = subtask->second;
      } else if (const auto before = of_path.find(file.place.path); before != of_path.end()) {
        subtasks_[number] = before->second;
      }
    }
  }

  Status Lend(uint64_t number, bool is_log, Handout& handout) {
    WEIR_RETURN_IF_ERROR(tracker_->HoldOpen(number));
    FollowedFile followed = tracker_->Describe(number);
    followed.has_turn = is_log && followed.file.unread;
    Split& split = handout.splits.emplace_back(followed.ToSplit());
    if (const auto subtask = subtasks_.find(number); subtask != subtasks_.end()) split.subtask = subtask->second;
    lent_.insert(number);
    return OkStatus();
  }

  Millis OwedWatermark() {
    if (!tracker_->known().started || tracker_->awaits_first_files()) return kMinTime;
    Millis lowest = kMaxTime;
    for (const auto& [number, file] : tracker_->known().files) {
      if (file.watermark >= lowest || IsDone(file) || lent_.contains(number)) continue;
      if (tracker_->Describe(number).HoldsTime(on_change_)) lowest = file.watermark;
    }
    return lowest;
  }

  std::optional<std::string> ChangedState() {
    taken_back_.clear();
    std::string state = tracker_->known().Encode();
    if (state == stored_state_) return std::nullopt;
    return stored_state_ = std::move(state);
  }

  // For the turns between two looks, of which a change log has one for each file.
  std::optional<std::string> AmendedState() {
    if (taken_back_.empty()) return std::nullopt;
    tracker_->known().Amend(stored_state_, std::exchange(taken_back_, {}));
    return stored_state_;
  }

  const std::shared_ptr<const FileTable> table_;
  const OnChange on_change_;
  // Its place in a file that is lent out is where that file's reader began.
  std::optional<FileTracker> tracker_;
  // One that waits for `recalled_`.
  std::optional<FilePoller::Listing> listing_;
  // Files are named by their numbers.
  std::set<uint64_t> lent_;
  std::set<uint64_t> recalled_;
  std::map<uint64_t, uint32_t> subtasks_;
  // As last handed out, and the files that have come back since.
  std::string stored_state_;
  std::vector<uint64_t> taken_back_;
};

}  // namespace

std::unique_ptr<Enumerator> MakeWatchEnumerator(std::shared_ptr<const FileTable> table) {
  if (table->watch->has_versions()) return std::make_unique<VersionEnumerator>(std::move(table));
  return std::make_unique<FollowingEnumerator>(std::move(table));
}

}  // namespace weir
