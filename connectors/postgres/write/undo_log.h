// What a sink overwrote since the last checkpoint, so that a restore can put the table back as it was then.
//
// Replaying the input is not enough. An updating query passes through other results each time, as its batches fall,
// so a replay need not touch a row that the failed attempt wrote or deleted on its way.
#pragma once

#include <compare>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/connector/sink.h"
#include "common/storage/file_system.h"
#include "connectors/postgres/write/changes.h"
#include "weir/v1/connectors/postgres_sink.pb.h"

namespace weir::jdbc {

// The files that all writers of a sink keep in one directory. Immutable.
class UndoLog {
 public:
  // Names one file.
  struct Place {
    int64_t attempt = 0;
    int64_t subtask = 0;
    int64_t number = 0;

    friend auto operator<=>(const Place&, const Place&) = default;
  };
  // Those of one checkpoint, which say where it cuts the log.
  using Items = std::span<const v1::PostgresSinkItem>;
  using Visit = std::function<Status(ChangeFile)>;

  // `files` must outlive it.
  UndoLog(FileSystem& files, const std::string& sink_directory, const SinkContext& context);

  const std::string& directory() const { return directory_; }

  // For writers. Add is durable once OK, and must come before the commit of what it undoes.
  Status MakeDirectory() const { return files_.MakeDirectory(directory_); }
  Status Add(const Place& place, const ChangeFile& undo) const;
  v1::PostgresSinkItem::UndoCut CutBefore(const Place& next) const;

  // For the committer. Visits what earlier attempts added after the checkpoint, latest first. `shape` is RowWriter's.
  Status ForEachToUndo(Items items, uint64_t shape, const Visit& visit) const;
  // REQUIRES: the checkpoint is a completed one of this attempt.
  Status RemoveCovered(Items items) const;

 private:
  std::string PathOf(const Place& place) const;
  // The files that follow the checkpoint, or else those that it covers.
  StatusOr<std::vector<Place>> List(Items items, bool following) const;
  StatusOr<ChangeFile> Read(const Place& place) const;
  Status VisitAttempt(std::map<int64_t, std::vector<Place>> by_subtask, uint64_t shape, const Visit& visit) const;

  FileSystem& files_;
  std::string directory_;
  uint64_t owner_;
  int64_t attempt_;
};

}  // namespace weir::jdbc
