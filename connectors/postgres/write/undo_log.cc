#include "connectors/postgres/write/undo_log.h"

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/log.h"
#include "common/base/strings.h"
#include "connectors/postgres/write/pending_rows.h"

namespace weir::jdbc {
namespace {

constexpr uint8_t kCutVersion = 1;

}  // namespace

std::optional<UndoLog::Place> UndoLog::Place::Named(std::string_view name) {
  const std::vector<int64_t> numbers = NumbersInName(name, 3);
  return numbers.empty() ? std::nullopt : std::optional(Place{numbers[0], numbers[1], numbers[2]});
}

StatusOr<UndoLog> UndoLog::Open(FileSystem& files, std::string directory, const WriteRequest& request, uint64_t shape) {
  UndoLog log(files, std::move(directory));
  log.owner_ = HashBytes(request.job_id + '\0' + request.operator_uid);
  log.shape_ = shape;
  log.oldest_ = log.next_ = {request.attempt, request.subtask};
  for (const std::string& item : request.restored) {
    if (PendingRows::IsItem(item)) continue;
    ByteReader reader(item);
    if (reader.Fixed<uint8_t>() != kCutVersion) return DataLoss("the sink's stored state has an unknown version");
    const auto owner = reader.Fixed<uint64_t>();
    const auto cut = reader.Fixed<Place>();
    if (!reader.ok()) return DataLoss("the sink's stored state is cut short");
    if (owner != log.owner_) continue;
    log.restored_attempt_ = cut.attempt;
    log.restored_numbers_[cut.subtask] = cut.number;
  }
  WEIR_RETURN_IF_ERROR(files.MakeDirectory(log.directory_));
  return log;
}

std::string UndoLog::PathOf(const Place& place) const {
  return fmt::format("{}/{}-{}-{}", directory_, place.attempt, place.subtask, place.number);
}

bool UndoLog::FollowsRestored(const Place& place) const {
  if (place.attempt != restored_attempt_) return place.attempt > restored_attempt_;
  const auto cut = restored_numbers_.find(place.subtask);
  return cut == restored_numbers_.end() || place.number >= cut->second;
}

// The files stay until the next checkpoint. Each key then ends as its earliest file has it, however many attempts fail.
Status UndoLog::ForEachToUndo(const std::function<Status(ChangeFile)>& visit) const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> listed, files_->List(directory_));
  if (std::ranges::count(listed, UndoneName(), &FileInfo::name) > 0) return OkStatus();
  std::map<int64_t, std::map<int64_t, std::vector<Place>>, std::greater<>> by_attempt;
  for (const FileInfo& file : listed) {
    const std::optional<Place> place = Place::Named(file.name);
    if (place && place->attempt < next_.attempt && FollowsRestored(*place))
      by_attempt[place->attempt][place->subtask].push_back(*place);
  }
  for (auto& [attempt, by_subtask] : by_attempt) WEIR_RETURN_IF_ERROR(VisitAttempt(std::move(by_subtask), visit));
  return OkStatus();
}

// Keys that only the server takes as equal may have gone to different subtasks, so their files are merged by time.
Status UndoLog::VisitAttempt(std::map<int64_t, std::vector<Place>> by_subtask,
                             const std::function<Status(ChangeFile)>& visit) const {
  std::multimap<int64_t, std::pair<Place, ChangeFile>, std::greater<>> latest;
  const auto read_next = [&](std::vector<Place>& places) {
    if (places.empty()) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(ChangeFile file, Read(places.back()));
    const int64_t read_at = file.read_at;
    latest.emplace(read_at, std::pair(places.back(), std::move(file)));
    places.pop_back();
    return OkStatus();
  };
  for (auto& [subtask, places] : by_subtask) {
    std::ranges::sort(places);
    WEIR_RETURN_IF_ERROR(read_next(places));
  }
  while (!latest.empty()) {
    auto [place, file] = std::move(latest.extract(latest.begin()).mapped());
    if (file.shape == shape_) {
      WEIR_RETURN_IF_ERROR(visit(std::move(file)));
    } else {
      LogWarning("the rows in '{}' are not undone, as the sink has other columns now", PathOf(place));
    }
    WEIR_RETURN_IF_ERROR(read_next(by_subtask[place.subtask]));
  }
  return OkStatus();
}

Status UndoLog::MarkUndone() const { return files_->WriteAtomically(directory_ + "/" + UndoneName(), ""); }

StatusOr<ChangeFile> UndoLog::Read(const Place& place) const {
  WEIR_ASSIGN_OR_RETURN(const std::string bytes, files_->ReadAll(PathOf(place)));
  if (std::optional<ChangeFile> file = ChangeFile::Decode(bytes)) return *std::move(file);
  return FailedPrecondition(
      "the file '{}' is damaged or of an unknown version; remove it to go on without undoing the rows that it lists",
      PathOf(place));
}

Status UndoLog::Add(const ChangeFile& undo) {
  const std::string path = PathOf(next_);
  ++next_.number;
  return files_->WriteAtomically(path, undo.Encode());
}

std::string UndoLog::Prepare(uint64_t checkpoint) {
  prepared_.emplace_back(checkpoint, next_.number);
  std::string item;
  PutFixed(item, kCutVersion);
  PutFixed(item, owner_);
  PutFixed(item, next_);
  return item;
}

Status UndoLog::Commit(uint64_t checkpoint) {
  for (; !prepared_.empty() && prepared_.front().first <= checkpoint; prepared_.pop_front()) {
    for (; oldest_.number < prepared_.front().second; ++oldest_.number) {
      WEIR_RETURN_IF_ERROR(files_->Remove(PathOf(oldest_)));
    }
    if (!std::exchange(has_committed_, true) && next_.subtask == 0) WEIR_RETURN_IF_ERROR(RemoveEarlierAttempts());
  }
  return OkStatus();
}

Status UndoLog::RemoveEarlierAttempts() const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> listed, files_->List(directory_));
  for (const FileInfo& file : listed) {
    const std::optional<int64_t> attempt = ToInteger(std::string_view(file.name).substr(0, file.name.find('-')));
    if (attempt && *attempt < next_.attempt) WEIR_RETURN_IF_ERROR(files_->Remove(directory_ + "/" + file.name));
  }
  return OkStatus();
}

}  // namespace weir::jdbc
