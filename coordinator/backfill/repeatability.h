// Whether operators make the same of their tables' history as they would have made of it at the time. No I/O.
#pragma once

#include <string>

#include "coordinator/evolution/graph_parts.h"

namespace weir {

// The first of `operators` that would not, and why, as a clause. Empty if there is none. The tables of `replayed` must
// also be able to give their history.
std::string FindUnrepeatable(const v1::JobGraph& graph, const OperatorSet& operators, const OperatorSet& replayed);

// The name of the first of `operators` whose result can depend on the order in which splits meet, which a replay does
// not keep. Empty if there is none.
std::string FindOrderDependent(const v1::JobGraph& graph, const OperatorSet& operators);

}  // namespace weir
