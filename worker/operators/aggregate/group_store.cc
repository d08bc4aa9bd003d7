#include "worker/operators/aggregate/group_store.h"

#include <algorithm>
#include <utility>

#include "common/data/type_proto.h"

namespace weir {
namespace {

std::vector<ColumnPtr> Shared(const GroupColumns& groups) { return {groups.begin(), groups.end()}; }

}  // namespace

v1::TableLayout::Aggregate AggregateOf(const v1::Operator& op, const Type& input) {
  v1::TableLayout::Aggregate aggregate;
  TypeToProto(input, aggregate.mutable_input());
  const auto take = [&](const auto& spec) {
    *aggregate.mutable_calls() = spec.calls();
    if (spec.has_combined_from()) *aggregate.mutable_input() = spec.combined_from();
  };
  op.has_window_aggregate() ? take(op.window_aggregate()) : take(op.group_aggregate());
  aggregate.set_retracts(op.inputs(0).updating());
  *aggregate.mutable_output() = op.output_type();
  return aggregate;
}

StatusOr<GroupStore> GroupStore::Make(OperatorContext& context, const Config& config) {
  GroupStore store(context);
  store.combined_ = config.combined;
  const std::span<const Field> input = context.input_types[0].fields();
  const v1::TableLayout::Aggregate aggregate = AggregateOf(context.spec, context.input_types[0]);
  WEIR_ASSIGN_OR_RETURN(store.calls_, AggregateCalls::Make(aggregate, context.eval.wraps));
  const std::span<const Field> state = store.calls_.brief_type().fields();
  if (store.combined_ && (!store.calls_.all_plain_folds() || input.size() < state.size() ||
                          !std::ranges::equal(input.last(state.size()), state, {}, &Field::type, &Field::type))) {
    return InvalidArgument("malformed job graph: the input is not that of a combiner");
  }
  const StateLayout layout = {
      .key = config.key, .value = {part::Accumulators(store.calls_.state_type())}, .aggregate = aggregate};
  WEIR_ASSIGN_OR_RETURN(
      store.table_, context.state.DeclareValues({kGroupsTable, config.key_type, layout, context.spec.state_ttl_ms()}));
  WEIR_RETURN_IF_ERROR(store.DeclareCallTables(config));
  EncodeRows(Shared(store.calls_.EmptyGroups(1)), 1, store.encoded_);
  store.empty_group_ = store.encoded_[0];
  store.chosen_.resize(store.calls_.calls().size());
  return store;
}

Status GroupStore::DeclareCallTables(const Config& config) {
  const std::span<const BoundCall> calls = calls_.calls();
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i].function.fold) continue;
    WEIR_ASSIGN_OR_RETURN(
        GroupValues values,
        GroupValues::Make(*context_, {config.key_type, config.key, static_cast<uint32_t>(i)}, calls[i]));
    values_.emplace(i, std::move(values));
  }
  for (const std::vector<size_t>& members : calls_.DistinctSharers()) {
    const DistinctValues::Config own{config.key_type, config.key, context_->spec.state_ttl_ms(),
                                     context_->spec.inputs(0).updating(), config.clearable};
    WEIR_ASSIGN_OR_RETURN(DistinctValues values, DistinctValues::Make(*context_, own, calls[members[0]], members));
    distinct_.push_back(std::move(values));
  }
  return OkStatus();
}

Status GroupStore::Load(const Keys& keys, Access access) {
  keys_ = &keys;
  WEIR_RETURN_IF_ERROR(table_->Find(keys, access, handles_));
  views_.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) views_[i] = handles_[i].exists() ? handles_[i].value() : empty_group_;
  groups_ = MakeColumns(calls_.state_type());
  DecodeRows(views_, groups_);
  return context_->spec.state_ttl_ms() == 0 || values_.empty() ? OkStatus() : ClearValuesOfExpired();
}

Status GroupStore::ClearValuesOfExpired() {
  Keys absent(context_->key_group_count);
  for (size_t i = 0; i < handles_.size(); ++i) {
    if (!handles_[i].exists()) absent.AddFrom(*keys_, i);
  }
  for (auto& [call, values] : values_) WEIR_RETURN_IF_ERROR(values.Clear(absent));
  return OkStatus();
}

void GroupStore::CountRows(const Batch& batch, std::span<const uint32_t> group_of_row) {
  int64_t* counts = RowCounts(groups_);
  std::erase_if(rows_, [&](uint32_t row) {
    int64_t& count = counts[group_of_row[row]];
    const bool leaves = IsRetraction(batch.change(row));
    if (leaves && count == 0) return true;
    count += leaves ? -1 : 1;
    return false;
  });
}

Status GroupStore::Add(const Batch& batch, std::span<const uint32_t> group_of_row) {
  FirstRowNumbers(batch.size, rows_);
  if (combined_) {
    calls_.Merge(groups_, calls_.Extend(std::span(batch.columns).last(calls_.brief_columns().size())), rows_,
                 group_of_row);
    return OkStatus();
  }
  CountRows(batch, group_of_row);
  const std::span<const BoundCall> calls = calls_.calls();
  for (size_t i = 0; i < calls.size(); ++i) calls[i].Choose(batch, chosen_[i] = rows_);
  for (DistinctValues& values : distinct_)
    WEIR_RETURN_IF_ERROR(values.Filter(batch, *keys_, group_of_row.data(), chosen_));
  const int64_t first_sequence = context_->state.NextSequence(batch.size);
  for (size_t i = 0; i < calls.size(); ++i) {
    if (!calls[i].function.fold) {
      WEIR_RETURN_IF_ERROR(values_.at(i).Add(calls[i], batch, *keys_, group_of_row.data(), chosen_[i]));
      continue;
    }
    calls[i].function.fold->Add(StateOf(calls[i], groups_),
                                {calls[i].ArgumentsIn(batch), chosen_[i], group_of_row.data(),
                                 batch.changes.empty() ? nullptr : batch.changes.data(), first_sequence});
  }
  return OkStatus();
}

Status GroupStore::AppendResults(Rows wanted, std::vector<ColumnPtr>& columns) {
  const std::span<const BoundCall> calls = calls_.calls();
  for (size_t i = 0; i < calls.size(); ++i) {
    const Fold* fold = calls[i].function.fold.get();
    WEIR_ASSIGN_OR_RETURN(columns.emplace_back(), fold != nullptr ? fold->Result(StateOf(calls[i], groups_), wanted)
                                                                  : values_.at(i).Result(calls[i], *keys_, wanted));
  }
  return OkStatus();
}

void GroupStore::Store() {
  EncodeRows(Shared(groups_), handles_.size(), encoded_);
  for (size_t i = 0; i < handles_.size(); ++i)
    row_count(i) == 0 ? table_->Erase(handles_[i]) : table_->Put(handles_[i], encoded_[i]);
}

Status GroupStore::Erase() {
  for (const ValueState::Handle handle : handles_) table_->Erase(handle);
  for (DistinctValues& values : distinct_) WEIR_RETURN_IF_ERROR(values.Clear(*keys_));
  for (auto& [call, values] : values_) WEIR_RETURN_IF_ERROR(values.Clear(*keys_));
  return OkStatus();
}

}  // namespace weir
