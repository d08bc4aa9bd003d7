#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "worker/operators/changes/marked_log.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/change_times.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

constexpr const char* kLastRows = "last-rows";

// Emits at most one change for each key and batch, unless it keeps versions.
class Normalize final : public Operator {
 public:
  Normalize(OperatorContext& context, ValueState& table, std::optional<MarkedLog> log)
      : context_(context),
        spec_(context.spec.normalize()),
        table_(table),
        log_(std::move(log)),
        emitter_(context),
        keys_(context.key_group_count),
        distinct_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    if (!log_) return Apply(batch, out);
    return log_->Follow(
        batch, [&](const Batch& rows) { return Apply(rows, out); },
        [&](const Batch& truncation) { return Truncate(truncation, out); });
  }

 private:
  static std::string_view RowOf(std::string_view value) {
    return value.empty() ? "" : value.substr(OrderedBytes::kSize);
  }

  Status Apply(Batch batch, Output& out) {
    keys_.Encode(batch, SpanOf(spec_.keys()));
    distinct_.Build(keys_);
    WEIR_RETURN_IF_ERROR(table_.Find(distinct_.keys(), Access::kWrite, handles_));
    if (log_ && MarkedLog::HasGaps(batch)) {
      const auto stored = [&](size_t row) { return RowOf(handles_[distinct_.ids()[row]].value()); };
      WEIR_ASSIGN_OR_RETURN(const bool is_whole, log_->FillGaps(batch, stored));
      if (!is_whole) return batch.size == 0 ? OkStatus() : Apply(std::move(batch), out);
    }
    const std::span<const ColumnPtr> columns = batch.columns;
    const size_t marks = log_ ? MarkedLog::kMarks : 0;
    EncodeRows(columns.first(columns.size() - marks), batch.size, rows_);
    EncodeRows(columns.last(marks), batch.size, marks_);
    times_.assign(batch.size, 0);
    if (spec_.has_version_time()) WEIR_RETURN_IF_ERROR(ChangeTimes(batch, spec_.version_time(), times_));

    last_rows_.resize(distinct_.size());
    for (uint32_t row = 0; row < batch.size; ++row) last_rows_[distinct_.ids()[row]] = row;
    for (uint32_t row = 0; row < batch.size; ++row) {
      const uint32_t key = distinct_.ids()[row];
      const Change change = batch.change(row);
      if (row != last_rows_[key] && (!spec_.has_version_time() || change == Change::kUpdateBefore)) continue;
      WEIR_RETURN_IF_ERROR(IsRetraction(change) ? Delete(handles_[key], row, out) : Upsert(handles_[key], row, out));
    }
    return emitter_.Flush(out);
  }

  Status Upsert(ValueState::Handle handle, uint32_t row, Output& out) {
    const std::string_view old = RowOf(handle.value());
    if (!old.starts_with(rows_[row]) || spec_.repeats() || context_.spec.state_ttl_ms() != 0) {
      if (handle.exists()) WEIR_RETURN_IF_ERROR(emitter_.Add(out, Change::kUpdateBefore, old));
      WEIR_RETURN_IF_ERROR(
          emitter_.Add(out, handle.exists() ? Change::kUpdateAfter : Change::kInsert, rows_[row], marks_[row]));
    } else if (old.substr(rows_[row].size()) == marks_[row]) {
      return OkStatus();
    }
    table_.Put(handle, value_(OrderedBytes(times_[row]), rows_[row], marks_[row]));
    return OkStatus();
  }

  Status Delete(ValueState::Handle handle, uint32_t row, Output& out) {
    if (!handle.exists()) return OkStatus();
    const bool has_own_time = times_[row] != kMaxTime && times_[row] > LoadOrdered(handle.value().data());
    WEIR_RETURN_IF_ERROR(has_own_time ? emitter_.Add(out, Change::kDelete, rows_[row], marks_[row])
                                      : emitter_.Add(out, Change::kDelete, RowOf(handle.value())));
    table_.Erase(handle);
    return OkStatus();
  }

  Status Truncate(const Batch& truncation, Output& out) {
    return context_.state.Scan(kLastRows, [&](StoredTables::Entries entries) {
      for (size_t first = 0; first < entries.size(); first += context_.batch_rows) {
        const size_t count = std::min(context_.batch_rows, entries.size() - first);
        WEIR_RETURN_IF_ERROR(TruncateAmong(entries.subspan(first, count), truncation, out));
      }
      return context_.state.Maintain();
    });
  }

  Status TruncateAmong(StoredTables::Entries entries, const Batch& truncation, Output& out) {
    std::vector<std::string_view> rows;
    for (const StateEntry& entry : entries) rows.push_back(RowOf(entry.value.bytes));
    const Batch stored = DecodeBatch(context_.output_type, rows);
    const std::vector<uint32_t> gone = log_->Truncated(stored);
    keys_.Clear();
    for (const uint32_t row : gone) keys_.Add(entries[row].group, entries[row].key);
    WEIR_RETURN_IF_ERROR(table_.Find(keys_, Access::kRead, handles_));
    for (const ValueState::Handle handle : handles_) table_.Erase(handle);

    Batch deletes = stored.Take(gone);
    deletes.changes.assign(deletes.size, Change::kDelete);
    if (spec_.has_version_time() && !truncation.column(spec_.version_time()).IsNull(0)) {
      deletes.columns[spec_.version_time()] =
          truncation.column(spec_.version_time()).Take(std::vector<uint32_t>(deletes.size, 0));
    }
    return out.Emit(deletes);
  }

  OperatorContext& context_;
  const v1::NormalizeSpec& spec_;
  // key -> (the time of the version or 0, row).
  ValueState& table_;
  std::optional<MarkedLog> log_;
  RowEmitter emitter_;
  Keys keys_;
  DistinctKeys distinct_;
  std::vector<ValueState::Handle> handles_;
  std::vector<uint32_t> last_rows_;
  std::vector<Millis> times_;
  // The two parts of each row.
  ByteRows rows_;
  ByteRows marks_;
  Concatenator value_;
};

}  // namespace

OperatorOr MakeNormalize(OperatorContext& context) {
  const v1::NormalizeSpec& spec = context.spec.normalize();
  const Type& row_type = context.input_types[0];
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  WEIR_RETURN_IF_ERROR(context.CheckOutput(row_type.fields()));
  if (spec.has_version_time()) WEIR_RETURN_IF_ERROR(context.CheckTimeColumn(0, spec.version_time()));
  const StateLayout layout = {
      .key = {part::Keys(key_type)}, .value = {part::Number(), part::Row(row_type)}, .input = 0};
  WEIR_ASSIGN_OR_RETURN(ValueState* const table,
                        context.state.DeclareValues({kLastRows, key_type, layout, context.spec.state_ttl_ms()}));
  std::optional<MarkedLog> log;
  if (spec.marked()) {
    WEIR_ASSIGN_OR_RETURN(log, MarkedLog::Make(context, row_type, SpanOf(spec.keys())));
  }
  return std::make_unique<Normalize>(context, *table, std::move(log));
}

}  // namespace weir
