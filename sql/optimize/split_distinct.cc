// The values that a group has seen are kept by the subtask that owns the group, so a few groups use a few subtasks.
// Split off, they are kept by group and value, and the aggregate gets each one once, as a row of its own:
//
//   input --+-- each row, for the calls without DISTINCT ----------------+-- UNION ALL -- aggregate, with no DISTINCT
//           '-- Expand, a row for each set of values -- SELECT DISTINCT -'
//
// Both aggregates can then have combiners.
#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "common/expr/aggregate.h"
#include "sql/optimize/optimizer.h"

namespace weir::sql {
namespace {

// Rows reach the aggregate in another order, which makes no difference to the functions that can be combined.
bool CanSplit(const step::Aggregate& aggregate, const ColumnTable& columns) {
  const auto combines = [&](const AggregateCall& call) {
    std::vector<Type> types;
    types.reserve(call.arguments.size());
    for (const ColumnId id : call.arguments) types.push_back(columns.type(id));
    return call.user == nullptr && PartialAggregateTypes(call.function, types).has_value();
  };
  return !aggregate.window && std::ranges::any_of(aggregate.calls, &AggregateCall::distinct) &&
         std::ranges::all_of(aggregate.calls, combines);
}

class Splitter {
 public:
  Splitter(step::Aggregate aggregate, NodePtr input, const Origin& origin, ColumnTable& columns)
      : aggregate_(std::move(aggregate)),
        input_(std::move(input)),
        origin_(origin),
        columns_(columns),
        set_number_(columns.Add("distinct_set", Type::Int().WithNullable(false))) {}

  NodePtr Split() {
    for (const AggregateCall& call : aggregate_.calls) {
      if (call.distinct) NoteSet(call);
    }
    const NodePtr values = DistinctValues();
    for (const ColumnId key : aggregate_.keys) AddToUnion(key, columns_.Ref(key), columns_.Ref(key));
    for (AggregateCall& call : aggregate_.calls) call.distinct ? ReadValues(call) : ReadRows(call);
    Nodes sides = {Project(input_, std::move(of_rows_)), Project(values, std::move(of_values_))};
    both_.sources = {sides[0]->outputs, sides[1]->outputs};
    return MakeNode(std::move(aggregate_), {MakeNode(std::move(both_), std::move(sides), origin_)}, origin_);
  }

 private:
  // Calls with the same arguments and filter count the same values.
  using Set = std::pair<ColumnIds, std::optional<ColumnId>>;

  ExprPtr NumberOf(const Set& set) const {
    return MakeInteger(std::ranges::find(sets_, set) - sets_.begin(), columns_.type(set_number_));
  }
  ColumnId NullableCopy(ColumnId id) { return columns_.Add(columns_.name(id), columns_.type(id).WithNullable(true)); }
  ExprPtr NullOf(ColumnId id) const { return MakeNull(columns_.type(id).WithNullable(true)); }

  void NoteSet(const AggregateCall& call) {
    const Set set = {call.arguments, call.filter};
    if (std::ranges::count(sets_, set) == 0) sets_.push_back(set);
    for (const ColumnId id : call.arguments) {
      if (!value_columns_.contains(id)) value_columns_[id] = NullableCopy(id);
    }
  }

  NodePtr DistinctValues() {
    const ColumnId counts = columns_.Add("counts", Type::Boolean());
    step::Expand expand{.ids = {counts, set_number_}};
    for (const auto& [argument, value] : value_columns_) expand.ids.push_back(value);
    for (const Set& set : sets_) {
      Exprs& variant = expand.variants.emplace_back();
      variant = {set.second ? columns_.Ref(*set.second) : MakeBoolean(true), NumberOf(set)};
      for (const auto& [argument, value] : value_columns_)
        variant.push_back(Contains(set.first, argument) ? columns_.Ref(argument) : NullOf(argument));
    }
    step::Aggregate distinct{.keys = aggregate_.keys};
    distinct.keys.insert(distinct.keys.end(), expand.ids.begin() + 1, expand.ids.end());
    NodePtr rows = MakeNode(std::move(expand), {input_}, origin_);
    if (std::ranges::any_of(sets_, [](const Set& set) { return set.second.has_value(); }))
      rows = Filter(rows, {columns_.Ref(counts)}, columns_);
    return MakeNode(std::move(distinct), {std::move(rows)}, origin_);
  }

  ColumnId AddToUnion(ColumnId id, ExprPtr of_rows, ExprPtr of_values) {
    both_.ids.push_back(id);
    of_rows_.push_back({columns_.Copy(id), std::move(of_rows)});
    of_values_.push_back({columns_.Copy(id), std::move(of_values)});
    return id;
  }
  ColumnId AddFilter(const AggregateCall& call, ExprPtr of_rows, ExprPtr of_values) {
    return AddToUnion(columns_.Add("for_" + columns_.name(call.id), Type::Boolean()), std::move(of_rows),
                      std::move(of_values));
  }

  void ReadRows(AggregateCall& call) {
    call.filter = AddFilter(call, call.filter ? columns_.Ref(*call.filter) : MakeBoolean(true), MakeBoolean(false));
    for (ColumnId& id : call.arguments) id = AddToUnion(NullableCopy(id), columns_.Ref(id), NullOf(id));
  }

  void ReadValues(AggregateCall& call) {
    const ExprPtr is_own = KnownCall("=", {columns_.Ref(set_number_), NumberOf({call.arguments, call.filter})});
    call.filter = AddFilter(call, MakeBoolean(false), is_own);
    for (ColumnId& id : call.arguments)
      id = AddToUnion(NullableCopy(id), NullOf(id), columns_.Ref(value_columns_.at(id)));
    call.distinct = false;
  }

  step::Aggregate aggregate_;
  const NodePtr input_;
  const Origin origin_;
  ColumnTable& columns_;
  const ColumnId set_number_;
  std::vector<Set> sets_;
  // For each argument of a DISTINCT call, a column that is NULL in the sets that lack it.
  std::map<ColumnId, ColumnId> value_columns_;
  step::Union both_;
  Assignments of_rows_;
  Assignments of_values_;
};

}  // namespace

Nodes SplitDistinct(const Nodes& roots, ColumnTable& columns) {
  return *RewriteUpwards(roots, [&](const NodePtr& node, Nodes inputs) {
    const auto* aggregate = node->As<step::Aggregate>();
    if (aggregate == nullptr || !CanSplit(*aggregate, columns)) return WithInputs(node, std::move(inputs));
    return Splitter(*aggregate, inputs[0], node->origin, columns).Split();
  });
}

}  // namespace weir::sql
