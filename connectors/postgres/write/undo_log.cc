#include "connectors/postgres/write/undo_log.h"

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/log.h"

namespace weir::jdbc {

UndoLog::UndoLog(FileSystem& files, const std::string& sink_directory, const SinkContext& context)
    : files_(files),
      directory_(sink_directory + "/undo"),
      owner_(HashBytes(context.job_id + '\0' + context.operator_uid)),
      attempt_(context.attempt) {}

std::string UndoLog::PathOf(const Place& place) const {
  return fmt::format("{}/{}-{}-{}", directory_, place.attempt, place.subtask, place.number);
}

StatusOr<std::vector<UndoLog::Place>> UndoLog::List(Items items, bool following) const {
  // The attempt is 0 if the checkpoint is of another job.
  int64_t cut_attempt = 0;
  std::map<int64_t, int64_t> cut_by_subtask;
  for (const v1::PostgresSinkItem& item : items) {
    if (item.undo_cut().owner() != owner_) continue;
    cut_attempt = item.undo_cut().attempt();
    cut_by_subtask[item.undo_cut().subtask()] = item.undo_cut().number();
  }
  const StatusOr<std::vector<FileInfo>> listed = files_.List(directory_);
  std::vector<Place> places;
  if (absl::IsNotFound(listed.status())) return places;
  WEIR_RETURN_IF_ERROR(listed.status());
  for (const FileInfo& file : *listed) {
    const std::vector<int64_t> numbers = NumbersInName(file.name, 3);
    if (numbers.empty()) continue;
    const Place place = {numbers[0], numbers[1], numbers[2]};
    const Place cut = {cut_attempt, place.subtask, cut_by_subtask[place.subtask]};
    if ((place >= cut) == following) places.push_back(place);
  }
  return places;
}

// The files stay until the next checkpoint. Each key then ends as its earliest file has it, however many attempts fail.
Status UndoLog::ForEachToUndo(Items items, uint64_t shape, const Visit& visit) const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<Place> places, List(items, /*following=*/true));
  std::map<int64_t, std::map<int64_t, std::vector<Place>>, std::greater<>> by_attempt;
  for (const Place& place : places) {
    if (place.attempt < attempt_) by_attempt[place.attempt][place.subtask].push_back(place);
  }
  for (auto& [attempt, by_subtask] : by_attempt)
    WEIR_RETURN_IF_ERROR(VisitAttempt(std::move(by_subtask), shape, visit));
  return OkStatus();
}

// Keys that only the server takes as equal may have gone to different subtasks, so their files are merged by time.
Status UndoLog::VisitAttempt(std::map<int64_t, std::vector<Place>> by_subtask, uint64_t shape,
                             const Visit& visit) const {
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
    if (file.shape == shape) {
      WEIR_RETURN_IF_ERROR(visit(std::move(file)));
    } else {
      LogWarning("the rows in '{}' are not undone, as the sink has other columns now", PathOf(place));
    }
    WEIR_RETURN_IF_ERROR(read_next(by_subtask[place.subtask]));
  }
  return OkStatus();
}

StatusOr<ChangeFile> UndoLog::Read(const Place& place) const {
  WEIR_ASSIGN_OR_RETURN(const std::string bytes, files_.ReadAll(PathOf(place)));
  if (std::optional<ChangeFile> file = ChangeFile::Decode(bytes)) return *std::move(file);
  return FailedPrecondition(
      "the file '{}' is damaged or of an unknown version; remove it to go on without undoing the rows that it lists",
      PathOf(place));
}

Status UndoLog::Add(const Place& place, const ChangeFile& undo) const {
  return files_.WriteAtomically(PathOf(place), undo.Encode());
}

v1::PostgresSinkItem::UndoCut UndoLog::CutBefore(const Place& next) const {
  v1::PostgresSinkItem::UndoCut cut;
  cut.set_owner(owner_);
  cut.set_attempt(next.attempt);
  cut.set_subtask(next.subtask);
  cut.set_number(next.number);
  return cut;
}

Status UndoLog::RemoveCovered(Items items) const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<Place> places, List(items, /*following=*/false));
  for (const Place& place : places) WEIR_RETURN_IF_ERROR(files_.Remove(PathOf(place)));
  return OkStatus();
}

}  // namespace weir::jdbc
