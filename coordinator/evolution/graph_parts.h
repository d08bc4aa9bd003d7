// Picks operators out of a graph. REQUIRES, throughout: each operator's edges come from earlier ones.
#pragma once

#include <cstdint>
#include <vector>

#include "weir/v1/job_graph.pb.h"

namespace weir {

// For each operator of a graph, whether it is among them.
using OperatorSet = std::vector<bool>;

OperatorSet OnlyOperator(const v1::JobGraph& graph, size_t index);
// These and all whose rows reach them.
OperatorSet WithUpstream(const v1::JobGraph& graph, OperatorSet operators);
// These and all that their rows reach.
OperatorSet WithDownstream(const v1::JobGraph& graph, OperatorSet operators);

// Adds the operators, with their vertices, and gives for each its index in `to`. REQUIRES: they include their upstream.
std::vector<uint32_t> CopyOperators(const v1::JobGraph& from, const OperatorSet& operators, v1::JobGraph& to);

}  // namespace weir
