#pragma once

#include <algorithm>
#include <cstdint>

#include "weir/v1/job_graph.pb.h"

namespace weir {

// How JobStatus.waiting begins for a job that lacks them.
inline constexpr const char* kWaitingForSlots = "waiting for slots";

// How many subtasks the vertex has when its job runs at `parallelism`.
inline uint32_t SubtasksOf(const v1::Vertex& vertex, uint32_t parallelism) {
  if (vertex.singleton()) return 1;
  return vertex.most_subtasks() != 0 ? std::min(vertex.most_subtasks(), parallelism) : parallelism;
}

}  // namespace weir
