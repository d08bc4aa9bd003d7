#pragma once

#include "sql/logical/plan.h"

namespace weir::sql {

// Change kinds, unique keys and time attributes, from the node's step and outputs and its inputs' traits.
Traits DeriveTraits(const Node& node);

}  // namespace weir::sql
