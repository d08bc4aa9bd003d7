// NOT NULL and the lengths of strings, as the options of `table.exec.sink` enforce them on a job's output.
#pragma once

#include "sql/bind/binder.h"

namespace weir::sql {

// With STRING and BYTES for all strings, at every depth.
Type WithoutLengths(const Type& type);

// What to write for `value`, which has the column's type but for lengths. Adds to `filters` what drops a row.
StatusOr<ExprPtr> EnforceConstraints(ExprPtr value, const Field& column, const Options& options, Exprs& filters);

// The same for the result of a SELECT, whose types are its constraints. Nothing is checked unless an option is set.
StatusOr<BoundQuery> ConstrainResult(BoundQuery query, PlanContext& context);

}  // namespace weir::sql
