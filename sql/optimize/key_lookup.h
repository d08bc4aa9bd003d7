// Lookup joins to tables whose connector can be asked for the rows of a key.
#pragma once

#include "sql/logical/plan.h"

namespace weir::sql {

// Whether the node's rows are those of such a table, perhaps filtered and projected.
bool ServesKeys(const NodePtr& node);

// Leaves as keys only what the connector can compare, and as the right input a projection of a Scan of its own.
// REQUIRES: ServesKeys(inputs[1]).
Status CompleteKeyLookup(step::Join& join, Nodes& inputs, const Span& span, ColumnTable& columns);

}  // namespace weir::sql
