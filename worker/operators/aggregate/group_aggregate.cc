#include <array>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "common/data/canonical.h"
#include "worker/operators/aggregate/group_store.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/row_emitter.h"

namespace weir {
namespace {

// Emits at most one change for each key and batch.
class GroupAggregate final : public Operator {
 public:
  GroupAggregate(OperatorContext& context, GroupStore store)
      : spec_(context.spec.group_aggregate()),
        repeats_(context.spec.state_ttl_ms() != 0 && (!spec_.calls().empty() || context.spec.inputs(0).updating())),
        store_(std::move(store)),
        emitter_(context),
        keys_(context.key_group_count),
        distinct_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    keys_.Encode(batch, SpanOf(spec_.keys()));
    distinct_.Build(keys_);
    WEIR_RETURN_IF_ERROR(store_.Load(distinct_.keys(), Access::kWrite));
    WEIR_RETURN_IF_ERROR(Capture(before_));
    WEIR_RETURN_IF_ERROR(store_.Add(batch, distinct_.ids()));
    WEIR_RETURN_IF_ERROR(Capture(after_));
    store_.Store();
    // So that a group is retracted as it was emitted, whichever form its latest row has.
    EncodeCanonicalRows(batch.Select(SpanOf(spec_.keys())).Take(distinct_.first_rows()).columns, distinct_.size(),
                        key_rows_);
    for (size_t group = 0, was = 0, is = 0; group < distinct_.size(); ++group) {
      const bool existed = was < before_.groups.size() && before_.groups[was] == group;
      const bool exists = is < after_.groups.size() && after_.groups[is] == group;
      const std::string_view old_result = existed ? before_.results[was++] : "";
      const std::string_view new_result = exists ? after_.results[is++] : "";
      if (existed && exists && old_result == new_result && !repeats_) continue;
      if (existed)
        WEIR_RETURN_IF_ERROR(
            emitter_.Add(out, exists ? Change::kUpdateBefore : Change::kDelete, key_rows_[group], old_result));
      if (exists)
        WEIR_RETURN_IF_ERROR(
            emitter_.Add(out, existed ? Change::kUpdateAfter : Change::kInsert, key_rows_[group], new_result));
    }
    return emitter_.Flush(out);
  }

  Status Finish(Output& out) override {
    if (!spec_.emit_when_empty() || !spec_.keys().empty()) return OkStatus();
    keys_.Encode({.size = 1}, {});
    WEIR_RETURN_IF_ERROR(store_.Load(keys_, Access::kRead));
    if (store_.row_count(0) > 0) return OkStatus();
    Batch row{.size = 1};
    WEIR_RETURN_IF_ERROR(store_.AppendResults(std::array{0U}, row.columns));
    return out.Emit(row);
  }

 private:
  // The loaded groups that have rows, and their results.
  struct Results {
    std::vector<uint32_t> groups;
    ByteRows results;
  };

  Status Capture(Results& into) {
    FirstRowNumbers(distinct_.size(), into.groups);
    std::erase_if(into.groups, [&](uint32_t group) { return store_.row_count(group) == 0; });
    std::vector<ColumnPtr> columns;
    WEIR_RETURN_IF_ERROR(store_.AppendResults(into.groups, columns));
    EncodeRows(columns, into.groups.size(), into.results);
    return OkStatus();
  }

  const v1::GroupAggregateSpec& spec_;
  // Under a TTL an unchanged result is sent again, or later operators would forget a group that is alive. Not for a
  // DISTINCT of inserts, which may only insert.
  const bool repeats_;
  GroupStore store_;
  RowEmitter emitter_;
  Keys keys_;
  DistinctKeys distinct_;
  ByteRows key_rows_;
  Results before_;
  Results after_;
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
  return std::make_unique<GroupAggregate>(context, std::move(store));
}

}  // namespace weir
