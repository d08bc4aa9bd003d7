#include "worker/operators/registry.h"

#include "proto/operators/traits.h"

namespace weir {

OperatorOr MakeOperator(OperatorContext& context) {
  const size_t inputs = TraitsOf(context.spec).inputs.size();
  if (inputs != 0 && inputs != context.input_types.size())
    return InvalidArgument("malformed job graph: the operator has {} inputs", context.input_types.size());

#define WEIR_CASE(Case, Traits, Make) \
  case v1::Operator::Case: return Make(context);

  switch (context.spec.spec_case()) {
    WEIR_OPERATOR_KINDS(WEIR_CASE)
    default: return InvalidArgument("malformed job graph: the operator is of no kind that takes rows");
  }
#undef WEIR_CASE
}

}  // namespace weir
