// Binds MATCH_RECOGNIZE.
#pragma once

#include "sql/bind/binder.h"

namespace weir::sql {

// MATCH_RECOGNIZE.
StatusOr<BoundQuery> BindMatch(Binder& binder, const ast::MatchRecognize& syntax, const Span& span, const Scope* outer);

}  // namespace weir::sql
