// Copies state files between a job's checkpoint directory and a savepoint.
#pragma once

#include <string>

#include "common/checkpoint/savepoint.h"
#include "common/storage/file_system.h"

namespace weir {

// A directory that has its state files in `state`.
struct StatePlace {
  FileSystem& files;
  std::string directory;
};

// Checks each file on the way. After an error it removes what it wrote.
Status ExportSavepoint(const StatePlace& job, const StatePlace& to, v1::Savepoint savepoint);

// DataLoss if a state file is missing or of the wrong size.
Status CheckSavepointFiles(FileSystem& files, const StoredSavepoint& savepoint);

// Gives the job the files of `checkpoint` as if they had been uploaded for it, under their new names there. So the job
// does not need the savepoint to stay. Those of large state are shared where that can be done, and left to the workers
// to check. REQUIRES: CheckSavepointFiles has passed.
Status ImportStateFiles(const StatePlace& savepoint, const StatePlace& job, v1::CheckpointMetadata& checkpoint);

}  // namespace weir
