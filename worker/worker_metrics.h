#pragma once

#include <string>

#include "weir/v1/coordinator.pb.h"

namespace weir {

// A worker's /metrics.
std::string WorkerAsPrometheus(const v1::Heartbeat& heartbeat, int slots);

}  // namespace weir
