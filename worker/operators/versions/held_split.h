// Makes a split count whole or not at all, if it cannot be opened again in its middle. Its source has no Versioning,
// and marks its first read as the beginning of a version and its last as the end. Its position stays at its start.
#pragma once

#include "worker/operators/operator.h"
#include "worker/operators/rows/row_queue.h"
#include "worker/state/value_state.h"

namespace weir {

// Keeps the rows of one split in state, and gives them out once it has ended. They then no longer belong to the split,
// and after a restore come from whichever subtask has their key group. Those of a split that had not ended are dropped.
// REQUIRES: the source is bounded, so that its splits are read one after another.
class HeldSplit {
 public:
  static bool IsStored(OperatorContext& context);
  static StatusOr<HeldSplit> Make(OperatorContext& context, const Type& row_type);

  [[nodiscard]] bool takes_in() const { return phase_ == Phase::kTakingIn; }
  [[nodiscard]] bool gives_out() const { return phase_ == Phase::kGivingOut; }

  // REQUIRES: it does not give out.
  Status TakeIn(const Batch& rows, bool ends);
  // May be empty. REQUIRES: it gives out.
  StatusOr<Batch> GiveOut();

 private:
  enum class Phase : uint8_t { kEmpty, kTakingIn, kGivingOut };

  HeldSplit(OperatorContext& context, RowQueue rows, ValueState& whole, Phase phase)
      : context_(&context), rows_(std::move(rows)), whole_(&whole), phase_(phase) {}

  StatusOr<ValueState::Handle> MarkOf(KeyGroup group, Access access);

  OperatorContext* context_;
  RowQueue rows_;
  // Has an entry for each key group whose rows are those of a split that has ended.
  ValueState* whole_;
  Phase phase_;
  std::vector<ValueState::Handle> found_;
};

}  // namespace weir
