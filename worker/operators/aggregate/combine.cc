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

class Combine final : public Operator {
 public:
  Combine(const OperatorContext& context, AggregateCalls calls, std::vector<uint32_t> leading,
          std::optional<WindowGrid> grid)
      : key_columns_(SpanOf(context.spec.combine().keys())),
        calls_(std::move(calls)),
        leading_(std::move(leading)),
        grid_(std::move(grid)) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    if (grid_) {
      WEIR_RETURN_IF_ERROR(grid_->clock().TimesOf(batch, times_));
      EncodeKeys(batch.Select(key_columns_).columns, batch.size, encoded_);
      keys_.Clear();
      for (size_t row = 0; row < batch.size; ++row)
        keys_.Add(0, encoded_[row], OrderedBytes(grid_->SliceStart(times_[row])));
    } else {
      keys_.Encode(batch, key_columns_);
    }
    distinct_.Build(keys_);
    const GroupColumns groups = SumUp(batch, distinct_.ids(), distinct_.size());
    if (calls_.IsBrief(groups)) [[likely]]
      return Emit(batch.Select(leading_).Take(distinct_.first_rows()), groups, out);
    // A sum has outgrown the columns that are sent, which always hold a single row.
    std::vector<uint32_t> each_alone;
    FirstRowNumbers(batch.size, each_alone);
    return Emit(batch.Select(leading_), SumUp(batch, each_alone, batch.size), out);
  }

 private:
  GroupColumns SumUp(const Batch& batch, std::span<const uint32_t> group_of_row, size_t group_count) {
    GroupColumns groups = calls_.EmptyGroups(group_count);
    for (const uint32_t group : group_of_row) ++RowCounts(groups)[group];
    for (const BoundCall& call : calls_.calls()) {
      FirstRowNumbers(batch.size, rows_);
      call.Choose(batch, rows_);
      call.function.fold->Add(StateOf(call, groups), {call.ArgumentsIn(batch), rows_, group_of_row.data()});
    }
    return groups;
  }

  Status Emit(Batch combined, const GroupColumns& groups, Output& out) const {
    for (const uint32_t column : calls_.brief_columns()) combined.columns.push_back(groups[column]);
    return out.Emit(combined);
  }

  const std::span<const uint32_t> key_columns_;
  const AggregateCalls calls_;
  // The keys, and any time.
  const std::vector<uint32_t> leading_;
  std::optional<WindowGrid> grid_;
  Keys keys_{1};
  DistinctKeys distinct_{1};
  ByteRows encoded_;
  std::vector<Millis> times_;
  std::vector<uint32_t> rows_;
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
  return std::make_unique<Combine>(context, std::move(calls), std::move(leading), std::move(grid));
}

}  // namespace weir
