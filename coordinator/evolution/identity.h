// An operator's uid. It is made from what the operator's state means, and then stays with that state through every
// edit. So uids only name state, and nothing is ever matched by them but the operators of a C++ job. No I/O.
#pragma once

#include <span>

#include "coordinator/evolution/state_changes.h"

namespace weir {

// Gives each operator that has no uid its own. InvalidArgument, and no change, if the graph cannot be traced.
Status NameOperators(v1::JobGraph& graph);

// Gives the operators of `after` the uids of those in `before` that they continue, under which sinks know their pending
// output. Uids that the client chose are left. `changes` are those from the one graph to the other.
void InheritUids(const v1::JobGraph& before, std::span<const StateChange> changes, v1::JobGraph& after);

}  // namespace weir
