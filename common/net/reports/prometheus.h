// The pages of /metrics, in Prometheus's text format.
#pragma once

#include <span>
#include <string>

#include "weir/v1/coordinator.pb.h"

namespace weir {

inline constexpr const char* kPrometheusType = "text/plain; version=0.0.4; charset=utf-8";

// Jobs that have ended are only counted. A standby has neither jobs nor workers.
std::string ClusterAsPrometheus(bool leads, std::span<const v1::JobStatus> jobs,
                                const v1::ListWorkersResponse& workers);
std::string WorkerAsPrometheus(const v1::Heartbeat& heartbeat, int slots);

}  // namespace weir
