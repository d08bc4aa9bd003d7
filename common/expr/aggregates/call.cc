#include "common/expr/aggregates/call.h"

#include <algorithm>

#include "common/expr/aggregates/user.h"

namespace weir {

StatusOr<AggregateFunction> MakeFunctionOf(const v1::AggregateCall& call, std::span<const Type> arguments,
                                           bool retracts, FoldArithmetic arithmetic) {
  if (!call.has_user()) return MakeAggregateFunction(call.function(), arguments, retracts, arithmetic);
  WEIR_ASSIGN_OR_RETURN(const AggregateSignature signature, ResolveUserAggregate(call.user(), arguments));
  if (std::ranges::equal(arguments, signature.arguments)) return MakeUserAggregate(call.user(), retracts);
  return InvalidArgument("the arguments of {} lack the casts that it needs", NameOf(call));
}

}  // namespace weir
