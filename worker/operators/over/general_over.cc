#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/operators/over/over.h"
#include "worker/operators/over/over_functions.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/sorted_rows.h"

namespace weir {
namespace {

// Keeps all rows, each with the results that it was emitted with. A partition that has changed is computed
// anew at the next flush, so that many batches share the cost.
class GeneralOver final : public Operator {
 public:
  GeneralOver(OperatorContext& context, OverFunctions functions, MapState& table)
      : context_(context),
        functions_(std::move(functions)),
        table_(table),
        item_keys_(context.state, context.spec.inputs(0).updating()),
        emitter_(context),
        keys_(context.key_group_count),
        changed_(context.key_group_count),
        distinct_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    keys_.Encode(batch, SpanOf(context_.spec.over().keys()));
    functions_.order().Encode(batch, sort_keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    WEIR_RETURN_IF_ERROR(table_.Find(keys_, Access::kWrite, maps_));
    for (size_t row = 0; row < batch.size; ++row) {
      StateMap& map = *maps_[row];
      if (!IsRetraction(batch.change(row))) {
        table_.Put(map, item_keys_.NewKey(sort_keys_[row], rows_[row]), ValueOf(rows_[row], ""));
      } else if (const auto item =
                     item_keys_.Find(map, sort_keys_[row], rows_[row], [](const MapItem*) { return true; });
                 item != map.end()) {
        if (!ResultsOf(*item).empty())
          WEIR_RETURN_IF_ERROR(emitter_.Add(out, Change::kDelete, RowOf(*item), ResultsOf(*item)));
        table_.Erase(map, item);
      }
    }
    distinct_.Build(keys_);
    for (size_t key = 0; key < distinct_.size(); ++key) changed_.AddFrom(distinct_.keys(), key);
    constexpr size_t kMostChangedKeys = 16384;
    return changed_.size() < kMostChangedKeys ? OkStatus() : Flush(out);
  }

  Status Flush(Output& out) override {
    if (changed_.size() == 0) return OkStatus();
    distinct_.Build(changed_);
    changed_.Clear();
    WEIR_RETURN_IF_ERROR(table_.Find(distinct_.keys(), Access::kRead, maps_));
    std::vector<RecentRows::Run> runs;
    std::vector<const MapItem*> items;
    for (const StateMap* map : maps_) {
      const auto first = static_cast<uint32_t>(items.size());
      items.insert(items.end(), map->begin(), map->end());
      runs.push_back({first, first, static_cast<uint32_t>(items.size())});
    }
    WEIR_RETURN_IF_ERROR(Compute(items, runs));
    for (size_t key = 0; key < runs.size(); ++key) {
      for (uint32_t row = runs[key].first; row < runs[key].end; ++row) {
        const std::string_view old = ResultsOf(items[row]);
        if (old == rows_[row]) continue;
        if (!old.empty()) WEIR_RETURN_IF_ERROR(emitter_.Add(out, Change::kUpdateBefore, RowOf(items[row]), old));
        WEIR_RETURN_IF_ERROR(
            emitter_.Add(out, old.empty() ? Change::kInsert : Change::kUpdateAfter, RowOf(items[row]), rows_[row]));
        table_.Put(*maps_[key], items[row]->key(), ValueOf(RowOf(items[row]), rows_[row]));
      }
    }
    return emitter_.Flush(out);
  }

 private:
  // An item's value is (row, results, the size of the row).
  std::string_view ValueOf(std::string_view row, std::string_view results) {
    return value_(row, results, OrderedBytes(std::ssize(row)));
  }
  static std::string_view RowOf(const MapItem* item) {
    return item->value().substr(0, LoadOrdered(item->value().data() + item->value().size() - OrderedBytes::kSize));
  }
  static std::string_view ResultsOf(const MapItem* item) {
    return WithoutSuffix(item->value(), OrderedBytes::kSize).substr(RowOf(item).size());
  }

  // Leaves the results of each item in `rows_`.
  Status Compute(std::span<const MapItem* const> items, std::span<const RecentRows::Run> runs) {
    std::vector<std::string_view> views(items.size());
    std::ranges::transform(items, views.begin(), RowOf);
    const Batch rows = DecodeBatch(context_.input_types[0], views);
    std::vector<RankCounts> counts(runs.size());
    functions_.Arrange(rows, runs, {}, counts);
    std::vector<ColumnPtr> results;
    WEIR_RETURN_IF_ERROR(functions_.AppendResults(
        rows,
        [&](size_t index) {
          return AggregateFrames(functions_.aggregates().calls()[index], rows, functions_.frames());
        },
        results));
    EncodeRows(results, rows.size, rows_);
    return OkStatus();
  }

  OperatorContext& context_;
  OverFunctions functions_;
  MapState& table_;
  SortedRowKeys item_keys_;
  RowEmitter emitter_;
  Keys keys_;
  Keys changed_;
  DistinctKeys distinct_;
  ByteRows sort_keys_;
  ByteRows rows_;
  std::vector<StateMap*> maps_;
  Concatenator value_;
};

}  // namespace

OperatorOr MakeGeneralOver(OperatorContext& context) {
  if (context.spec.over().calls().empty()) return InvalidArgument("malformed job graph: an OVER has no calls");
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(context.spec.over().keys())));
  WEIR_ASSIGN_OR_RETURN(OverFunctions functions, OverFunctions::Make(context));
  const Type& input = context.input_types[0];
  const std::span<const Field> results = context.output_type.fields().subspan(input.fields().size());
  StateLayout layout = SortedRowKeys::LayoutOf({part::Keys(key_type)}, input);
  layout.value = {part::Row(input, v1::TableLayout::AT_END),
                  part::Columns(Type::Row({results.begin(), results.end()}))};
  WEIR_ASSIGN_OR_RETURN(MapState* const table,
                        context.state.DeclareMaps(
                            {"partitions", functions.order().Describe(key_type), layout, context.spec.state_ttl_ms()}));
  return std::make_unique<GeneralOver>(context, std::move(functions), *table);
}

OperatorOr MakeOver(OperatorContext& context) {
  return context.spec.over().order_kind() == v1::OverSpec::GENERAL ? MakeGeneralOver(context) : MakeOverInTime(context);
}

}  // namespace weir
