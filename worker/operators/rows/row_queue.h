// Changes that wait in state, in order, until they are all released.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "worker/operators/operator.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/state/keys.h"
#include "worker/state/timer_state.h"
#include "worker/state/value_state.h"

namespace weir {

// They are stored many to an entry, and only a few entries are in memory while they leave.
class RowQueue {
 public:
  // `input` is the one whose rows they are, if any.
  // With `key_columns`, a row moves with its key when the job is rescaled, and only those of a key stay in order.
  static StatusOr<RowQueue> Make(OperatorContext& context, const std::string& name, const Type& row_type,
                                 std::optional<uint32_t> input, std::span<const uint32_t> key_columns = {});

  Status Push(const Batch& batch);
  // The first rows, about a batch of them. Empty only if there are none.
  StatusOr<Batch> Pop() { return PopAtLeast(context_->batch_rows); }
  // The first rows that were pushed together into one key group, and that group. No rows only if there are none.
  StatusOr<std::pair<Batch, KeyGroup>> PopPack();
  // Where rows without key columns go.
  KeyGroup own_group() const;
  // Pops them all. It calls Maintain.
  Status Release(Output& to);

 private:
  RowQueue(OperatorContext& context, Type row_type, std::span<const uint32_t> key_columns);

  StatusOr<Batch> PopAtLeast(size_t enough_rows);

  OperatorContext* context_;
  Type row_type_;
  std::vector<uint32_t> key_columns_;
  // (key group, sequence number) -> packed (change, row).
  ValueState* packs_ = nullptr;
  // One for each pack, at its sequence number.
  TimerState* order_ = nullptr;
  Keys keys_;
  Keys pack_keys_;
  std::vector<ValueState::Handle> handles_;
};

}  // namespace weir
