// MATCH_RECOGNIZE. See operators.proto for what it computes.
#pragma once

#include "worker/operators/operator.h"

namespace weir {

OperatorOr MakeMatch(OperatorContext& context);

}  // namespace weir
