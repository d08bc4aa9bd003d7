// Which subtask reads which part of a job's sources.
#pragma once

#include <cstdint>
#include <vector>

#include "common/base/status.h"
#include "common/connector/source.h"
#include "weir/v1/worker.pb.h"

namespace weir {

// Adds to `checkpoint` the splits of every source that it says nothing of.
Status EnumerateSources(const v1::JobGraph& graph, uint32_t parallelism, v1::CheckpointMetadata& checkpoint);

// Shares out the splits that `checkpoint` has left, cutting them up where their source can.
StatusOr<std::vector<v1::Deploy::Assignment>> AssignSplits(const v1::JobGraph& graph, uint32_t parallelism,
                                                           const v1::CheckpointMetadata& checkpoint);

// The splits of each subtask. In order of id, each goes to the subtask that has the least to read.
std::vector<std::vector<Split>> SpreadSplits(std::vector<Split> splits, uint32_t subtasks);

}  // namespace weir
