#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "common/data/canonical.h"
#include "worker/operators/aggregate/group_store.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/part_size.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/operators/rows/updates.h"

namespace weir {
namespace {

// Emits at most one change for each key and batch, or if only final rows are wanted, each group at the end.
class GroupAggregate final : public Operator {
 public:
  GroupAggregate(OperatorContext& context, Type key_type, GroupStore store)
      : context_(context),
        spec_(context.spec.group_aggregate()),
        repeats_(context.spec.state_ttl_ms() != 0 && (!spec_.calls().empty() || context.spec.inputs(0).updating())),
        key_type_(std::move(key_type)),
        store_(std::move(store)),
        keys_(context.key_group_count),
        distinct_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    FindGroups(batch);
    if (distinct_.size() <= part_size_.get()) return AddToGroups(batch, out);
    // The groups are large, as those of LISTAGG can be, or it is not yet known that they are small.
    RowsByKey by_group(context_.key_group_count);
    by_group.Build(keys_);
    std::vector<uint32_t> rows;
    for (size_t group = 0; group < by_group.size();) {
      rows.clear();
      for (const size_t end = std::min(group + part_size_.get(), by_group.size()); group < end; ++group)
        rows.insert(rows.end(), by_group.rows(group).begin(), by_group.rows(group).end());
      const Batch part = batch.Take(rows);
      FindGroups(part);
      WEIR_RETURN_IF_ERROR(AddToGroups(part, out));
      WEIR_RETURN_IF_ERROR(context_.state.Maintain());
    }
    return OkStatus();
  }

  Status Finish(Output& out) override {
    if (context_.spec.final_only()) {
      WEIR_RETURN_IF_ERROR(
          context_.state.Scan(kGroupsTable, [&](StoredTables::Entries groups) { return EmitFinal(groups, out); }));
    }
    if (!spec_.emit_when_empty() || !spec_.keys().empty()) return OkStatus();
    keys_.Encode({.size = 1}, {});
    WEIR_RETURN_IF_ERROR(store_.Load(keys_, Access::kRead));
    if (store_.row_count(0) > 0) return OkStatus();
    Batch row{.size = 1};
    WEIR_RETURN_IF_ERROR(store_.AppendResults(std::array{0U}, row.columns));
    return out.Emit(row);
  }

 private:
  void FindGroups(const Batch& batch) {
    keys_.Encode(batch, SpanOf(spec_.keys()));
    distinct_.Build(keys_);
  }

  Status AddToGroups(const Batch& batch, Output& out) {
    const bool shows_changes = !context_.spec.final_only();
    WEIR_RETURN_IF_ERROR(store_.Load(distinct_.keys(), Access::kWrite));
    std::vector<ColumnPtr> before;
    std::vector<ColumnPtr> after;
    if (shows_changes) WEIR_RETURN_IF_ERROR(AppendResults(batch, existed_, before));
    WEIR_RETURN_IF_ERROR(store_.Add(batch, distinct_.ids()));
    store_.Store();
    WEIR_RETURN_IF_ERROR(store_.Settle());
    if (shows_changes) WEIR_RETURN_IF_ERROR(AppendResults(batch, exist_, after));
    size_t bytes = 0;
    for (const ColumnPtr& column : after) bytes += column->DeepBytes();
    part_size_.Note(distinct_.size(), bytes);
    if (!shows_changes) return OkStatus();
    ListUpdates();
    const size_t key_count = spec_.keys_size();
    if (!repeats_) updates_.DropUnchanged(std::span(before).subspan(key_count), std::span(after).subspan(key_count));
    return updates_.Emit(before, after, context_.batch_rows, out);
  }

  // Lists the loaded groups that have rows, and gives a row for each.
  Status AppendResults(const Batch& batch, std::vector<uint32_t>& groups, std::vector<ColumnPtr>& columns) {
    const int64_t* counts = RowCounts(store_.groups());
    groups.resize(distinct_.size());
    size_t count = 0;
    for (uint32_t group = 0; group < groups.size(); ++group) {
      groups[count] = group;
      count += counts[group] != 0 ? 1 : 0;
    }
    groups.resize(count);
    rows_.resize(count);
    for (size_t i = 0; i < count; ++i) rows_[i] = distinct_.first_rows()[groups[i]];
    // So that a group is retracted as it was emitted, whichever form its latest row has.
    for (const uint32_t key : spec_.keys()) columns.push_back(Canonical(batch.column(key).Take(rows_)));
    return store_.AppendResults(groups, columns);
  }

  void ListUpdates() {
    for (uint32_t was = 0, is = 0; was < existed_.size() || is < exist_.size();) {
      const uint32_t old_group = was < existed_.size() ? existed_[was] : UINT32_MAX;
      const uint32_t new_group = is < exist_.size() ? exist_[is] : UINT32_MAX;
      if (old_group == new_group) {
        updates_.Update(was++, is++);
      } else if (old_group < new_group) {
        updates_.Delete(was++);
      } else {
        updates_.Insert(is++);
      }
    }
  }

  Status EmitFinal(StoredTables::Entries groups, Output& out) {
    std::vector<std::string_view> keys;
    std::vector<std::string_view> states;
    while (!groups.empty()) {
      keys_.Clear();
      keys.clear();
      states.clear();
      for (const StateEntry& group : groups.first(std::min({groups.size(), context_.batch_rows, final_size_.get()}))) {
        keys_.Add(group.group, group.key);
        keys.push_back(group.key);
        states.push_back(group.value.bytes);
      }
      groups = groups.subspan(keys.size());
      store_.Adopt(keys_, states);
      const std::vector<MutableColumnPtr> key_columns = MakeColumns(key_type_);
      DecodeKeys(keys, key_columns);
      Batch batch{.size = keys.size(), .columns = {key_columns.begin(), key_columns.end()}};
      FirstRowNumbers(batch.size, rows_);
      WEIR_RETURN_IF_ERROR(store_.AppendResults(rows_, batch.columns));
      final_size_.Note(batch.size, batch.DeepBytes());
      WEIR_RETURN_IF_ERROR(out.Emit(batch));
      WEIR_RETURN_IF_ERROR(context_.state.Maintain());
    }
    return OkStatus();
  }

  OperatorContext& context_;
  const v1::GroupAggregateSpec& spec_;
  // Under a TTL an unchanged result is sent again, or later operators would forget a group that is alive. Not for a
  // DISTINCT of inserts, which may only insert.
  const bool repeats_;
  const Type key_type_;
  GroupStore store_;
  Keys keys_;
  DistinctKeys distinct_;
  // The loaded groups that had rows before the batch, and those that have now.
  std::vector<uint32_t> existed_;
  std::vector<uint32_t> exist_;
  std::vector<uint32_t> rows_;
  Updates updates_;
  // In groups: of a batch, and of the final rows.
  PartSize part_size_;
  PartSize final_size_;
};

}  // namespace

OperatorOr MakeGroupAggregate(OperatorContext& context) {
  const v1::GroupAggregateSpec& spec = context.spec.group_aggregate();
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  WEIR_ASSIGN_OR_RETURN(GroupStore store,
                        GroupStore::Make(context, {key_type, {part::Keys(key_type)}, spec.has_combined_from()}));
  std::vector<Field> fields(key_type.fields().begin(), key_type.fields().end());
  store.calls().AppendResultFields(fields);
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  return std::make_unique<GroupAggregate>(context, key_type, std::move(store));
}

}  // namespace weir
