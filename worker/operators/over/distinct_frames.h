// DISTINCT over frames that move forward.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/operators/over/frames.h"
#include "worker/state/keys.h"
#include "worker/state/value_state.h"

namespace weir {

// Counts in state how often each value is in the current frame of each *owner*, such as a partition. So moving a frame
// costs only the rows that enter and leave it, however many stay.
class DistinctFrames {
 public:
  // Some moves of some owners' frames, over one batch. Rows of a frame that stay throughout need not be in the batch.
  struct Moves {
    // Each with the key group of its rows.
    const Keys& owners;
    // For each owner: the rows that are in its frame before the moves, and the fold's state for that frame.
    std::span<const Range> held;
    std::span<const ColumnPtr> state;
    // The frames of one owner come together, and neither of their ends goes back.
    std::span<const Range> frames;
    Rows owner_of_frame;
  };

  // For those of `calls` whose method is kSlide. Without any, it has no table.
  static StatusOr<DistinctFrames> Make(OperatorContext& context, const Type& key_type, const AggregateCalls& calls);

  // The state of the fold for each frame.
  StatusOr<FoldColumns> Move(const BoundCall& call, const Batch& rows, const Moves& moves);

 private:
  explicit DistinctFrames(uint32_t group_count) : keys_(group_count), distinct_(group_count) {}

  void ListEvents(const BoundCall& call, const Batch& rows, const Moves& moves);
  // Brings the counts up to date, and lists the events that bring a value in or take its last copy out.
  Status CountEvents(std::vector<uint32_t>& decisive);

  // (owner, call, value) -> how many rows have it.
  ValueState* counts_ = nullptr;

  // These have an entry for each event: a row that enters or leaves.
  std::vector<uint32_t> event_rows_;
  std::vector<uint32_t> event_frames_;
  std::vector<Change> changes_;
  Keys keys_;

  DistinctKeys distinct_;
  ByteRows values_;
  std::vector<ValueState::Handle> handles_;
  std::vector<int64_t> copies_;
};

}  // namespace weir
