// What a sink overwrote since the last checkpoint, so that a restore can put the table back as it was then.
//
// Replaying the input is not enough. An updating query passes through other results each time, as its batches fall,
// so a replay need not touch a row that the failed attempt wrote or deleted on its way.
#pragma once

#include <compare>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/connector/sink.h"
#include "common/storage/file_system.h"
#include "connectors/postgres/write/changes.h"

namespace weir::jdbc {

// One subtask's view of the files that all subtasks of a sink keep in one directory.
class UndoLog {
 public:
  // `shape` is RowWriter's.
  static StatusOr<UndoLog> Open(FileSystem& files, std::string directory, const WriteRequest& request, uint64_t shape);

  // Unless this attempt has called MarkUndone: visits what was added since the restored checkpoint, latest first.
  Status ForEachToUndo(const std::function<Status(ChangeFile)>& visit) const;
  Status MarkUndone() const;

  // Durable once OK. It must come before the commit of what it undoes.
  Status Add(const ChangeFile& undo);
  // Gives the subtask's item of the checkpoint.
  std::string Prepare(uint64_t checkpoint);
  Status Commit(uint64_t checkpoint);

 private:
  struct Place {
    int64_t attempt = 0;
    int64_t subtask = 0;
    int64_t number = 0;

    static std::optional<Place> Named(std::string_view name);
    friend auto operator<=>(const Place&, const Place&) = default;
  };

  UndoLog(FileSystem& files, std::string directory) : files_(&files), directory_(std::move(directory)) {}

  std::string PathOf(const Place& place) const;
  std::string UndoneName() const { return fmt::format("{}-undone", next_.attempt); }
  bool FollowsRestored(const Place& place) const;
  StatusOr<ChangeFile> Read(const Place& place) const;
  Status VisitAttempt(std::map<int64_t, std::vector<Place>> by_subtask,
                      const std::function<Status(ChangeFile)>& visit) const;
  Status RemoveEarlierAttempts() const;

  FileSystem* files_;
  std::string directory_;
  uint64_t owner_ = 0;
  uint64_t shape_ = 0;
  // Where the restored checkpoint cut the log: the attempt, or 0 for none of this job, and each subtask's next number.
  int64_t restored_attempt_ = 0;
  std::map<int64_t, int64_t> restored_numbers_;
  Place oldest_;
  Place next_;
  // Checkpoints, each with the number that followed it.
  std::deque<std::pair<uint64_t, int64_t>> prepared_;
  bool has_committed_ = false;
};

}  // namespace weir::jdbc
