// The aggregate functions of users' libraries. InvalidArgument unless this process has loaded the library.
#pragma once

#include "common/expr/aggregate.h"
#include "common/expr/aggregates/function.h"
#include "weir/v1/data.pb.h"

namespace weir {

// As ResolveAggregate. The signature has no name, so that none takes it for a built-in function that it hides.
StatusOr<AggregateSignature> ResolveUserAggregate(const v1::UserFunction& user, std::span<const Type> arguments);
// One that cannot take rows back, but must, is run anew over the values that its group holds.
StatusOr<AggregateFunction> MakeUserAggregate(const v1::UserFunction& user, bool retracts);

}  // namespace weir
