#include <algorithm>
#include <map>
#include <utility>

#include "common/base/strings.h"
#include "sql/optimize/optimizer.h"

namespace weir::sql {
namespace {

// For each node, the columns in which its consumers need a retraction to equal its row.
using Demands = std::map<const Node*, ColumnSet>;

bool IsUnstable(const ExprPtr& expr) { return !IsDeterministic(*expr); }

// The versions of a lookup's table pass from its source to its join on one thread, so no state can stand between.
bool FeedsLookup(const Node& node) {
  if (const auto* scan = node.As<step::Scan>()) return scan->lookup != step::Scan::Lookup::kNone;
  return (node.As<step::Calc>() != nullptr || node.As<step::User>() != nullptr) && FeedsLookup(*node.inputs[0]);
}

bool MustRemember(const Node& node, const ColumnSet& demanded) {
  const auto* calc = node.As<step::Calc>();
  if (calc == nullptr || !node.traits.updating || node.traits.unmatched || FeedsLookup(node)) return false;
  return std::ranges::any_of(calc->filters, IsUnstable) || std::ranges::any_of(calc->items, [&](const auto& item) {
           return demanded.contains(item.id) && IsUnstable(item.expr);
         });
}

ColumnSet DemandOn(const Node& node, size_t input, const ColumnSet& demanded) {
  const auto* write = node.As<step::Write>();
  if (write != nullptr && write->table && write->accepts == ChangeMode::kUpsert) return SetOf(write->primary_key);
  const auto* join = node.As<step::Join>();
  if (join != nullptr && join->strategy == step::Join::Strategy::kTemporal && input == 1) return {};
  const auto* calc = node.As<step::Calc>();
  if (calc == nullptr || MustRemember(node, demanded)) return SetOf(node.inputs[input]->outputs);
  ColumnSet columns;
  for (const ExprPtr& filter : calc->filters) CollectColumns(*filter, columns);
  for (const auto& [id, expr] : calc->items) {
    if (demanded.contains(id)) CollectColumns(*expr, columns);
  }
  return columns;
}

// Computes the unstable parts as columns, remembers those, and then does the rest.
NodePtr WithMemory(step::Calc calc, const NodePtr& input, const ColumnSet& demanded, ColumnTable& columns) {
  const auto first_unstable = std::ranges::find_if(calc.filters, IsUnstable);
  NodePtr node = Filter(input, {calc.filters.begin(), first_unstable}, columns);
  const ExprPtr verdict = JoinConjuncts({first_unstable, calc.filters.end()});
  calc.filters.clear();
  ColumnIds unstable;
  if (verdict) {
    unstable.push_back(columns.AddFor(*verdict));
    node = Extend(node, {{unstable[0], verdict}}, columns);
    calc.filters.push_back(columns.Ref(unstable[0]));
  }
  Assignments values;
  for (auto& [id, expr] : calc.items) {
    if (!demanded.contains(id) || !IsUnstable(expr)) continue;
    unstable.push_back(columns.Copy(id));
    const bool guarded = verdict && CanFail(*expr);
    values.push_back(
        {unstable.back(), guarded ? KnownCall("CASE", {calc.filters[0], expr, MakeNull(expr->type)}) : expr});
    expr = columns.Ref(unstable.back());
  }
  return MakeNode(std::move(calc), {Remembered(Extend(node, values, columns), unstable, input->outputs, {})});
}

bool FiltersUnstably(const Node& node) {
  const auto* calc = node.As<step::Calc>();
  return calc != nullptr && (std::ranges::any_of(calc->filters, IsUnstable) || FiltersUnstably(*node.inputs[0]));
}

Status CheckLookupTable(const step::Join& join, const Node& table, const Span& span, const ColumnTable& columns) {
  if (table.traits.updating && !table.traits.bounded && FiltersUnstably(table)) {
    return SqlError(span,
                    fmt::format("the filter on {} can give another answer when a row is updated or deleted",
                                Quoted(join.versioned_table)),
                    "move it to the condition of the join");
  }
  if (table.traits.unstable.empty() || table.traits.IsUniqueOn(join.RightKeys())) return OkStatus();
  return SqlError(span,
                  fmt::format("an update or a delete in {} would not find its row, as {} can differ between them",
                              Quoted(join.versioned_table), Quoted(columns.name(*table.traits.unstable.begin()))),
                  "join on the table's whole PRIMARY KEY, or leave that column out");
}

}  // namespace

StatusOr<Nodes> SteadyRetractions(const Nodes& roots, ColumnTable& columns) {
  Demands demands;
  const Nodes order = InputsFirst(roots);
  for (size_t i = order.size(); i-- > 0;) {
    const Node& node = *order[i];
    for (size_t input = 0; input < node.inputs.size(); ++input)
      demands[node.inputs[input].get()].merge(DemandOn(node, input, demands[&node]));
  }
  return RewriteUpwards(roots, [&](const NodePtr& node, Nodes inputs) -> StatusOr<NodePtr> {
    if (const auto* join = node->As<step::Join>(); join != nullptr && join->looks_up())
      WEIR_RETURN_IF_ERROR(CheckLookupTable(*join, *inputs[1], node->origin.span, columns));
    const ColumnSet& demanded = demands[node.get()];
    if (!MustRemember(*node, demanded)) return WithInputs(node, std::move(inputs));
    return WithMemory(*node->As<step::Calc>(), inputs[0], demanded, columns);
  });
}

}  // namespace weir::sql
