// What a backfill does for a sink whose rows can be taken back. An operator in the sink's place collects in its state
// how the sink's contents must change, and the sink inherits that state and writes it out.
#pragma once

#include <memory>

#include "worker/operators/operator.h"

namespace weir {

// `sink` as it is, unless its spec has `corrections`.
OperatorOr WithCorrections(OperatorContext& context, std::unique_ptr<Operator> sink);

}  // namespace weir
