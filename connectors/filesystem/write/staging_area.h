// Where a file sink keeps its output until a checkpoint commits it: hidden files in the table's
// directory, whose names tell the job, the sink and the attempt.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/connector/sink.h"
#include "connectors/filesystem/file_table.h"

namespace weir {

// What the names of a new writer's files begin with. They never repeat, and only completed checkpoints are ever
// committed. So an older attempt that wakes up can only repeat a commit, or leave hidden files.
std::string NewWriterName(uint32_t subtask);
// Of the file that a writer makes after `number` others.
std::string FileNameOf(std::string_view writer, uint64_t number);
// Whether the path is that of a file with such a name, packed or not. Those of release 0.1 do not count.
bool IsOwnFileName(std::string_view path);

// Immutable, so any thread may use it.
class StagingArea {
 public:
  // `table` must outlive it.
  StagingArea(const FileTable& table, const SinkContext& context);

  // A hidden name for this attempt.
  std::string HiddenName(std::string_view stem) const;
  std::string PathOf(std::string_view relative) const;
  // Removes the hidden files of this sink's earlier attempts. REQUIRES: what the restored checkpoint
  // has pending is committed.
  Status RemoveLeftovers() const;

 private:
  const FileTable& table_;
  std::string owner_;
  uint32_t attempt_;
};

}  // namespace weir
