// What a script may not exceed. The limits keep planning quick and its recursion within the stack.
#pragma once

#include <cstddef>

namespace weir::sql {

inline constexpr size_t kMaxScriptBytes = size_t{16} << 20;
inline constexpr size_t kMaxTokens = 2'000'000;
// Of parentheses, subqueries and views.
inline constexpr int kMaxNesting = 128;
inline constexpr int kMaxExpressionDepth = 400;
// Of joins and expressions together, counted through subqueries and views.
inline constexpr int kMaxBindDepth = 1000;
// With shared parts counted at each use.
inline constexpr size_t kMaxExpressionNodes = 100'000;
inline constexpr int kMaxPlanDepth = 1000;
// Of a table or a query.
inline constexpr size_t kMaxColumns = 4096;
// Of all the steps of one statement together.
inline constexpr size_t kMaxPlanColumns = 500'000;
inline constexpr size_t kMaxGroupingSets = 4096;
inline constexpr size_t kMaxOperators = 2000;
// Of the SQL that a job carries. What is beyond is left out, and no error.
inline constexpr size_t kMaxJobTextBytes = size_t{64} << 10;

}  // namespace weir::sql
