#include "worker/operators/corrections.h"

#include <numeric>

#include "common/checkpoint/stored_types.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/state/timer_state.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

// The rows that a sink is owed: by key, a row and how many copies of it to add, or if that is negative, to remove.
class OwedRows {
 public:
  static StatusOr<OwedRows> Make(OperatorContext& context, const v1::CorrectionsSpec& spec) {
    const Type& row = context.output_type;
    std::vector<uint32_t> columns(spec.keys().begin(), spec.keys().end());
    if (columns.empty()) {
      columns.resize(row.fields().size());
      std::iota(columns.begin(), columns.end(), 0);
    }
    WEIR_ASSIGN_OR_RETURN(const Type key, context.ColumnsType(0, columns));
    const StateLayout layout = {.key = {part::Keys(key)}, .value = {part::Ordered("copies"), part::Columns(row)}};
    WEIR_ASSIGN_OR_RETURN(ValueState* const rows, context.state.DeclareValues({"corrections", key, layout}));
    WEIR_ASSIGN_OR_RETURN(TimerState* const listing, context.state.DeclareTimers("corrections-due", key));
    return OwedRows(context, *rows, *listing, std::move(columns), !spec.keys().empty());
  }

  [[nodiscard]] bool empty() const { return listing_.earliest() == kMaxTime; }
  [[nodiscard]] bool are_upserts() const { return are_upserts_; }

  // The sink is to get these changes.
  Status Add(const Batch& batch) {
    WEIR_RETURN_IF_ERROR(Find(batch));
    for (size_t row = 0; row < batch.size; ++row)
      Set(row, (are_upserts_ ? 0 : CopiesOf(handles_[row])) + SignOf(batch, row));
    return OkStatus();
  }

  // The sink has had these, in an order that says nothing about those that are added.
  Status Subtract(const Batch& batch) {
    WEIR_RETURN_IF_ERROR(Find(batch));
    for (size_t row = 0; row < batch.size; ++row) {
      if (!are_upserts_) {
        Set(row, CopiesOf(handles_[row]) - SignOf(batch, row));
      } else if (!handles_[row].exists()) {
        Set(row, -1);
      }
    }
    return OkStatus();
  }

  // The sink gets later upserts of these keys.
  Status Supersede(const Batch& batch) {
    WEIR_RETURN_IF_ERROR(Find(batch));
    for (size_t row = 0; row < batch.size; ++row) Set(row, 0);
    return OkStatus();
  }

  // Takes some out.
  Status GiveOut(Output& out) {
    constexpr size_t kKeysPerStep = 1024;
    WEIR_RETURN_IF_ERROR(listing_.TakeDue(kAdditions, kKeysPerStep, keys_, times_));
    WEIR_RETURN_IF_ERROR(rows_.Find(keys_, Access::kWrite, handles_));
    for (const ValueState::Handle handle : handles_) {
      const int64_t copies = CopiesOf(handle);
      for (int64_t copy = 0; copy < std::abs(copies); ++copy) {
        WEIR_RETURN_IF_ERROR(emitter_.Add(out, copies < 0 ? Change::kDelete : Change::kInsert,
                                          handle.value().substr(OrderedBytes::kSize)));
      }
      if (copies != 0) rows_.Erase(handle);
    }
    return emitter_.Flush(out);
  }

 private:
  // The times of the listing. A reader that folds a log by key would lose a new row to the removal of the old one, and
  // a unique index would refuse it, so removals come first.
  static constexpr Millis kRemovals = 0;
  static constexpr Millis kAdditions = 1;

  OwedRows(const OperatorContext& context, ValueState& rows, TimerState& listing, std::vector<uint32_t> columns,
           bool are_upserts)
      : rows_(rows),
        listing_(listing),
        columns_(std::move(columns)),
        are_upserts_(are_upserts),
        emitter_(context),
        keys_(context.key_group_count) {}

  static int64_t SignOf(const Batch& batch, size_t row) { return IsRetraction(batch.change(row)) ? -1 : 1; }
  static int64_t CopiesOf(ValueState::Handle handle) {
    return handle.exists() ? LoadOrdered(handle.value().data()) : 0;
  }
  static Millis TurnOf(int64_t copies) { return copies < 0 ? kRemovals : kAdditions; }

  Status Find(const Batch& batch) {
    keys_.Encode(batch, columns_);
    EncodeRows(batch.columns, batch.size, encoded_);
    return rows_.Find(keys_, Access::kWrite, handles_);
  }

  // For a row of the batch that was last found.
  void Set(size_t row, int64_t copies) {
    const int64_t before = CopiesOf(handles_[row]);
    const bool keeps_turn = before != 0 && copies != 0 && TurnOf(before) == TurnOf(copies);
    if (before != 0 && !keeps_turn) listing_.Remove(TurnOf(before), keys_.group(row), keys_[row]);
    if (copies != 0 && !keeps_turn) listing_.Add(TurnOf(copies), keys_.group(row), keys_[row]);
    if (copies != 0) {
      rows_.Put(handles_[row], concatenate_(OrderedBytes(copies), encoded_[row]));
    } else if (before != 0) {
      rows_.Erase(handles_[row]);
    }
  }

  ValueState& rows_;
  // A timer for each key, as only timers can be listed.
  TimerState& listing_;
  std::vector<uint32_t> columns_;
  bool are_upserts_;
  RowEmitter emitter_;
  Keys keys_;
  ByteRows encoded_;
  Concatenator concatenate_;
  std::vector<Millis> times_;
  std::vector<ValueState::Handle> handles_;
};

class Collector final : public Operator {
 public:
  explicit Collector(OwedRows owed) : owed_(std::move(owed)) {}

  Status Process(int input, const Batch& batch, Output& /*out*/) override {
    return input == 0 ? owed_.Add(batch) : owed_.Subtract(batch);
  }

 private:
  OwedRows owed_;
};

// A job on trial may yet go back to the version before the backfill, so it writes nothing until a checkpoint of its
// attempt is complete. It then writes what it owes between the batches of its input.
class CorrectedSink final : public Operator {
 public:
  CorrectedSink(OperatorContext& context, std::unique_ptr<Operator> sink, OwedRows owed)
      : context_(context), sink_(std::move(sink)), owed_(std::move(owed)) {}

  Status Process(int input, const Batch& batch, Output& out) override {
    if (!owed_.empty()) {
      if (!may_write_ || !owed_.are_upserts()) return owed_.Add(batch);
      WEIR_RETURN_IF_ERROR(owed_.Supersede(batch));
    }
    return sink_->Process(input, batch, out);
  }

  Millis NextWakeUp() const override { return pays() ? 0 : sink_->NextWakeUp(); }

  Status WakeUp(Millis now, Output& out) override {
    // It does not pause, which would keep the barriers out that stand behind rows.
    constexpr int64_t kPayingUs = 20'000;
    for (const int64_t until = SteadyMicros() + kPayingUs; pays() && SteadyMicros() < until;)
      WEIR_RETURN_IF_ERROR(Pay(out));
    return sink_->NextWakeUp() <= now ? sink_->WakeUp(now, out) : OkStatus();
  }

  Status Finish(Output& out) override {
    while (!owed_.empty()) {
      WEIR_RETURN_IF_ERROR(Pay(out));
      if (context_.turn.ShouldPause()) return OkStatus();
    }
    return sink_->Finish(out);
  }

  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool last) override {
    first_checkpoint_ = std::min(first_checkpoint_, checkpoint);
    return sink_->Prepare(checkpoint, last);
  }

  Status Commit(uint64_t checkpoint) override {
    may_write_ |= checkpoint >= first_checkpoint_;
    return sink_->Commit(checkpoint);
  }

  bool owes_rows() const override { return !owed_.empty(); }
  Status AdvanceTo(Millis watermark, Output& out) override { return sink_->AdvanceTo(watermark, out); }
  Status Flush(Output& out) override { return sink_->Flush(out); }

 private:
  [[nodiscard]] bool pays() const { return may_write_ && !owed_.empty(); }

  Status Pay(Output& out) {
    OutputTo write([&](const Batch& rows) { return sink_->Process(0, rows, out); });
    WEIR_RETURN_IF_ERROR(owed_.GiveOut(write));
    return context_.state.Maintain();
  }

  OperatorContext& context_;
  std::unique_ptr<Operator> sink_;
  OwedRows owed_;
  uint64_t first_checkpoint_ = UINT64_MAX;
  bool may_write_ = !context_.untried;
};

}  // namespace

OperatorOr MakeCorrections(OperatorContext& context) {
  WEIR_RETURN_IF_ERROR(context.CheckOutput(context.input_types[0].fields()));
  for (const Type& input : context.input_types) {
    if (!KeepsEncoding(input, context.output_type))
      return InvalidArgument("malformed job graph: an earlier version's rows do not fit the sink");
  }
  WEIR_ASSIGN_OR_RETURN(OwedRows owed, OwedRows::Make(context, context.spec.corrections()));
  return std::make_unique<Collector>(std::move(owed));
}

OperatorOr WithCorrections(OperatorContext& context, std::unique_ptr<Operator> sink) {
  if (!context.spec.sink().has_corrections()) return sink;
  WEIR_ASSIGN_OR_RETURN(OwedRows owed, OwedRows::Make(context, context.spec.sink().corrections()));
  return std::make_unique<CorrectedSink>(context, std::move(sink), std::move(owed));
}

}  // namespace weir
