// Chooses how a join runs.
#pragma once

#include "sql/logical/plan.h"

namespace weir::sql {

// Finds a join's keys among its conditions, and what in them bounds its state: an interval or a window.
StatusOr<NodePtr> ChooseJoin(step::Join join, Nodes inputs, const Origin& origin, PlanContext& context);

// The same rows from a reader of their own, which marks each whole version of its table. With a `key`, only the last
// row of each. Null unless they are one table's, perhaps filtered and projected.
NodePtr LookupFeed(const NodePtr& node, step::Scan::Lookup lookup, ColumnIds key, const ColumnTable& columns);

}  // namespace weir::sql
