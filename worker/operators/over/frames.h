// Aggregates over ranges of rows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/operators/aggregate/calls.h"

namespace weir {

// The call's result for each frame of `rows`. It is quickest if frames move forward only.
StatusOr<ColumnPtr> AggregateFrames(const BoundCall& call, const Batch& rows, std::span<const Range> frames);

// What a fold had summed up before the rows of a batch.
struct CarriedFolds {
  // The fold's state columns.
  std::span<const ColumnPtr> state;
  // For each frame, the row of `state` that it starts from.
  Rows rows;
  int64_t first_sequence = 0;
};

// The state of a plain fold for each frame, at the first rows of the result.
std::vector<MutableColumnPtr> FoldFrames(const BoundCall& call, const Batch& rows, std::span<const Range> frames,
                                         const CarriedFolds& carried = {});

}  // namespace weir
