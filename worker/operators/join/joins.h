// The operators that put the columns of two rows side by side. See operators.proto for what each computes.
#pragma once

#include "worker/operators/operator.h"

namespace weir {

OperatorOr MakeJoin(OperatorContext& context);
OperatorOr MakeIntervalJoin(OperatorContext& context);
OperatorOr MakeWindowJoin(OperatorContext& context);
OperatorOr MakeTemporalJoin(OperatorContext& context);
OperatorOr MakeLookupJoin(OperatorContext& context);
OperatorOr MakeKeyLookupJoin(OperatorContext& context);
OperatorOr MakeUnnest(OperatorContext& context);

}  // namespace weir
