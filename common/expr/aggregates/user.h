// The aggregate functions of users' libraries. Their names are keys: see common/plugin/user_function.h.
#pragma once

#include "common/expr/aggregate.h"
#include "common/expr/aggregates/function.h"

namespace weir {

StatusOr<AggregateSignature> ResolveUserAggregate(std::string_view key, std::span<const Type> arguments);
// One that cannot take rows back, but must, is run anew over the values that its group holds.
StatusOr<AggregateFunction> MakeUserAggregate(std::string_view key, bool retracts);

}  // namespace weir
