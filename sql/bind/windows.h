// Windows of time, as table functions and in GROUP BY.
#pragma once

#include <span>
#include <string_view>

#include "sql/bind/term_binder.h"

namespace weir::sql {

// Whether `function` is TUMBLE, HOP, CUMULATE or SESSION.
bool IsWindowFunction(std::string_view function);

// A window over the column `time`, with new columns for its bounds.
StatusOr<Window> BindWindow(const ast::Name& function, const ExprPtr& time, const Span& time_span,
                            std::span<const ast::WindowFunction::Argument> intervals, PlanContext& context);

}  // namespace weir::sql
