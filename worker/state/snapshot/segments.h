// A table's runs, as a checkpoint lists them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "worker/state/disk/disk_store.h"
#include "worker/state/files/state_files.h"

namespace weir {

// Adds the segments to the tables of `state`, and gives the files that they name by their places.
std::vector<std::shared_ptr<StateFile>> DescribeSegments(const DiskStore::AllRuns& runs, v1::SubtaskState& state);

// Gives `disk` what these subtasks had of the key groups of `config`. It reads only the directories of the files.
Status InheritSegments(std::span<const v1::SubtaskState* const> states, uint64_t checkpoint, const StateConfig& config,
                       StateFiles& files, DiskStore& disk);

}  // namespace weir
