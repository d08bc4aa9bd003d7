// Aggregates over frames that may span many blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "worker/operators/over/distinct_frames.h"
#include "worker/operators/over/sorted_blocks.h"

namespace weir {

// The rows of SortedBlocks from `first` up to `end`.
struct RowFrame {
  friend bool operator==(RowFrame, RowFrame) = default;

  int64_t first = 0;
  int64_t end = 0;
};

// Frames that all begin in one block, and all end in one. From frame to frame and step to step, neither end goes back.
struct FrameStep {
  const RowBlock& low;
  const RowBlock& high;
  std::span<const RowFrame> frames;
  // For each frame, the stretch of its row.
  Rows stretches;
};

// Computes one call, step by step. It reads each block a bounded number of times, and holds none, unless its method is
// kGather. Its calls call Maintain.
class BlockAggregate {
 public:
  // All must outlive the aggregate.
  struct Sources {
    OperatorContext& context;
    SortedBlocks& blocks;
    DistinctFrames& distinct;
    // One of this subtask's.
    KeyGroup group;
    // Whether each frame begins with its partition.
    bool is_running;
    // For such frames: the state columns of all aggregates before each stretch.
    const GroupColumns& carried;
  };

  static std::unique_ptr<BlockAggregate> Make(const BoundCall& call, const Sources& sources);
  virtual ~BlockAggregate() = default;

  // The result for each frame.
  virtual StatusOr<ColumnPtr> Compute(const FrameStep& step) = 0;
  // Comes after the last step, and leaves nothing in state.
  virtual Status Finish() { return OkStatus(); }

  // For a plain fold over running frames, its state for each frame of the last step. Otherwise no columns.
  virtual FoldColumns folds() const { return {}; }
};

}  // namespace weir
