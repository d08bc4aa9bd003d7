// Where a file sink keeps its output until a checkpoint commits it: hidden files in the table's
// directory, whose names tell the job, the sink and the attempt.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/connector/connector.h"
#include "common/connector/filesystem/file_table.h"

namespace weir {

// A file that is durable but not yet committed.
struct StagedFile {
  std::string hidden_name;
  // Relative to the table's directory.
  std::string partition;
  std::string name;
  uint64_t size = 0;
  // If so, more may have been written after `size` bytes, which is not to be committed.
  bool open = false;
};

// Names never repeat, and only completed checkpoints are ever committed. So a writer of an older
// attempt that wakes up can only repeat a commit, or leave hidden files.
class StagingArea {
 public:
  StagingArea(std::shared_ptr<const FileTable> table, const WriteRequest& request);

  // Names a file. It does not create it.
  StagedFile NewFile(std::string partition);
  // A hidden name for this attempt, the same in all subtasks.
  std::string HiddenName(std::string_view stem) const;
  std::string PathOf(std::string_view relative) const;

  // May be repeated, also by others at the same time. DataLoss if the file is gone or cut short.
  Status Commit(const StagedFile& file);
  // For a restored file, whose hidden copy may outlive its commit. Readers must not see it written twice.
  Status CommitUnlessDone(const StagedFile& file);
  // Removes the hidden files of this sink's earlier attempts. REQUIRES: what the restored checkpoint
  // has pending is committed.
  Status RemoveLeftovers() const;

 private:
  std::string TargetOf(const StagedFile& file) const;
  Status Publish(const StagedFile& file, const std::string& target);

  std::shared_ptr<const FileTable> table_;
  std::string owner_;
  uint32_t attempt_;
  std::string name_prefix_;
  uint64_t next_number_ = 0;
};

}  // namespace weir
