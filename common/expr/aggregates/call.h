// An aggregate call of a job graph, whose function is a built-in one or a user's.
#pragma once

#include <span>
#include <string>

#include "common/expr/aggregates/function.h"
#include "weir/v1/operators.pb.h"

namespace weir {

// As a query calls it.
inline const std::string& NameOf(const v1::AggregateCall& call) {
  return call.has_user() ? call.user().name() : call.function();
}

// As MakeAggregateFunction. A user's function also needs this process to have loaded its library.
StatusOr<AggregateFunction> MakeFunctionOf(const v1::AggregateCall& call, std::span<const Type> arguments,
                                           bool retracts, FoldArithmetic arithmetic = {});

}  // namespace weir
