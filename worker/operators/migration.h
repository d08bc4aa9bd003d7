// Brings restored state into the shape that an edited job needs. coordinator/evolution decides what must be done.
#pragma once

#include <span>

#include "worker/operators/operator.h"

namespace weir {

// Comes after StateBackend::Restore of the same states, and before the operator is made.
Status MigrateState(OperatorContext& context, std::span<const v1::SubtaskState* const> states);

}  // namespace weir
