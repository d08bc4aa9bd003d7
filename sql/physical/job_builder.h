// From an optimised plan to a job graph: operators, chains and shuffles.
#pragma once

#include <string>

#include "sql/logical/plan.h"
#include "weir/v1/job_graph.pb.h"

namespace weir::sql {

struct PlannedJob {
  v1::JobGraph graph;
  // For `weir explain`.
  std::string explanation;
};

StatusOr<PlannedJob> BuildJob(const Nodes& roots, const PlanContext& context);

}  // namespace weir::sql
