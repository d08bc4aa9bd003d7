// The implementations behind the registry.
#pragma once

#include <memory>

#include "common/expr/aggregates/function.h"

namespace weir {

// These allow retractions.
std::unique_ptr<Fold> MakeCountFold();
enum class SumKind : uint8_t { kSum, kSumOrZero, kAverage };
std::unique_ptr<Fold> MakeSumFold(SumKind kind, const Type& argument, const Type& result);
struct Spread {
  bool sample = false;
  // The standard deviation rather than the variance.
  bool root = false;
};
std::unique_ptr<Fold> MakeSpreadFold(Spread spread, const Type& argument, const Type& result);
// AND if `all`, otherwise OR.
std::unique_ptr<Fold> MakeLogicFold(bool all);

// Keeps one of the values: the first or the last in that order. Allows no retractions.
std::unique_ptr<Fold> MakePickFold(Summary::Order order, Summary::Reads end, const Type& type);

std::unique_ptr<Summary> MakePickSummary(Summary::Order order, Summary::Reads end);
std::unique_ptr<Summary> MakeSingleValueSummary();
std::unique_ptr<Summary> MakeListSummary();
std::unique_ptr<Summary> MakeArraySummary(const Type& result);
std::unique_ptr<Summary> MakeMultisetSummary(const Type& result);
std::unique_ptr<Summary> MakeJsonArraySummary();
std::unique_ptr<Summary> MakeJsonObjectSummary(bool keep_nulls);
std::unique_ptr<Summary> MakePercentileSummary(const Type& result);

}  // namespace weir
