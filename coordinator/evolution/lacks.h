// Where an edited job would differ from one that had run its new graph from the beginning. No I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "coordinator/evolution/graph_parts.h"
#include "coordinator/evolution/state_changes.h"

namespace weir {

// Each has an entry for each operator of the new job.
struct Lacks {
  // The operator of the old job whose state it takes.
  std::vector<std::optional<uint32_t>> predecessors;
  // Rows from before the edit would have left it, or one before it, with other state or given it other rows.
  OperatorSet operators;
};

// `changes` are those from the one graph to the other.
Lacks FindLacks(const v1::JobGraph& before, const v1::JobGraph& after, std::span<const StateChange> changes);

}  // namespace weir
