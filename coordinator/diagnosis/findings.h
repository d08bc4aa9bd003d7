// Reads a job's metrics as an operator on call would, and says what is wrong.
#pragma once

#include "common/base/clock.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// Replaces status.findings. REQUIRES: status.operators are those of `graph`.
void Diagnose(const v1::JobGraph& graph, v1::JobStatus& status, Millis wall);

}  // namespace weir
