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

// A compiled list of expressions, for one thread. Subexpressions that they share are computed once.
// An argument of AND, OR, CASE, IF or COALESCE fails only for rows that reach it.
class Evaluator {
 public:
  // `filter` may be null. Constant arguments, such as patterns, are prepared and checked here.
  static StatusOr<std::unique_ptr<Evaluator>> Compile(const ExprPtr& filter, std::span<const ExprPtr> projections,
                                                      const EvalContext& context);
  virtual ~Evaluator() = default;

  // The projections of the rows that pass the filter, with their changes. InvalidArgument, naming
  // the value, if a row makes an expression fail: no row of the batch is then given. The result may share columns with
  // `input`, and outlives both it and the evaluator.
  virtual StatusOr<Batch> Evaluate(const Batch& input) = 0;
  // The same, handed to `emit` in order and in as many parts as keep each to a few times kBatchBytes. Parts before a
  // failing row may have been given.
  virtual Status EvaluateInParts(const Batch& input, absl::FunctionRef<Status(const Batch&)> emit) = 0;
};

// Replaces deterministic calls of literals by their values. A call that fails is left to fail when
// a row reaches it.
ExprPtr FoldConstants(const ExprPtr& expr, const EvalContext& context);

}  // namespace weir
