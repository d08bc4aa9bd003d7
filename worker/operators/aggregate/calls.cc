#include "worker/operators/aggregate/calls.h"

#include <map>
#include <numeric>
#include <utility>

#include "common/checkpoint/stored_types.h"
#include "common/data/encoding.h"
#include "common/data/type_proto.h"
#include "common/expr/aggregates/call.h"

namespace weir {

StatusOr<BoundCall> BoundCall::Make(const v1::AggregateCall& spec, const Type& input, bool retracts, bool wraps) {
  BoundCall call{.arguments = {spec.arguments().begin(), spec.arguments().end()}};
  const size_t width = input.fields().size();
  std::vector<Type> types;
  for (const uint32_t column : call.arguments) {
    if (column >= width) return InvalidArgument("malformed job graph: {} reads no column {}", NameOf(spec), column);
    types.push_back(input.child(column));
  }
  if (spec.has_filter()) {
    if (spec.filter() >= width || input.child(spec.filter()).layout() != Layout::kBool)
      return InvalidArgument("malformed job graph: a FILTER is no BOOLEAN column");
    call.filter = spec.filter();
  }
  call.argument_types = SelectFields(input, call.arguments);
  WEIR_ASSIGN_OR_RETURN(call.function,
                        MakeFunctionOf(spec, types, retracts, {.wraps = wraps, .subtracts = spec.distinct()}));
  call.distinct = (spec.distinct() || call.function.always_distinct) && !call.function.ignores_duplicates;
  return call;
}

void BoundCall::Choose(const Batch& batch, std::vector<uint32_t>& rows) const {
  if (filter) {
    const Column& condition = batch.column(*filter);
    size_t kept = 0;
    for (const uint32_t row : rows) {
      rows[kept] = row;
      kept += static_cast<size_t>(condition.at<bool>(row)) & static_cast<size_t>(!condition.IsNull(row));
    }
    rows.resize(kept);
  }
  for (size_t i = 0; i < function.required_arguments; ++i) DropNullRows({&batch.columns[arguments[i]], 1}, rows);
}

StatusOr<AggregateCalls> AggregateCalls::Make(const google::protobuf::RepeatedPtrField<v1::AggregateCall>& specs,
                                              const Type& input, bool retracts, bool wraps) {
  AggregateCalls all;
  all.brief_columns_ = {0};
  all.state_types_ = {Type::BigInt().WithNullable(false)};
  for (const v1::AggregateCall& spec : specs) {
    WEIR_ASSIGN_OR_RETURN(BoundCall call, BoundCall::Make(spec, input, retracts, wraps));
    const std::vector<Type> types = call.function.fold ? call.function.fold->StateTypes() : std::vector<Type>();
    call.first_state = all.state_types_.size();
    call.state_count = types.size();
    for (size_t i = 0; call.function.fold && i < types.size() - call.function.fold->ExtensionCount(); ++i)
      all.brief_columns_.push_back(call.first_state + i);
    all.state_types_.insert(all.state_types_.end(), types.begin(), types.end());
    all.calls_.push_back(std::move(call));
  }
  std::vector<Field> fields;
  fields.reserve(all.state_types_.size());
  for (const Type& type : all.state_types_) fields.push_back({"", type});
  all.state_type_ = Type::Row(std::move(fields));
  all.brief_type_ = SelectFields(all.state_type_, all.brief_columns_);
  return all;
}

StatusOr<AggregateCalls> AggregateCalls::Make(const v1::TableLayout::Aggregate& aggregate, bool wraps) {
  WEIR_ASSIGN_OR_RETURN(const Type input, TypeFromProto(aggregate.input()));
  return Make(aggregate.calls(), input, aggregate.retracts(), wraps);
}

bool AggregateCalls::LacksExtensions(const Type& stored) const {
  return brief_columns_.size() < state_types_.size() && KeepsEncoding(stored, brief_type_);
}

std::vector<ColumnPtr> AggregateCalls::Extend(std::span<const ColumnPtr> brief) const {
  std::vector<ColumnPtr> columns(state_types_.size());
  for (size_t i = 0; i < brief.size(); ++i) columns[brief_columns_[i]] = brief[i];
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i]) columns[i] = Column::Make(state_types_[i], brief[0]->size());
  }
  return columns;
}

bool AggregateCalls::IsBrief(const GroupColumns& groups) const {
  for (uint32_t i = 0; i < groups.size(); ++i) {
    const auto is_zero = [&]<typename T>(T zero) {
      return std::ranges::count(std::span(groups[i]->values<T>(), groups[i]->size()), zero) == std::ssize(*groups[i]);
    };
    if (!std::ranges::binary_search(brief_columns_, i) && !VisitScalar(groups[i]->layout(), is_zero)) return false;
  }
  return true;
}

std::vector<std::vector<size_t>> AggregateCalls::DistinctSharers() const {
  std::map<std::vector<uint32_t>, std::vector<size_t>> by_arguments;
  for (size_t i = 0; i < calls_.size(); ++i) {
    if (calls_[i].distinct) by_arguments[calls_[i].arguments].push_back(i);
  }
  std::vector<std::vector<size_t>> sharers;
  sharers.reserve(by_arguments.size());
  for (auto& [arguments, members] : by_arguments) sharers.push_back(std::move(members));
  return sharers;
}

void AggregateCalls::AppendResultFields(std::vector<Field>& fields) const {
  for (const BoundCall& call : calls_) fields.push_back({"", call.function.result});
}

GroupColumns AggregateCalls::EmptyGroups(size_t count) const {
  GroupColumns groups;
  AppendEmptyState(state_types_, count, groups);
  return groups;
}

GroupColumns AggregateCalls::DecodeGroups(std::span<std::string_view> stored) const {
  GroupColumns groups = MakeColumns(state_type_);
  DecodeRows(stored, groups);
  return groups;
}

void AggregateCalls::Merge(const GroupColumns& groups, std::span<const ColumnPtr> from, Rows from_rows,
                           Rows to_groups) const {
  int64_t* counts = RowCounts(groups);
  for (size_t i = 0; i < from_rows.size(); ++i) counts[to_groups[i]] += from[0]->at<int64_t>(from_rows[i]);
  for (const BoundCall& call : calls_) {
    if (!call.is_plain_fold()) continue;
    call.function.fold->Merge(StateOf(call, groups), from.subspan(call.first_state, call.state_count), from_rows,
                              to_groups);
  }
}

void FirstRowNumbers(size_t count, std::vector<uint32_t>& rows) {
  rows.resize(count);
  std::iota(rows.begin(), rows.end(), 0);
}

}  // namespace weir
