#pragma once

#include "worker/operators/join/join_shape.h"
#include "worker/operators/operator.h"

namespace weir {

// A SEMI or ANTI join on keys alone. It keeps only a count of each key's right rows, and reads the
// left ones only when that count leaves or reaches zero.
OperatorOr MakeExistenceJoin(OperatorContext& context, const JoinShape& shape);

}  // namespace weir
