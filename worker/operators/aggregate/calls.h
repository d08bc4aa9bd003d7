// The aggregate calls of one operator, checked against its input.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/expr/aggregates/function.h"
#include "worker/operators/operator.h"

namespace weir {

struct BoundCall {
  static StatusOr<BoundCall> Make(const v1::AggregateCall& spec, const Type& input, bool retracts, bool wraps);

  // A fold of all its rows, so that parts of a group can be summed up apart.
  bool is_plain_fold() const { return function.fold != nullptr && !distinct; }
  // A fold of distinct values that can be taken out again, as windows slide past them.
  bool slides_distinct() const { return distinct && function.fold != nullptr && function.fold->AllowsRetractions(); }
  std::vector<ColumnPtr> ArgumentsIn(const Batch& batch) const { return batch.Select(arguments).columns; }
  // Removes from `rows` those that its filter or its NULLs leave out.
  void Choose(const Batch& batch, std::vector<uint32_t>& rows) const;

  AggregateFunction function;
  std::vector<uint32_t> arguments;
  Type argument_types;
  std::optional<uint32_t> filter;
  bool distinct = false;
  // Its place among the state columns of all calls.
  size_t first_state = 0;
  size_t state_count = 0;
};

// Some groups, a row for each: the number of rows in it, and then the state of each fold.
using GroupColumns = std::vector<MutableColumnPtr>;

inline int64_t* RowCounts(const GroupColumns& groups) { return groups[0]->mutable_values<int64_t>(); }
inline std::vector<ColumnPtr> Shared(Fold::State columns) { return {columns.begin(), columns.end()}; }
inline Fold::State StateOf(const BoundCall& call, const GroupColumns& groups) {
  return std::span(groups).subspan(call.first_state, call.state_count);
}

class AggregateCalls {
 public:
  static StatusOr<AggregateCalls> Make(const google::protobuf::RepeatedPtrField<v1::AggregateCall>& specs,
                                       const Type& input, bool retracts, bool wraps = false);
  static StatusOr<AggregateCalls> Make(const v1::TableLayout::Aggregate& aggregate, bool wraps = false);

  std::span<const BoundCall> calls() const { return calls_; }
  bool all_plain_folds() const { return std::ranges::all_of(calls_, &BoundCall::is_plain_fold); }
  // Whether overlapping windows can be summed up from slices.
  bool can_share_slices() const {
    return std::ranges::all_of(calls_,
                               [](const BoundCall& call) { return call.is_plain_fold() || call.slides_distinct(); });
  }
  // The DISTINCT calls, by index, in groups that have the same arguments.
  std::vector<std::vector<size_t>> DistinctSharers() const;
  // A ROW of the state columns.
  const Type& state_type() const { return state_type_; }
  // The same without the folds' extensions, and which of the state columns those are.
  const Type& brief_type() const { return brief_type_; }
  std::span<const uint32_t> brief_columns() const { return brief_columns_; }
  bool LacksExtensions(const Type& stored) const;
  // All state columns, for those of the brief type.
  std::vector<ColumnPtr> Extend(std::span<const ColumnPtr> brief) const;
  // Whether the brief columns alone say all.
  bool IsBrief(const GroupColumns& groups) const;
  void AppendResultFields(std::vector<Field>& fields) const;

  GroupColumns EmptyGroups(size_t count) const;
  // From the row encoding. Moves each view past its group.
  GroupColumns DecodeGroups(std::span<std::string_view> stored) const;
  // Adds row from_rows[i] of the state columns `from` to group to_groups[i], one after another. Only the
  // plain folds are merged.
  void Merge(const GroupColumns& groups, std::span<const ColumnPtr> from, Rows from_rows, Rows to_groups) const;

 private:
  std::vector<BoundCall> calls_;
  std::vector<Type> state_types_;
  Type state_type_;
  std::vector<uint32_t> brief_columns_;
  Type brief_type_;
};

// Replaces `rows` with 0, 1, ... up to `count`.
void FirstRowNumbers(size_t count, std::vector<uint32_t>& rows);

}  // namespace weir
