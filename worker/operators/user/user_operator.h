#pragma once

#include "worker/operators/operator.h"

namespace weir {

// Runs an operator of a user's library.
OperatorOr MakeUserOperator(OperatorContext& context);

}  // namespace weir
