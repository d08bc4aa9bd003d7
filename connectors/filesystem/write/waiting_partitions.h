// Tells the committer which partitions one writer has given rows, and when each is due for its success file.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "connectors/filesystem/file_table.h"
#include "weir/v1/connectors/file_sink.pb.h"

namespace weir {

class WaitingPartitions {
 public:
  // `table` must outlive it.
  explicit WaitingPartitions(const FileTable& table) : table_(table) {}

  // Notes that the partition has new rows.
  Status Touch(const std::string& partition);
  // Reads the clock for a checkpoint, and puts that and the partitions into `item`.
  void Prepare(uint64_t checkpoint, Millis watermark, v1::FileSinkItem& item);
  // Whether the clock had passed the partition then, so that none of its files may stay open.
  bool IsDue(const std::string& partition) const;
  // Leaves those to the committer that were due at the checkpoint, and have had no rows since.
  void OnCompleted(uint64_t checkpoint);

 private:
  static constexpr uint64_t kNotYet = UINT64_MAX;

  struct Waiting {
    Millis due;
    // The first checkpoint after its last row at which it was due.
    uint64_t due_since = kNotYet;
  };

  StatusOr<Millis> DueTime(const std::string& partition) const;

  const FileTable& table_;
  std::map<std::string, Waiting> waiting_;
};

}  // namespace weir
