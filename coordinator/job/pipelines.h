// The parts of a job that share no edge, and so can fail and restart alone.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "weir/v1/job_graph.pb.h"

namespace weir {

struct Pipeline {
  // A graph of its own, which is all that its workers see.
  std::shared_ptr<const v1::JobGraph> graph;
  // For each vertex and each operator of `graph`, its index in the job's.
  std::vector<uint32_t> vertices;
  std::vector<uint32_t> operators;
};

// In the order of their first operators. A job that sends results to a client is one pipeline, as the
// client takes back or swallows all that it printed since a checkpoint.
std::vector<Pipeline> PipelinesOf(const std::shared_ptr<const v1::JobGraph>& job);

}  // namespace weir
