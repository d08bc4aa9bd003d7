// What event time means to the operators of a job.
#pragma once

#include <vector>

#include "weir/v1/job_graph.pb.h"

namespace weir {

struct EventTimeRole {
  // It makes watermarks, or follows an operator that does.
  bool gets_watermarks = false;
  // It holds rows or results until the watermark passes them.
  bool waits = false;
  // What it does, or one that follows it, depends on the watermark.
  bool matters = false;
  // As in OperatorStatus.
  bool is_late_by_window = false;
};

// For each operator.
std::vector<EventTimeRole> EventTimeRoles(const v1::JobGraph& graph);

}  // namespace weir
