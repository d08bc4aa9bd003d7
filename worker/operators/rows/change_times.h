#pragma once

#include <vector>

#include "worker/operators/operator.h"

namespace weir {

// As EventTimes, but a delete may have only its key. It then gets kMaxTime.
inline Status ChangeTimes(const Batch& batch, uint32_t time_column, std::vector<Millis>& times) {
  const Column& column = batch.column(time_column);
  if (batch.changes.empty() || column.nulls() == nullptr) return EventTimes(column, times);
  times.resize(batch.size);
  for (size_t row = 0; row < batch.size; ++row) {
    if (column.IsNull(row) && batch.change(row) != Change::kDelete) return EventTimes(column, times);
    times[row] = column.IsNull(row) ? kMaxTime : MillisAt(column, row);
  }
  return OkStatus();
}

}  // namespace weir
