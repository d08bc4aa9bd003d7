// Brings restored state into the shape that an edited job needs. coordinator/evolution decides what must be done, and
// the layouts of the tables say where.
#pragma once

#include <span>

#include "worker/operators/operator.h"

namespace weir {

// Comes after StateBackend::Restore of the same states, and before the operator is made. It rewrites only the subtask's
// own copy of the state, which is of no use after a failure. The checkpoint stays as it was.
Status MigrateState(OperatorContext& context, std::span<const v1::SubtaskState* const> states);

}  // namespace weir
