#pragma once

#include "weir/v1/worker.pb.h"

namespace weir {

// `more` is about other records of the same table. Leaves in `metrics` the fields that neither has seen.
void NarrowAbsentFields(const v1::OperatorMetrics::AbsentFields& more, v1::OperatorMetrics& metrics);

}  // namespace weir
