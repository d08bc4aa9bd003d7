#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/data/row_writer.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/updates.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

constexpr char kLastRowsTable[] = "last-rows";

struct Choice {
  std::span<const uint32_t> keys;
  bool last = false;
  std::optional<uint32_t> time_column;
};

// Finds each key's best row in a batch, and its state: (time, row), or nothing for a first row that is out.
class Deduplicate final : public Operator {
 public:
  Deduplicate(OperatorContext& context, Choice choice, ValueState& table, TimerState* timers)
      : context_(context),
        choice_(choice),
        table_(table),
        timers_(timers),
        emitter_(context),
        keys_(context.key_group_count),
        distinct_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    WEIR_RETURN_IF_ERROR(ChooseBest(batch));
    WEIR_RETURN_IF_ERROR(table_.Find(distinct_.keys(), Access::kWrite, handles_));
    if (!choice_.last && !choice_.time_column) return EmitFirstArrivals(batch, out);
    winners_.clear();
    for (uint32_t key = 0; key < best_.size(); ++key) {
      const ValueState::Handle old = handles_[key];
      if (best_[key] != kNullRow && (!old.exists() || (!old.value().empty() && Beats(times_[best_[key]], TimeOf(old)))))
        winners_.push_back(key);
    }
    if (choice_.last && !context_.spec.final_only()) WEIR_RETURN_IF_ERROR(EmitChanges(batch, out));
    writer_.Reset(batch.columns, batch.size);
    for (const uint32_t key : winners_) {
      const uint32_t row = best_[key];
      if (timers_ != nullptr) timers_->Add(times_[row], distinct_.keys().group(key), distinct_.keys()[key]);
      char* const value = table_.Change(handles_[key], OrderedBytes::kSize + writer_.sizes()[row]);
      writer_.Write(row, CopyBytes(OrderedBytes(times_[row]), value));
    }
    return OkStatus();
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    if (timers_ == nullptr) return OkStatus();
    WEIR_RETURN_IF_ERROR(FireDueTimers(context_, *timers_, watermark, [&](const Keys& keys) {
      WEIR_RETURN_IF_ERROR(table_.Find(keys, Access::kRead, handles_));
      for (const ValueState::Handle handle : handles_) {
        if (handle.value().empty() || TimeOf(handle) > watermark) continue;
        WEIR_RETURN_IF_ERROR(emitter_.Add(out, Change::kInsert, RowOf(handle)));
        table_.Put(handle, "");
      }
      return OkStatus();
    }));
    return emitter_.Flush(out);
  }

  Status Finish(Output& out) override {
    if (!choice_.last || !context_.spec.final_only()) return OkStatus();
    WEIR_RETURN_IF_ERROR(context_.state.Scan(kLastRowsTable, [&](StoredTables::Entries entries) {
      for (const StateEntry& entry : entries)
        WEIR_RETURN_IF_ERROR(emitter_.Add(out, Change::kInsert, entry.value.bytes.substr(OrderedBytes::kSize)));
      return OkStatus();
    }));
    return emitter_.Flush(out);
  }

 private:
  static Millis TimeOf(ValueState::Handle handle) { return LoadOrdered(handle.value().data()); }
  static std::string_view RowOf(ValueState::Handle handle) { return handle.value().substr(OrderedBytes::kSize); }

  // Whether a row replaces one that arrived before it.
  bool Beats(Millis time, Millis earlier_arrival) const {
    return choice_.last ? time >= earlier_arrival : time < earlier_arrival;
  }

  Status ChooseBest(const Batch& batch) {
    times_.assign(batch.size, 0);
    if (choice_.time_column) WEIR_RETURN_IF_ERROR(EventTimes(batch.column(*choice_.time_column), times_));
    keys_.Encode(batch, choice_.keys);
    distinct_.Build(keys_);
    best_.assign(distinct_.size(), kNullRow);
    for (uint32_t row = 0; row < batch.size; ++row) {
      uint32_t& best = best_[distinct_.ids()[row]];
      if (timers_ != nullptr && times_[row] < context_.watermark) {
        context_.dropped.Late(0, batch, row);
      } else if (best == kNullRow || Beats(times_[row], times_[best])) {
        best = row;
      }
    }
    return OkStatus();
  }

  Status EmitFirstArrivals(const Batch& batch, Output& out) {
    size_t count = 0;
    for (size_t key = 0; key < best_.size(); ++key) {
      if (handles_[key].exists()) continue;
      table_.Put(handles_[key], "");
      best_[count++] = best_[key];
    }
    return out.Emit(batch.Take(Rows(best_).first(count)));
  }

  // The new rows come from the batch, and only the old ones are decoded.
  Status EmitChanges(const Batch& batch, Output& out) {
    for (size_t next = 0; next < winners_.size();) {
      old_rows_.clear();
      for (size_t bytes = 0; next < winners_.size() && bytes < kBatchBytes; ++next) {
        const ValueState::Handle old = handles_[winners_[next]];
        if (old.exists()) {
          updates_.Update(old_rows_.size(), best_[winners_[next]]);
          bytes += old_rows_.emplace_back(RowOf(old)).size();
        } else {
          updates_.Insert(best_[winners_[next]]);
        }
      }
      const Batch before = DecodeBatch(context_.output_type, old_rows_);
      // Under a TTL an equal row is sent again, or later operators would forget a key that is alive.
      if (context_.spec.state_ttl_ms() == 0) updates_.DropUnchanged(before.columns, batch.columns);
      WEIR_RETURN_IF_ERROR(updates_.Emit(before.columns, batch.columns, context_.batch_rows, out));
    }
    return OkStatus();
  }

  OperatorContext& context_;
  const Choice choice_;
  ValueState& table_;
  // Only for the first row by event time.
  TimerState* timers_;
  RowEmitter emitter_;
  Keys keys_;
  DistinctKeys distinct_;
  std::vector<Millis> times_;
  std::vector<uint32_t> best_;
  std::vector<ValueState::Handle> handles_;
  // The keys whose best rows replace what they had.
  std::vector<uint32_t> winners_;
  std::vector<std::string_view> old_rows_;
  Updates updates_;
  RowWriter writer_;
};

}  // namespace

OperatorOr MakeDeduplicate(OperatorContext& context) {
  const v1::DeduplicateSpec& spec = context.spec.deduplicate();
  const Choice choice{SpanOf(spec.keys()), spec.keep_last(),
                      spec.has_time_column() ? std::optional(spec.time_column()) : std::nullopt};
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, choice.keys));
  WEIR_RETURN_IF_ERROR(context.CheckOutput(context.input_types[0].fields()));
  if (choice.time_column) WEIR_RETURN_IF_ERROR(context.CheckTimeColumn(0, *choice.time_column));
  const StateLayout layout = {.key = {part::Keys(key_type)},
                              .value = {part::Number(), part::Row(context.input_types[0])},
                              .gives_up_rows = !choice.last,
                              .input = 0};
  WEIR_ASSIGN_OR_RETURN(ValueState* const table,
                        context.state.DeclareValues({choice.last ? kLastRowsTable : "first-rows", key_type, layout,
                                                     context.spec.state_ttl_ms()}));
  TimerState* timers = nullptr;
  if (choice.time_column && !choice.last) {
    WEIR_ASSIGN_OR_RETURN(timers, context.state.DeclareTimers("row-times", key_type));
  }
  return std::make_unique<Deduplicate>(context, choice, *table, timers);
}

}  // namespace weir
