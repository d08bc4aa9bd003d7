// The registry of aggregate functions.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/type.h"

namespace weir {

struct AggregateSignature {
  // The function's main name: STDDEV gives STDDEV_SAMP.
  std::string function;
  // What the caller must cast the arguments to.
  std::vector<Type> arguments;
  Type result;
};

bool IsAggregateFunction(std::string_view name);
std::vector<std::string> AggregateFunctionNames();

struct AggregateHelp {
  // Such as "SUM(number)".
  std::string usage;
  std::string_view help;
};
// One for each function, for the reference.
std::vector<AggregateHelp> AggregateFunctionHelp();

// COUNT(*) has no arguments. JSON_OBJECTAGG(key, value) and JSON_ARRAYAGG(value) take values that are
// already JSON text, and skip NULLs unless their name is followed by " NULL ON NULL". ARRAY_AGG keeps
// NULLs unless followed by " IGNORE NULLS".
// InvalidArgument, naming the function and what it takes, for wrong arguments.
StatusOr<AggregateSignature> ResolveAggregate(std::string_view name, std::span<const Type> arguments);

// If the function can be computed in parts that merge in any order, the columns that hold such a part.
// That takes rows that are only inserted, and no DISTINCT. `arguments` are those of its signature.
std::optional<std::vector<Type>> PartialAggregateTypes(std::string_view name, std::span<const Type> arguments);

}  // namespace weir
