#pragma once

#include "client/sql/logical/plan.h"

namespace weir::sql {

// Finds a join's keys among its conditions, and what in them bounds its state: an interval or a window.
StatusOr<NodePtr> ChooseJoin(step::Join join, Nodes inputs, const Origin& origin, PlanContext& context);

}  // namespace weir::sql
