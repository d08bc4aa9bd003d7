// Where a file sink keeps its output until a checkpoint commits it: hidden files in the table's
// directory, whose names tell the job, the sink and the attempt.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/connector/sink.h"
#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/write/commit_receipts.h"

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
  // The first that holds it as it is.
  uint64_t checkpoint = 0;
};

// Whether the path is that of a file which a StagingArea has named, packed or not. Those of release 0.1 do not count.
bool IsOwnFileName(std::string_view path);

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

  // What the names of this writer's files begin with.
  const std::string& writer() const { return writer_; }

  // Publishes closed files of this writer, the last of which belong to `checkpoint`. Others may do so at the same
  // time. DataLoss if one is gone or cut short.
  Status Commit(std::span<const StagedFile> files, uint64_t checkpoint);
  // The same for what a writer had pending at a restored checkpoint. Those that were published before are passed
  // over, wherever they are now. `writer` is empty if it left no receipts.
  Status Recover(std::span<const StagedFile> files, const std::string& writer);
  // Removes the hidden files of this sink's earlier attempts. REQUIRES: what the restored checkpoint
  // has pending is committed.
  Status RemoveLeftovers() const;

 private:
  std::string TargetOf(const StagedFile& file) const;
  // Whether it is still to be published. DataLoss if it is not anywhere, unless it `may_be_moved`.
  StatusOr<bool> IsPending(const StagedFile& file, bool may_be_moved) const;
  // Makes `closed` of what is to be committed of an open file.
  Status CutOff(const StagedFile& open, const StagedFile& closed);
  Status Publish(std::span<const StagedFile> files) const;

  std::shared_ptr<const FileTable> table_;
  std::string owner_;
  uint32_t attempt_;
  std::string writer_;
  CommitReceipts receipts_;
  uint64_t next_number_ = 0;
};

}  // namespace weir
