// Declares what makes each kind of operator. MakeOperator calls them, once it has checked the number of inputs.
#pragma once

#include "proto/operators/kinds.h"
#include "worker/operators/operator.h"

namespace weir {

#define WEIR_DECLARE_MAKER(Case, Traits, Make) OperatorOr Make(OperatorContext& context);
WEIR_OPERATOR_KINDS(WEIR_DECLARE_MAKER)
#undef WEIR_DECLARE_MAKER

}  // namespace weir
