// OVER. See operators.proto for what it computes.
#pragma once

#include "worker/operators/operator.h"

namespace weir {

// For the order GENERAL, with and without `final_only`.
OperatorOr MakeFinalOver(OperatorContext& context);
OperatorOr MakeGeneralOver(OperatorContext& context);
// For event time and processing time.
OperatorOr MakeOverInTime(OperatorContext& context);

}  // namespace weir
