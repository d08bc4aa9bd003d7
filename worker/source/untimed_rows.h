#pragma once

#include "worker/operators/operator.h"

namespace weir {

// A source's rows, but for those whose event time is NULL or for which `watermark` fails. Those are set aside, or are
// an error.
StatusOr<Batch> WithoutUntimedRows(OperatorContext& context, Evaluator& watermark, const Batch& rows);

}  // namespace weir
