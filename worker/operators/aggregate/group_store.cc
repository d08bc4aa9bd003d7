#include "worker/operators/aggregate/group_store.h"

#include <algorithm>
#include <utility>

#include "common/data/type_proto.h"

namespace weir {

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
  store.slides_distinct_ = config.slides_distinct;
  const std::span<const Field> input = context.input_types[0].fields();
  const v1::TableLayout::Aggregate aggregate = AggregateOf(context.spec, context.input_types[0]);
  WEIR_ASSIGN_OR_RETURN(store.calls_, AggregateCalls::Make(aggregate, context.eval.wraps));
  const std::span<const Field> state = store.calls_.brief_type().fields();
  if (store.combined_ && (!store.calls_.all_plain_folds() || input.size() < state.size() ||
                          !std::ranges::equal(input.last(state.size()), state, {}, &Field::type, &Field::type))) {
    return InvalidArgument("malformed job graph: the input is not that of a combiner");
  }
  store.layout_ = {.key = config.key, .value = {part::Accumulators(store.calls_.state_type())}, .aggregate = aggregate};
  if (config.has_table) {
    WEIR_ASSIGN_OR_RETURN(store.table_, context.state.DeclareValues({kGroupsTable, config.key_type, store.layout_,
                                                                     context.spec.state_ttl_ms()}));
  }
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
    if (slides_distinct_ && std::ranges::all_of(members, [&](size_t i) { return calls[i].slides_distinct(); }))
      continue;
    const DistinctValues::Config own{config.key_type, config.key, context_->spec.state_ttl_ms(),
                                     context_->spec.inputs(0).updating(), config.distinct_end};
    WEIR_ASSIGN_OR_RETURN(DistinctValues values, DistinctValues::Make(*context_, own, calls[members[0]], members));
    distinct_.push_back(std::move(values));
  }
  return OkStatus();
}

Status GroupStore::Load(const Keys& keys, Access access) {
  WEIR_RETURN_IF_ERROR(table_->Find(keys, access, handles_));
  views_.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) views_[i] = handles_[i].exists() ? handles_[i].value() : empty_group_;
  Adopt(keys, views_);
  if (context_->spec.state_ttl_ms() == 0 || values_.empty()) return OkStatus();
  WEIR_RETURN_IF_ERROR(ClearValuesOfExpired());
  // That may have called Maintain.
  return table_->Find(keys, access, handles_);
}

void GroupStore::Adopt(const Keys& keys, std::span<std::string_view> stored) {
  keys_ = &keys;
  groups_ = calls_.DecodeGroups(stored);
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
  for (size_t i = 0; i < calls.size(); ++i) {
    if (!slides_distinct_ || !calls[i].slides_distinct()) calls[i].Choose(batch, chosen_[i] = rows_);
  }
  for (DistinctValues& values : distinct_)
    WEIR_RETURN_IF_ERROR(values.Filter(batch, *keys_, group_of_row.data(), RowCounts(groups_), chosen_));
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

const ByteRows& GroupStore::Encode() {
  EncodeRows(Shared(groups_), groups_[0]->size(), encoded_);
  return encoded_;
}

void GroupStore::Store() {
  // A distinct value that outlived its group would not count for the next one.
  table_->ReadClock();
  writer_.Reset(Shared(groups_), handles_.size());
  const int64_t* counts = RowCounts(groups_);
  for (size_t i = 0; i < handles_.size(); ++i)
    counts[i] == 0 ? table_->Erase(handles_[i]) : writer_.Write(i, table_->Change(handles_[i], writer_.sizes()[i]));
}

Status GroupStore::Settle() {
  for (auto& [call, values] : values_) WEIR_RETURN_IF_ERROR(values.Settle(calls_.calls()[call], *keys_));
  return OkStatus();
}

void GroupStore::Erase() {
  for (const ValueState::Handle handle : handles_) table_->Erase(handle);
}

Status GroupStore::EraseValues(const Keys& keys) {
  for (DistinctValues& values : distinct_) WEIR_RETURN_IF_ERROR(values.Clear(keys));
  for (auto& [call, values] : values_) WEIR_RETURN_IF_ERROR(values.Clear(keys));
  return OkStatus();
}

void GroupStore::ExpireUpTo(Millis passed) {
  for (DistinctValues& values : distinct_) values.ExpireUpTo(passed);
}

}  // namespace weir
