#include "common/connector/jdbc/undo_log.h"

#include <algorithm>
#include <set>

#include "common/base/bytes.h"
#include "common/base/log.h"
#include "common/base/strings.h"

namespace weir::jdbc {
namespace {

// Of the items and of the files.
constexpr uint8_t kVersion = 1;

void PutList(std::string& bytes, const std::vector<std::string>& list) {
  PutFixed(bytes, static_cast<uint32_t>(list.size()));
  for (const std::string& item : list) PutSized(bytes, item);
}

std::vector<std::string> TakeList(ByteReader& reader) {
  std::vector<std::string> list;
  for (auto left = reader.Fixed<uint32_t>(); left > 0 && reader.ok(); --left) list.emplace_back(reader.Sized());
  return list;
}

}  // namespace

std::optional<UndoLog::Place> UndoLog::Place::Named(std::string_view name) {
  const std::vector<std::string_view> parts = SplitText(name, '-');
  if (parts.size() != 3 || !std::ranges::all_of(parts, [](auto part) { return ToInteger(part).has_value(); })) {
    return std::nullopt;
  }
  return Place{*ToInteger(parts[0]), *ToInteger(parts[1]), *ToInteger(parts[2])};
}

StatusOr<UndoLog> UndoLog::Open(FileSystem& files, std::string directory, const WriteRequest& request, uint64_t shape) {
  UndoLog log(files, std::move(directory));
  log.owner_ = HashBytes(request.job_id + '\0' + request.operator_uid);
  log.shape_ = shape;
  log.oldest_ = log.next_ = {request.attempt, request.subtask};
  for (const std::string& item : request.restored) {
    ByteReader reader(item);
    if (reader.Fixed<uint8_t>() != kVersion) return DataLoss("the sink's stored state has an unknown version");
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
Status UndoLog::ForEachToUndo(const std::function<Status(Changes)>& visit) const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> listed, files_->List(directory_));
  if (std::ranges::count(listed, UndoneName(), &FileInfo::name) > 0) return OkStatus();
  std::set<Place, std::greater<>> places;
  for (const FileInfo& file : listed) {
    const std::optional<Place> place = Place::Named(file.name);
    if (place && place->attempt < next_.attempt && FollowsRestored(*place)) places.insert(*place);
  }
  for (const Place& place : places) {
    WEIR_ASSIGN_OR_RETURN(std::optional<Changes> undo, Read(place));
    if (undo) WEIR_RETURN_IF_ERROR(visit(*std::move(undo)));
  }
  return OkStatus();
}

Status UndoLog::MarkUndone() const { return files_->WriteAtomically(directory_ + "/" + UndoneName(), ""); }

StatusOr<std::optional<Changes>> UndoLog::Read(const Place& place) const {
  WEIR_ASSIGN_OR_RETURN(const std::string bytes, files_->ReadAll(PathOf(place)));
  ByteReader reader(bytes);
  const auto checksum = reader.Fixed<uint64_t>();
  const bool intact = checksum == HashBytes(reader.rest()) && reader.Fixed<uint8_t>() == kVersion;
  const auto shape = reader.Fixed<uint64_t>();
  Changes undo = {TakeList(reader), TakeList(reader)};
  if (!intact || !reader.ok()) {
    return FailedPrecondition(
        "the file '{}' is damaged or of an unknown version; remove it to go on without undoing "
        "the rows that it lists",
        PathOf(place));
  }
  if (shape == shape_) return undo;
  LogWarning("the rows in '{}' are not undone, as the sink has other columns now", PathOf(place));
  return std::nullopt;
}

Status UndoLog::Add(const Changes& undo) {
  std::string bytes(sizeof(uint64_t), '\0');
  PutFixed(bytes, kVersion);
  PutFixed(bytes, shape_);
  PutList(bytes, undo.deleted_keys);
  PutList(bytes, undo.written_rows);
  Store(bytes.data(), HashBytes(std::string_view(bytes).substr(sizeof(uint64_t))));
  const std::string path = PathOf(next_);
  ++next_.number;
  return files_->WriteAtomically(path, bytes);
}

std::string UndoLog::Prepare(uint64_t checkpoint) {
  prepared_.emplace_back(checkpoint, next_.number);
  std::string item;
  PutFixed(item, kVersion);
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
