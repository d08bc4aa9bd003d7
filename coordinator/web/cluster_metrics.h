#pragma once

#include <span>
#include <string>

#include "weir/v1/coordinator.pb.h"

namespace weir {

// A coordinator's /metrics. Jobs that have ended are only counted, unless they failed. A standby has neither jobs nor
// workers.
std::string ClusterAsPrometheus(bool leads, std::span<const v1::JobStatus> jobs,
                                const v1::ListWorkersResponse& workers);

}  // namespace weir
