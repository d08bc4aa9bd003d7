// Opens the tables of checkpoints of version 1, which have no layouts and are known by their names. Both functions
// leave later tables alone. `state` is what the tables were loaded from.
#pragma once

#include "worker/operators/operator.h"

namespace weir {

// Gives the tables their layouts, and reads no entry. `op` took the checkpoint, and `input` is the ROW on its first
// edge. Without `op`, the layouts say less of what is computed.
Status AddLayoutsOfVersion1(const v1::SubtaskState& state, const v1::Operator* op, const Type& input,
                            StoredTables& tables);

// Also rewrites the entries whose form has changed since. Unsupported if some could not be found any more.
Status MigrateTablesOfVersion1(OperatorContext& context, const v1::SubtaskState& state);

}  // namespace weir
