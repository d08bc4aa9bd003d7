#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/disk/database.h"
#include "worker/state/state_backend.h"

namespace weir {

// Moves the files of one RocksDB instance into checkpoints and back. For one thread at a time.
class StateFiles {
 public:
  explicit StateFiles(const StateConfig& config) : config_(config) {}

  // Names `files` in `state`, and uploads those that `last_completed` does not have.
  Status Upload(std::span<const Database::LiveFile> files, uint64_t checkpoint, uint64_t last_completed,
                v1::SubtaskState& state);

  // Puts the files of `state` into `directory`, from the cache where it has them, and checks them.
  StatusOr<std::vector<Database::LiveFile>> Fetch(const v1::SubtaskState& state, const std::string& directory) const;
  // The instance was opened from these files, so the next checkpoint can share them.
  void Inherit(const v1::SubtaskState& state, uint64_t checkpoint);

 private:
  // By local name.
  using FileSet = std::map<std::string, v1::StateFile>;

  std::string CacheDir(uint32_t subtask) const;
  StatusOr<v1::StateFile> UploadFile(const Database::LiveFile& file, uint64_t checkpoint) const;
  Status Download(const v1::StateFile& file, const std::string& to) const;
  void PruneCache() const;

  const StateConfig& config_;
  // The last completed checkpoint, and the one after it.
  std::map<uint64_t, FileSet> checkpoints_;
};

}  // namespace weir
