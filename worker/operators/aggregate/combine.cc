#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "worker/operators/aggregate/calls.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/window/window_grid.h"
#include "worker/state/keys.h"

namespace weir {
namespace {

// Holds groups from batch to batch, until it is full or flushed, or a watermark ends a slice that it holds. No other
// watermark can make a difference to the aggregate that follows. While keys hardly repeat, it passes rows on singly.
class Combine final : public Operator {
 public:
  Combine(const OperatorContext& context, AggregateCalls calls, std::vector<uint32_t> leading, Type leading_type,
          std::optional<WindowGrid> grid)
      : key_columns_(SpanOf(context.spec.combine().keys())),
        batch_rows_(context.batch_rows),
        calls_(std::move(calls)),
        leading_(std::move(leading)),
        grid_(std::move(grid)),
        first_rows_(std::move(leading_type)),
        groups_(calls_.EmptyGroups(0)),
        holds_strings_(std::ranges::count(groups_, Layout::kString, &Column::layout) > 0) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    if (rows_to_pass_ > 0) {
      rows_to_pass_ -= std::min(rows_to_pass_, batch.size);
      return PassSingly(batch, out);
    }
    WEIR_RETURN_IF_ERROR(FindGroups(batch));
    if (!AddToGroups(batch)) [[unlikely]] {
      // A sum has outgrown the columns that are sent, which always hold a single row.
      WEIR_RETURN_IF_ERROR(Flush(out));
      return PassSingly(batch, out);
    }
    ++held_batches_;
    trial_rows_ += batch.size;
    return IsFull() ? Flush(out) : OkStatus();
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    return grid_ && grid_->clock().PassedAt(watermark) >= first_slice_end_ - 1 ? Flush(out) : OkStatus();
  }

  Status EndVersion(Output& out) override {
    WEIR_RETURN_IF_ERROR(Flush(out));
    return out.EmitVersionEnd();
  }

  Status Flush(Output& out) override {
    if (first_rows_.size() == 0) return OkStatus();
    JudgeTrial();
    distinct_.Clear();
    held_batches_ = 0;
    first_slice_end_ = kMaxTime;
    const GroupColumns groups = std::exchange(groups_, calls_.EmptyGroups(0));
    Batch combined = WithState(first_rows_.Finish(), groups);
    // Only an overflow leaves groups that have no rows.
    const std::span counts(RowCounts(groups), combined.size);
    const auto filled = static_cast<size_t>(std::ranges::find(counts, 0) - counts.begin());
    return out.Emit(combined.Slice(0, filled));
  }

 private:
  // In batches. Strings in state keep the batches that they came in alive.
  static constexpr size_t kMostGroups = 8;
  static constexpr size_t kMostWithStrings = 8;
  static constexpr size_t kTrial = 8;
  static constexpr size_t kPause = 32 * kTrial;

  // Batches of one row are chosen to see each change, so then nothing is held.
  bool IsFull() const {
    size_t bytes = first_rows_.filled_bytes() + distinct_.keys().bytes().byte_size();
    for (const MutableColumnPtr& column : groups_) bytes += column->filled_bytes();
    return distinct_.size() >= kMostGroups * batch_rows_ || bytes >= kBatchBytes ||
           held_batches_ >= (holds_strings_ ? std::min(kMostWithStrings, batch_rows_) : batch_rows_);
  }

  // Finding groups is not worth it unless it saves a fifth of the rows.
  void JudgeTrial() {
    trial_groups_ += distinct_.size();
    if (trial_rows_ < kTrial * batch_rows_) return;
    if (5 * trial_groups_ > 4 * trial_rows_) rows_to_pass_ = kPause * batch_rows_;
    trial_rows_ = trial_groups_ = 0;
  }

  Status FindGroups(const Batch& batch) {
    if (grid_) {
      WEIR_RETURN_IF_ERROR(grid_->clock().TimesOf(batch, times_));
      EncodeKeys(batch.Select(key_columns_).columns, batch.size, encoded_);
      keys_.Clear();
      for (size_t row = 0; row < batch.size; ++row)
        keys_.Add(0, encoded_[row], OrderedBytes(grid_->SliceStart(times_[row])));
      first_slice_end_ = std::min(first_slice_end_, grid_->SliceStart(std::ranges::min(times_)) + grid_->slice_width());
    } else {
      keys_.Encode(batch, key_columns_);
    }
    const size_t known = distinct_.size();
    distinct_.Extend(keys_);
    first_rows_.AppendRows(batch.Select(leading_), distinct_.first_rows());
    const std::span<const Field> fields = calls_.state_type().fields();
    for (size_t i = 0; i < groups_.size(); ++i) {
      groups_[i]->Resize(distinct_.size());
      if (fields[i].type.nullable()) std::fill_n(groups_[i]->mutable_nulls() + known, distinct_.size() - known, true);
    }
    return OkStatus();
  }

  static bool CanOverflow(const BoundCall& call) { return call.function.fold->ExtensionCount() > 0; }

  // If a sum overflows, it leaves the groups as they were, and gives false.
  bool AddToGroups(const Batch& batch) {
    const Rows ids = distinct_.ids();
    std::vector<std::pair<Column*, ColumnPtr>> saved;
    bool overflows = false;
    for (const BoundCall& call : calls_.calls()) {
      if (!CanOverflow(call)) continue;
      const Fold::State state = StateOf(call, groups_);
      for (const MutableColumnPtr& column : state) saved.emplace_back(column.get(), column->Take(ids));
      AddRows(call, batch, ids, groups_);
      for (const MutableColumnPtr& extension : state.last(call.function.fold->ExtensionCount())) {
        overflows |= VisitScalar(extension->layout(), [&]<typename T>(T zero) {
          return std::ranges::any_of(ids, [&](uint32_t group) { return extension->at<T>(group) != zero; });
        });
      }
    }
    if (overflows) {
      for (const auto& [column, old] : saved) Scatter(*old, ids, *column);
      return false;
    }
    for (const uint32_t group : ids) ++RowCounts(groups_)[group];
    for (const BoundCall& call : calls_.calls()) {
      if (!CanOverflow(call)) AddRows(call, batch, ids, groups_);
    }
    return true;
  }

  // The columns of sums have no NULLs.
  static void Scatter(const Column& from, Rows rows, Column& to) {
    VisitScalar(to.layout(), [&]<typename T>(T) {
      for (size_t i = 0; i < rows.size(); ++i) to.mutable_values<T>()[rows[i]] = from.at<T>(i);
    });
  }

  void AddRows(const BoundCall& call, const Batch& batch, Rows group_of_row, const GroupColumns& groups) {
    FirstRowNumbers(batch.size, rows_);
    call.Choose(batch, rows_);
    call.function.fold->Add(StateOf(call, groups), {call.ArgumentsIn(batch), rows_, group_of_row.data()});
  }

  Status PassSingly(const Batch& batch, Output& out) {
    FirstRowNumbers(batch.size, each_alone_);
    const GroupColumns groups = calls_.EmptyGroups(batch.size);
    std::fill_n(RowCounts(groups), batch.size, 1);
    for (const BoundCall& call : calls_.calls()) AddRows(call, batch, each_alone_, groups);
    return out.Emit(WithState(batch.Select(leading_), groups));
  }

  Batch WithState(Batch leading, const GroupColumns& groups) const {
    for (const uint32_t column : calls_.brief_columns()) leading.columns.push_back(groups[column]);
    return leading;
  }

  const std::span<const uint32_t> key_columns_;
  const size_t batch_rows_;
  const AggregateCalls calls_;
  // The keys, and any time.
  const std::vector<uint32_t> leading_;
  std::optional<WindowGrid> grid_;

  // The groups that it holds.
  DistinctKeys distinct_{1};
  BatchBuilder first_rows_;
  GroupColumns groups_;
  const bool holds_strings_;
  size_t held_batches_ = 0;
  Millis first_slice_end_ = kMaxTime;

  // Since it last judged whether keys repeat.
  size_t trial_rows_ = 0;
  size_t trial_groups_ = 0;
  size_t rows_to_pass_ = 0;

  Keys keys_{1};
  ByteRows encoded_;
  std::vector<Millis> times_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> each_alone_;
};

}  // namespace

OperatorOr MakeCombine(OperatorContext& context) {
  const v1::CombineSpec& spec = context.spec.combine();
  std::vector<uint32_t> leading(spec.keys().begin(), spec.keys().end());
  std::optional<WindowGrid> grid;
  if (spec.has_window()) {
    WEIR_ASSIGN_OR_RETURN(grid, WindowGrid::Make(context, spec.window()));
    leading.push_back(spec.window().time_column());
  }
  WEIR_ASSIGN_OR_RETURN(const Type leading_type, context.ColumnsType(0, leading));
  WEIR_ASSIGN_OR_RETURN(AggregateCalls calls,
                        AggregateCalls::Make(spec.calls(), context.input_types[0], /*retracts=*/false));
  if (!calls.all_plain_folds()) return InvalidArgument("malformed job graph: these calls cannot be combined");
  std::vector<Field> fields(leading_type.fields().begin(), leading_type.fields().end());
  fields.insert(fields.end(), calls.brief_type().fields().begin(), calls.brief_type().fields().end());
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  return std::make_unique<Combine>(context, std::move(calls), std::move(leading), leading_type, std::move(grid));
}

}  // namespace weir
