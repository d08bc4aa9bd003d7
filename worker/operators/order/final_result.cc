#include <memory>
#include <numeric>
#include <vector>

#include "worker/operators/registry.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

class FinalResult final : public Operator {
 public:
  FinalResult(OperatorContext& context, ValueState& counts, TimerState& listing)
      : context_(context),
        counts_(counts),
        listing_(listing),
        emitter_(context),
        columns_(context.output_type.fields().size()),
        keys_(context.key_group_count),
        row_keys_(context.key_group_count) {
    std::iota(columns_.begin(), columns_.end(), 0);
  }

  Status Process(int /*input*/, const Batch& batch, Output& /*out*/) override {
    keys_.Encode(batch, columns_);
    EncodeRows(batch.columns, batch.size, rows_);
    row_keys_.Clear();
    for (size_t row = 0; row < batch.size; ++row) row_keys_.Add(keys_.group(row), rows_[row]);
    WEIR_RETURN_IF_ERROR(counts_.Find(row_keys_, Access::kWrite, handles_));
    for (size_t row = 0; row < batch.size; ++row) {
      const ValueState::Handle handle = handles_[row];
      const int64_t count = CountOf(handle) + (IsRetraction(batch.change(row)) ? -1 : 1);
      if (count > 0) {
        if (!handle.exists()) listing_.Add(kListedAt, row_keys_.group(row), row_keys_[row]);
        counts_.Put(handle, OrderedBytes(count));
      } else if (handle.exists()) {
        listing_.Remove(kListedAt, row_keys_.group(row), row_keys_[row]);
        counts_.Erase(handle);
      }
    }
    return OkStatus();
  }

  Status Finish(Output& out) override {
    WEIR_RETURN_IF_ERROR(FireDueTimers(context_, listing_, kListedAt, [&](const Keys& rows) {
      WEIR_RETURN_IF_ERROR(counts_.Find(rows, Access::kRead, handles_));
      for (size_t i = 0; i < rows.size(); ++i) {
        for (int64_t copy = 0; copy < CountOf(handles_[i]); ++copy)
          WEIR_RETURN_IF_ERROR(emitter_.Add(out, Change::kInsert, rows[i]));
      }
      return OkStatus();
    }));
    return emitter_.Flush(out);
  }

 private:
  static constexpr Millis kListedAt = 0;

  static int64_t CountOf(ValueState::Handle handle) { return handle.exists() ? LoadOrdered(handle.value().data()) : 0; }

  OperatorContext& context_;
  // row -> how many there are.
  ValueState& counts_;
  // A timer for each row, as only timers can be listed.
  TimerState& listing_;
  RowEmitter emitter_;
  std::vector<uint32_t> columns_;
  Keys keys_;
  Keys row_keys_;
  ByteRows rows_;
  std::vector<ValueState::Handle> handles_;
};

}  // namespace

OperatorOr MakeFinalResult(OperatorContext& context) {
  WEIR_RETURN_IF_ERROR(context.CheckOutput(context.input_types[0].fields()));
  const StateLayout layout = {.key = {part::Columns(context.output_type)}, .value = {part::Ordered("copies")}};
  WEIR_ASSIGN_OR_RETURN(ValueState* const counts, context.state.DeclareValues({"counts", context.output_type, layout}));
  WEIR_ASSIGN_OR_RETURN(TimerState* const listing,
                        context.state.DeclareTimers("rows", context.output_type, StateLayout()));
  return std::make_unique<FinalResult>(context, *counts, *listing);
}

}  // namespace weir
