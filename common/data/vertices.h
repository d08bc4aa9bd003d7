#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "weir/v1/job_graph.pb.h"

namespace weir {

// How JobStatus.waiting begins for a job that lacks them.
inline constexpr const char* kWaitingForSlots = "waiting for slots";

// How many subtasks the vertex has when its job runs at `parallelism`.
inline uint32_t SubtasksOf(const v1::Vertex& vertex, uint32_t parallelism) {
  if (vertex.singleton()) return 1;
  return vertex.most_subtasks() != 0 ? std::min(vertex.most_subtasks(), parallelism) : parallelism;
}

// The directories for the operator's bad rows and its late ones. Empty if it keeps none.
inline std::string_view DeadLetterPathOf(const v1::Operator& op) {
  return op.has_source() || op.has_sink() ? op.set_aside_path() : op.dead_letter_path();
}
inline std::string_view LateRowsPathOf(const v1::Operator& op) {
  return op.has_source() || op.has_sink() ? std::string_view() : op.set_aside_path();
}

// Whether the operator is a sink, or sets rows aside. Its items are then output that waits for a commit, not state.
inline bool WritesOutput(const v1::Operator& op) {
  return op.has_sink() || !op.set_aside_path().empty() || !op.dead_letter_path().empty();
}

// Whether checkpoints hold the operator's state even once its input has ended.
inline bool KeepsStateAfterEnd(const v1::Operator& op) {
  return op.user().keeps_state() || op.has_corrections() || op.source().lookup() == v1::SourceSpec::REPLAYED;
}

}  // namespace weir
