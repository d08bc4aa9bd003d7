// Carries out the state machines' storage requests.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/checkpoint/savepoint.h"
#include "common/storage/file_system.h"
#include "coordinator/checkpoint/checkpoint_store.h"
#include "coordinator/job/step.h"

namespace weir {

// A savepoint or a kept checkpoint, for a job to start from.
struct StartingState : StoredSavepoint {
  // Set if its sinks may have output pending.
  std::optional<v1::Predecessor> predecessor;
};

// Thread-safe for requests of different jobs. Its methods block.
class JobStorage {
 public:
  using FileSystemFinder = std::function<StatusOr<FileSystem*>(std::string_view path)>;

  // Records are the files `<job id>.job` of `jobs_dir`. If that is empty, they are not kept.
  explicit JobStorage(std::string jobs_dir, FileSystemFinder find_files = &FileSystem::For);

  // Makes the directory if it is missing. Call it first.
  StatusOr<std::vector<v1::JobRecord>> LoadJobs() const;
  StorageResult Run(const StorageRequest& request) const;
  // Also checks that its state files are there.
  StatusOr<StartingState> LoadSavepoint(const std::string& path) const;
  // Whether a backfill could read all of that round. It changes nothing, and any thread may call it.
  Status CheckHistory(const std::string& job_id, const std::string& checkpoint_dir, const ReadRound& first) const;

 private:
  // Adds to a kept checkpoint, which `path` led to, what its job's record tells.
  StatusOr<StartingState> CompleteCheckpoint(FileSystem& files, const std::string& path, StoredSavepoint kept) const;
  // Nothing if there is none in that directory.
  StatusOr<std::optional<v1::JobRecord>> FindRecord(const std::string& jobs_dir, const std::string& job_id) const;
  StatusOr<v1::CheckpointMetadata> StartingPoint(const PrepareAttempt& request, CheckpointStore& store) const;
  StatusOr<v1::CheckpointMetadata> Inherit(const PrepareAttempt& request, CheckpointStore& store) const;
  Status Export(const WriteSavepoint& request, CheckpointStore& store) const;
  // Saves `record`, or deletes the job's if that is null.
  Status ReplaceRecord(const std::string& job_id, const v1::JobRecord* record) const;

  std::string jobs_dir_;
  FileSystemFinder find_files_;
};

}  // namespace weir
