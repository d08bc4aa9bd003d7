// Aggregates over ranges of the rows of one batch.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/operators/aggregate/calls.h"

namespace weir {

// How a call's result for a frame can be had from that of another.
enum class FrameMethod : uint8_t {
  // The parts of a frame are summed up apart, and merged.
  kMerge,
  // A DISTINCT fold: values are added as they enter the frame, and retracted as they leave. See DistinctFrames.
  kSlide,
  // It cannot, and needs all the frame's rows.
  kGather,
};
FrameMethod MethodOf(const BoundCall& call);

// The state columns of one fold.
using FoldColumns = std::vector<MutableColumnPtr>;

inline uint32_t EndOf(Range range) { return range.offset + range.size; }
inline Range RangeBetween(uint32_t first, uint32_t end) { return {first, end - first}; }

FoldColumns EmptyFolds(const BoundCall& call, size_t count);
// Merges each of the first `count` rows of `from` into that row of `into`.
void MergeEach(const BoundCall& call, Fold::State into, Fold::State from, size_t count);
// The result of each of the first `count` rows.
StatusOr<ColumnPtr> ResultsOf(const BoundCall& call, const FoldColumns& state, size_t count);

// What a fold had summed up before the rows of a batch.
struct CarriedFolds {
  // The fold's state columns.
  std::span<const ColumnPtr> state;
  // For each frame, the row of `state` that it starts from. If empty, all start from nothing.
  Rows rows;
  // Where the batch's first row comes in the order that FIRST_VALUE and LAST_VALUE go by.
  int64_t first_sequence = 0;
};

// The state of a plain fold for each frame, at the first rows of the result. A frame that extends the one before costs
// only its new rows, and any other the logarithm of its size.
FoldColumns FoldFrames(const BoundCall& call, const Batch& rows, std::span<const Range> frames,
                       const CarriedFolds& carried = {});

// The result of any call for each frame, from the frame's rows. Reads only the columns that the call names.
StatusOr<ColumnPtr> GatherFrames(const BoundCall& call, const Batch& rows, std::span<const Range> frames);

// Merges within one state, which the fold runs in order.
struct Merges {
  void Add(uint32_t source, uint32_t target) {
    from.push_back(source);
    to.push_back(target);
  }
  void Run(const Fold& fold, Fold::State state) const {
    fold.Merge(state, std::vector<ColumnPtr>(state.begin(), state.end()), from, to);
  }

  std::vector<uint32_t> from;
  std::vector<uint32_t> to;
};

}  // namespace weir
