// Binds one SELECT, clause by clause.
#pragma once

#include "sql/bind/binder.h"

namespace weir::sql {

// A query whose body is a SELECT, with its ORDER BY and LIMIT.
StatusOr<BoundQuery> BindSelect(Binder& binder, const ast::Query& query, const Scope* outer, Binder::Level level);

}  // namespace weir::sql
