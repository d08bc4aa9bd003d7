// Release 0.1 kept each subtask's state in a RocksDB instance, and its checkpoints hold the files of those.
#pragma once

#include <string>

#include "worker/state/files/state_files.h"
#include "worker/state/snapshot/stored_tables.h"

namespace weir {

bool IsInRocksDb(const v1::SubtaskState& state);

// Copies the entries of these key groups into the tables of the same ids. It downloads the whole instance into
// `scratch_dir`, and removes that afterwards.
Status ImportFromRocksDb(const v1::SubtaskState& state, KeyGroupRange groups, const StateFiles& files,
                         const std::string& scratch_dir, DiskStore& disk);

}  // namespace weir
