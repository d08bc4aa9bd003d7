// Joins to queries that read the columns of the rows that they are joined to. The plans that come
// out are ordinary ones.
#pragma once

#include "sql/logical/plan.h"

namespace weir::sql {

// An INNER, LEFT, SEMI or ANTI join, for which `inner` is as if run anew for each row of `outer`.
// It may emit helper columns.
StatusOr<NodePtr> CorrelatedJoin(step::Join join, NodePtr outer, const NodePtr& inner, const Origin& origin,
                                 ColumnTable& columns);

// `outer` with one more column, `result`: the `value` of the one row of `inner`, or NULL if it has
// none. A second row fails the job.
StatusOr<NodePtr> AttachScalar(const NodePtr& outer, const NodePtr& inner, ColumnId value, ColumnId result,
                               const Origin& origin, ColumnTable& columns);

}  // namespace weir::sql
