// The operators that aggregate without windows. See operators.proto for what each computes.
#pragma once

#include "worker/operators/operator.h"

namespace weir {

OperatorOr MakeGroupAggregate(OperatorContext& context);
OperatorOr MakeCombine(OperatorContext& context);

}  // namespace weir
