// Chooses how the steps over windows run.
#pragma once

#include <optional>

#include "sql/logical/plan.h"

namespace weir::sql {

// If `keys` hold the start and the end of a window of `input`, removes its columns from them and gives it, as
// kAttached.
std::optional<Window> TakeWindowKeys(ColumnIds& keys, const Traits& input, ColumnTable& columns);

// A window aggregate if it groups by a window, which it then assigns itself where it can.
NodePtr ChooseAggregate(step::Aggregate aggregate, NodePtr input, const Origin& origin, PlanContext& context);

}  // namespace weir::sql
