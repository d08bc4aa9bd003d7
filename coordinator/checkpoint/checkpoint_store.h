// One job's checkpoint directory: a file `checkpoint-<id>` for each, and the workers' files in `state`.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/storage/file_system.h"
#include "weir/v1/checkpoint.pb.h"

namespace weir {

inline constexpr std::string_view kMetadataPrefix = "checkpoint-";

// All that a subtask's state needs in `state`: its tables, and the rows that an unaligned barrier overtook.
std::vector<v1::StateFile> FilesOf(const v1::SubtaskState& state);

// How many files to copy or delete at once. One keeps a disk busy, but not an object store.
inline size_t FilesAtOnce(const FileSystem& files) { return files.is_object_store() ? 8 : 1; }

// For one thread at a time.
class CheckpointStore {
 public:
  CheckpointStore(FileSystem& files, std::string directory, std::string job_id);

  FileSystem& files() const { return files_; }
  const std::string& directory() const { return directory_; }
  const std::string& job_id() const { return job_id_; }

  Status MakeDirectories();
  // REQUIRES: every state file that `metadata` names is durable.
  Status Write(const v1::CheckpointMetadata& metadata);
  // DataLoss, naming the file, if the metadata is missing or damaged, or if a state file is missing or
  // of the wrong size. Workers check the contents of state files.
  StatusOr<v1::CheckpointMetadata> Load(uint64_t id);

  // Deletes the files with an id up to the last of `retained` that none of `retained` names. Those of
  // later checkpoints, which may be under way, stay. Deletes nothing if one of `retained` cannot be read.
  Status Sweep(std::span<const uint64_t> retained);
  Status Discard() { return files_.Remove(directory_); }

 private:
  std::string PathOf(uint64_t id) const;
  StatusOr<v1::CheckpointMetadata> Read(uint64_t id);

  FileSystem& files_;
  std::string directory_;
  std::string state_directory_;
  std::string job_id_;
};

}  // namespace weir
