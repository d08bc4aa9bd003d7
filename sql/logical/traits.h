#pragma once

#include "sql/logical/plan.h"

namespace weir::sql {

// Change kinds, unique keys and time attributes, from the node's step and outputs and its inputs' traits.
Traits DeriveTraits(const Node& node);

// The rest is for the steps' Derive.

using TimeRoles = std::map<ColumnId, TimeRole>;
using UniqueKeys = std::vector<ColumnSet>;

// Which time roles survive a step.
enum class Keep : uint8_t { kProcessingTime, kAttributes, kWindows };

TimeRoles KeptRoles(const Traits& input, Keep keep);
// A shuffle keeps the changes of a key in order only if it sends them all the same way.
UniqueKeys KeysAfterShuffle(const Node& node, size_t input);
// Adds those of `items` that a retraction can have otherwise than its row did.
void AddUnstable(const Assignments& items, Traits& traits);

}  // namespace weir::sql
