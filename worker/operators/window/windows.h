// The operators that cut time into windows. See operators.proto for what each computes.
#pragma once

#include "worker/operators/registry.h"

namespace weir {

// Those two, for SESSION.
OperatorOr MakeSessionAssign(OperatorContext& context);
OperatorOr MakeSessionAggregate(OperatorContext& context);

}  // namespace weir
