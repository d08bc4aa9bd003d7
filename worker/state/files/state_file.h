// The bytes of one file of state, wherever they lie.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/status.h"

namespace weir {

// Immutable and thread-safe. Its local copy is deleted with the last reference.
class StateFile {
 public:
  struct Range {
    uint64_t offset = 0;
    std::span<char> into;
  };

  StateFile(const StateFile&) = delete;
  StateFile& operator=(const StateFile&) = delete;
  virtual ~StateFile() = default;

  uint64_t size() const { return size_; }
  // A path, for messages. No two files of a backend have the same.
  const std::string& name() const { return name_; }
  // False while a read may have to wait for the checkpoints' storage.
  virtual bool is_local() const = 0;

  // Fills all of `ranges`, which ascend. Those that are not in memory are asked for together, so pass many at once.
  // It does not check the bytes. A range beyond the end gives Damaged.
  virtual Status Read(std::span<const Range> ranges) = 0;
  // The error for bytes that fail a check, such as "a page has a wrong checksum". It is DataLoss, and names the stored
  // file, if the checkpoint is at fault. If only the local copy is, it restarts the job, which then does without that.
  // It may read the whole file to tell.
  virtual Status Damaged(std::string_view what) = 0;

  // The rest is for StateFiles.

  // XXH3 (64 bits) of all bytes.
  uint64_t checksum() const { return checksum_; }
  // The path of a whole local copy that is worth keeping for the next restore, or empty.
  virtual std::string CopyToKeep() const = 0;
  // An error once the stored file is known to be missing or damaged.
  virtual Status stored_status() const { return OkStatus(); }

 protected:
  StateFile(std::string name, uint64_t size, uint64_t checksum)
      : name_(std::move(name)), size_(size), checksum_(checksum) {}

 private:
  const std::string name_;
  const uint64_t size_;
  const uint64_t checksum_;
};

// For one thread at a time. It is never synced, and is removed if it is dropped unfinished.
class NewStateFile {
 public:
  virtual ~NewStateFile() = default;

  // It does not buffer, so append large blocks. After an error, drop the file.
  virtual Status Append(std::string_view bytes) = 0;
  // The last call.
  virtual StatusOr<std::shared_ptr<StateFile>> Finish() = 0;
};

}  // namespace weir
