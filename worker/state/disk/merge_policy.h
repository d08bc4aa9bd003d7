// When the runs of a table are merged, and how much memory the summaries of new files may take.
#pragma once

#include <cstddef>
#include <span>

#include "worker/state/disk/sorted_run.h"
#include "worker/state/disk/table_file_writer.h"
#include "worker/state/state_config.h"

namespace weir {

// Beyond so many runs in a table, a spill waits for merges.
inline constexpr size_t kMostRuns = 56;

// How many of the newest runs a new merge should take, or 0. It takes none that another merge has, or that await a
// conversion.
size_t RunsToMerge(std::span<const SortedRun> runs, Millis now);

// Whether merges must not wait for their turn: they have fallen far behind, or the next checkpoint needs a conversion.
bool IsMergeUrgent(std::span<const SortedRun> runs, Millis now);

// For a run that has this share of its table's entries. As the worker's state outgrows its memory, pages get larger and
// filters coarser, so that the summaries still fit.
FileDensity DensityFor(TableKind kind, double share, const StateBudget& budget);

}  // namespace weir
