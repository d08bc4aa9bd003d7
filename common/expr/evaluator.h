// Computes expressions a batch at a time.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <span>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/time_zone.h"
#include "common/data/batch.h"
#include "common/expr/expr.h"

namespace weir {

struct EvalContext {
  TimeZone zone;
  // What CURRENT_WATERMARK reads, if set. It must outlive the evaluator.
  const Millis* watermark = nullptr;
  // Flink's rule for a result that does not fit its type: integers wrap, and decimals become NULL. Otherwise it fails.
  bool wraps = false;
};

// A row of an evaluator's input that has made an expression fail.
struct RowFailure {
  uint32_t row = 0;
  // The call that has failed, over the columns of the input. It lasts as long as the evaluator.
  const Expr* call = nullptr;
  // InvalidArgument, naming the value.
  Status error;
};

// A compiled list of expressions, for one thread. Subexpressions that they share are computed once.
// An argument of AND, OR, CASE, IF or COALESCE fails only for rows that reach it.
class Evaluator {
 public:
  // `filter` may be null. Constant arguments, such as patterns, are prepared and checked here.
  static StatusOr<std::unique_ptr<Evaluator>> Compile(const ExprPtr& filter, std::span<const ExprPtr> projections,
                                                      const EvalContext& context);
  virtual ~Evaluator() = default;

  // Hears of each failing row, in order. If it gives OK, the row is left out, as if the filter had dropped it. The rows
  // around it are computed again to find it.
  using OnFailure = absl::FunctionRef<Status(const RowFailure&)>;

  // The projections of the rows that pass the filter, with their changes. The result may share columns with `input`,
  // and outlives both it and the evaluator.
  virtual StatusOr<Batch> Evaluate(const Batch& input, OnFailure on_failure) = 0;
  // The first failing row is an error.
  StatusOr<Batch> Evaluate(const Batch& input) {
    return Evaluate(input, [](const RowFailure& failure) { return failure.error; });
  }
  // The same, handed to `emit` in order and in as many parts as keep each to a few times kBatchBytes. Parts before a
  // failing row may have been given.
  virtual Status EvaluateInParts(const Batch& input, absl::FunctionRef<Status(const Batch&)> emit,
                                 OnFailure on_failure) = 0;
  Status EvaluateInParts(const Batch& input, absl::FunctionRef<Status(const Batch&)> emit) {
    return EvaluateInParts(input, emit, [](const RowFailure& failure) { return failure.error; });
  }
};

// Replaces deterministic calls of literals by their values. A call that fails is left to fail when
// a row reaches it.
ExprPtr FoldConstants(const ExprPtr& expr, const EvalContext& context);

}  // namespace weir
