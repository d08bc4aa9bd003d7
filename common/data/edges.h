// What the kinds of its edges make of an operator. See v1::Edge::Kind.
#pragma once

#include <ranges>

#include "weir/v1/job_graph.pb.h"

namespace weir {

// Whether its last input is a table that it only consults, as the right side of a lookup join is.
inline bool HasSideInput(const v1::Operator& op) {
  return op.inputs_size() > 1 && op.inputs().rbegin()->kind() == v1::Edge::VERSIONS;
}

// All inputs but that one. They bring the rows that cause its results, and give it its time and its end.
inline auto MainInputs(const v1::Operator& op) {
  return std::ranges::subrange(op.inputs().begin(), op.inputs().end() - (HasSideInput(op) ? 1 : 0));
}

// Whether it reads a table for a lookup, or is a step on that table's way. No job waits for such a table to end.
inline bool ConveysTable(const v1::Operator& op) {
  if (op.inputs().empty()) return op.source().lookup() != v1::SourceSpec::NONE;
  return op.inputs(0).kind() == v1::Edge::VERSIONS;
}

// Whether the edges that leave it are of the kind VERSIONS. A user's operator that keeps its state is a broadcast
// state.
inline bool EmitsVersions(const v1::Operator& op) { return ConveysTable(op) || op.user().keeps_state(); }

// Whether the rows of a stream enter the job here.
inline bool StartsStream(const v1::Operator& op) { return op.inputs().empty() && !EmitsVersions(op); }

}  // namespace weir
