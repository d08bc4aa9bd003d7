// Writes a partition's success file, once every subtask has committed its rows there.
//
// Subtasks share nothing but the file system. So after each commit a subtask posts, in a hidden
// directory, how far its clock has come and which partitions wait; then it reads the posts of all.
// Whoever posts last sees all the others, and marks the partitions that all clocks have passed.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "common/base/bytes.h"
#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/write/staging_area.h"

namespace weir {

// One subtask's view at a checkpoint.
struct PartitionProgress {
  // The watermark or the wall clock, by the trigger. kMaxTime once the input has ended.
  Millis clock = kMinTime;
  bool last = false;
  // For each partition without a success file, the time that the clock must pass.
  std::map<std::string, Millis> waiting;

  void Serialize(std::string& out) const;
  static PartitionProgress Deserialize(ByteReader& reader);
};

class PartitionCommitter {
 public:
  // `staging` must outlive it.
  PartitionCommitter(std::shared_ptr<const FileTable> table, const StagingArea& staging, const WriteRequest& request);

  // Notes that the partition has new rows.
  Status Touch(const std::string& partition);
  // Takes over what waited at the restored checkpoint.
  void Adopt(const PartitionProgress& restored);

  PartitionProgress Snapshot(Millis watermark, bool last);
  // REQUIRES: the files of the snapshot's checkpoint are committed, as are those of due partitions.
  Status Commit(const PartitionProgress& snapshot);

 private:
  struct Waiting {
    Millis due;
    // Whether rows came after the latest snapshot.
    bool touched;
  };

  StatusOr<Millis> DueTime(const std::string& partition) const;
  // The progress of all subtasks together, or nothing if some have not posted.
  StatusOr<std::optional<PartitionProgress>> Exchange(const PartitionProgress& own) const;

  std::shared_ptr<const FileTable> table_;
  const StagingArea& staging_;
  uint32_t subtask_;
  uint32_t parallelism_;
  std::string posts_;
  std::map<std::string, Waiting> waiting_;
};

}  // namespace weir
