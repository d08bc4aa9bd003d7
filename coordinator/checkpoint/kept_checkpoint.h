// A checkpoint that a job has left behind, read as a savepoint is: for another job to start from, or to look into.
#pragma once

#include <optional>
#include <string>

#include "common/checkpoint/savepoint.h"
#include "common/storage/file_system.h"

namespace weir {

// `path` is a checkpoint's file, or a job's checkpoint directory or a --state-dir, which stand for their newest. Gives
// nothing if it is none of these. The result lacks the graph if release 0.1 wrote the checkpoint.
StatusOr<std::optional<StoredSavepoint>> ReadKeptCheckpoint(FileSystem& files, std::string path);

}  // namespace weir
