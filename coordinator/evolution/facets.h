// What gives the state of each kind of operator its meaning.
#pragma once

#include <span>
#include <vector>

#include "coordinator/evolution/lineage.h"

namespace weir {

// Empty if the operator has no state and is neither a source nor a sink. `inputs` are as in Lineage, and `direct` are
// the columns of its first edge.
std::vector<Facet> FacetsOf(const v1::Operator& op, std::span<const Terms> inputs, const Terms& direct, TermPool& pool);

// The columns that its state is keyed by, of its first edge.
std::vector<uint32_t> KeyColumnsOf(const v1::Operator& op);

uint64_t MeaningOfWindow(const v1::Window& window, const Terms& input, TermPool& pool);
// Of all that an OVER computes for each row.
uint64_t MeaningOfOverCalls(const v1::OverSpec& spec, const Terms& input, TermPool& pool);

}  // namespace weir
