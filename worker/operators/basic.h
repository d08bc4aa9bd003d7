// The operators that keep no keyed state.
#pragma once

#include "worker/operators/operator.h"

namespace weir {

OperatorOr MakeCalc(OperatorContext& context);
OperatorOr MakeExpand(OperatorContext& context);
OperatorOr MakeUnion(OperatorContext& context);
OperatorOr MakeSinkOperator(OperatorContext& context);
OperatorOr MakeCollect(OperatorContext& context);

}  // namespace weir
