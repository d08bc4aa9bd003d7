#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "worker/operators/operator.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {

struct EventTimeOrder {
  std::span<const uint32_t> keys;
  uint32_t time_column = 0;
  SortKeyEncoder tie_breakers;
  // Rows at least this far behind the watermark are late, and are dropped and counted.
  Millis tolerance = 0;
};

// An operator that holds its input until the watermark passes, and then gives it to `inner`, each
// key's rows in order. `inner` hears of a watermark after the rows that it released. It does so too when the
// turn has paused before all were released, and must then act only on the rows that it has: see Turn::paused.
OperatorOr InEventTimeOrder(OperatorContext& context, EventTimeOrder order, std::unique_ptr<Operator> inner);

}  // namespace weir
