// Finds each operator's predecessor in the job before an edit.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/base/status.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

// For each operator of `after` that has state, the index of the one in `before` that it continues or replaces, if any.
// Whether the state still fits is for the caller to judge. FailedPrecondition if several fit equally well.
// REQUIRES: each operator's edges come from earlier ones.
StatusOr<std::vector<std::optional<uint32_t>>> MatchOperators(const v1::JobGraph& before, const v1::JobGraph& after);

}  // namespace weir
