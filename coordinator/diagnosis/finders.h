// The parts of Diagnose. Each adds its findings to `status`, whose operators are those of `graph`.
#pragma once

#include <optional>
#include <string>

#include "common/base/clock.h"
#include "coordinator/diagnosis/job_metrics.h"

namespace weir {

// Bottlenecks, skew and growing state.
void FindLoadTrouble(const v1::JobGraph& graph, v1::JobStatus& status);
// Watermarks that stand still, or are far ahead.
void FindTimeTrouble(const v1::JobGraph& graph, Millis wall, v1::JobStatus& status);
// Late and bad rows, and fields that no record has.
void FindRowTrouble(const v1::JobGraph& graph, Millis wall, v1::JobStatus& status);

// `index` is that of the operator to blame.
void AddFinding(v1::Finding::Kind kind, std::optional<int> index, std::string message, v1::JobStatus& status);

// Empty if the tally has nothing on it.
const v1::Tally::Operator& TallyOf(const v1::JobStatus& status, int index);

}  // namespace weir
