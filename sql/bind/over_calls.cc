#include "sql/bind/over_calls.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/strings.h"
#include "sql/bind/binder.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

using ast::Term;

BoundAggregate Counter(std::string function) {
  return {.function = std::move(function), .result = Type::BigInt().WithNullable(false)};
}

StatusOr<std::optional<int64_t>> BindFrameBound(const ast::FrameBound& bound, bool rows, const Exprs& order,
                                                const TermBinder& terms) {
  if (bound.kind == ast::FrameBound::Kind::kCurrentRow) return 0;
  if (!bound.distance) return std::nullopt;
  const Term& term = *bound.distance;
  if (!rows && order.empty()) return SqlError(term.span, "a RANGE with a distance needs an ORDER BY");
  const bool in_time = !rows && (order[0]->type.is_timestamp() || order[0]->type.id() == TypeId::kDate);
  if (!rows && !in_time && !order[0]->type.is_integer())
    return NotSupported(term.span, "a RANGE with a distance over " + order[0]->type.ToString());
  WEIR_ASSIGN_OR_RETURN(const int64_t distance, in_time ? terms.BindDuration(term, "a RANGE over time")
                                                        : terms.BindCount(term, "the bound of a frame"));
  if (distance < 0) return SqlError(term.span, "the bound of a frame cannot be negative");
  return bound.kind == ast::FrameBound::Kind::kPreceding ? -distance : distance;
}

bool SameOrder(const SortKey& a, const SortKey& b) {
  return a.column == b.column && a.descending == b.descending && a.nulls_first == b.nulls_first;
}

}  // namespace

StatusOr<ast::WindowSpec> OverCalls::WithBase(ast::WindowSpec spec, size_t visible) const {
  while (spec.base) {
    const std::span<const ast::NamedWindow> earlier = named_.first(visible);
    const auto base =
        std::ranges::find_if(earlier, [&](const ast::NamedWindow& one) { return one.name.text == spec.base->text; });
    if (base == earlier.end())
      return SqlError(spec.base->span, fmt::format("unknown window {}", Quoted(spec.base->text)));
    if (spec.partition_by.empty()) spec.partition_by = base->spec.partition_by;
    if (spec.order_by.empty()) spec.order_by = base->spec.order_by;
    if (!spec.frame) spec.frame = base->spec.frame;
    spec.base = base->spec.base;
    visible = base - earlier.begin();
  }
  return spec;
}

StatusOr<OverCalls::BoundWindow> OverCalls::BindWindow(const ast::WindowSpec& written, const TermBinder& terms) const {
  WEIR_ASSIGN_OR_RETURN(const ast::WindowSpec spec, WithBase(written, named_.size()));
  BoundWindow window{.span = spec.span};
  WEIR_ASSIGN_OR_RETURN(window.keys, terms.BindAll(spec.partition_by));
  for (const ast::OrderItem& item : spec.order_by) {
    WEIR_ASSIGN_OR_RETURN(window.order_values.emplace_back(), terms.Bind(*item.term));
    window.order.push_back(SortKeyOf(item, 0));
  }
  if (!spec.frame) {
    window.frame.upper = 0;
    return window;
  }
  const auto& [rows, lower, upper] = *spec.frame;
  window.frame.rows = rows;
  WEIR_ASSIGN_OR_RETURN(window.frame.lower, BindFrameBound(lower, rows, window.order_values, terms));
  WEIR_ASSIGN_OR_RETURN(window.frame.upper, BindFrameBound(upper, rows, window.order_values, terms));
  if (!rows && (lower.distance || upper.distance) && window.order.size() != 1)
    return SqlError(spec.span, "a RANGE with a distance takes one ORDER BY key");
  if ((!lower.distance && lower.kind == ast::FrameBound::Kind::kFollowing) ||
      (!upper.distance && upper.kind == ast::FrameBound::Kind::kPreceding) ||
      window.frame.lower.value_or(INT64_MIN) > window.frame.upper.value_or(INT64_MAX)) {
    return SqlError(spec.span, "this frame ends before it begins");
  }
  return window;
}

StatusOr<ExprPtr> OverCalls::Bind(const Term& call, const TermBinder& terms) {
  WEIR_ASSIGN_OR_RETURN(const BoundWindow window, BindWindow(*call.over, terms));
  if (terms.IsAggregate(call)) {
    WEIR_ASSIGN_OR_RETURN(BoundAggregate aggregate, terms.BindAggregate(call));
    return Add(std::move(aggregate), window);
  }
  const std::string& name = call.function;
  if (call.distinct || call.filter) return SqlError(call.span, fmt::format("{} takes no DISTINCT or FILTER", name));
  if (name == "LAG" || name == "LEAD") return BindNeighbour(call, window, terms);
  const bool distributes = name == "NTILE" || name == "PERCENT_RANK" || name == "CUME_DIST";
  if (name.starts_with("LAG ") || name.starts_with("LEAD ") || name == "NTH_VALUE")
    return NotSupported(call.span, name);
  if (!distributes && !RankFunctionNamed(name))
    return SqlError(call.span, fmt::format("{} is not an aggregate or a window function, so it takes no OVER", name));
  if (call.arguments.size() != (name == "NTILE" ? 1 : 0))
    return SqlError(call.span, fmt::format("{} takes {}", name, name == "NTILE" ? "one argument" : "no arguments"));
  return distributes ? BindDistribution(call, window, terms) : Add(Counter(name), window);
}

StatusOr<ExprPtr> OverCalls::BindNeighbour(const Term& call, const BoundWindow& window, const TermBinder& terms) {
  if (call.arguments.empty() || call.arguments.size() > 3)
    return SqlError(call.span, call.function + " takes a value, an optional offset and an optional default");
  WEIR_ASSIGN_OR_RETURN(Exprs arguments, terms.BindAll(call.arguments));
  WEIR_ASSIGN_OR_RETURN(
      const int64_t offset,
      arguments.size() < 2 ? 1 : terms.BindCount(*call.arguments[1], "the offset of " + call.function));
  const Type type = arguments[0]->type.WithNullable(true);
  Exprs inputs = {arguments[0]};
  if (arguments.size() == 3) {
    WEIR_ASSIGN_OR_RETURN(
        inputs.emplace_back(),
        At(call.arguments[2]->span, MakeImplicitCast(arguments[2], type, "the default of " + call.function)));
  }
  return Add({.function = call.function, .arguments = std::move(inputs), .result = type}, window, offset);
}

// These three follow from ranks and counts.
StatusOr<ExprPtr> OverCalls::BindDistribution(const Term& call, BoundWindow window, const TermBinder& terms) {
  const auto number = [](int64_t value) { return MakeInteger(value, Type::BigInt()); };
  const auto apply = [](std::string_view function, const ExprPtr& a, const ExprPtr& b) {
    return KnownCall(function, {a, b});
  };
  window.frame = {};
  const ExprPtr total = Add(Counter("COUNT"), window);
  window.frame.upper = 0;
  if (call.function == "CUME_DIST") return apply("/", *MakeCast(Add(Counter("COUNT"), window), Type::Double()), total);
  const ExprPtr before = apply("-", Add(Counter(call.function == "NTILE" ? "ROW_NUMBER" : "RANK"), window), number(1));
  if (call.function == "PERCENT_RANK")
    return apply("/", *MakeCast(before, Type::Double()), apply("GREATEST", apply("-", total, number(1)), number(1)));
  WEIR_ASSIGN_OR_RETURN(const int64_t tiles, terms.BindCount(*call.arguments[0], "the argument of NTILE"));
  if (tiles == 0) return SqlError(call.span, "NTILE needs at least one tile");
  // The first `larger` tiles have one row more than the others.
  const ExprPtr size = apply("/", total, number(tiles));
  const ExprPtr larger = apply("%", total, number(tiles));
  const ExprPtr among_larger = apply("/", before, apply("+", size, number(1)));
  const ExprPtr among_smaller = apply("/", apply("-", before, larger), apply("GREATEST", size, number(1)));
  return apply("+", apply("GREATEST", among_larger, among_smaller), number(1));
}

ExprPtr OverCalls::Add(BoundAggregate function, const BoundWindow& window, int64_t offset) {
  const ColumnId id =
      context_.columns.Add(fmt::format("{}${}", function.LowerCaseName(), calls_.size()), function.result);
  calls_.push_back({id, std::move(function), offset, window});
  return context_.columns.Ref(id);
}

ColumnSet OverCalls::ids() const {
  ColumnSet ids;
  for (const Call& call : calls_) ids.insert(call.id);
  return ids;
}

Status OverCalls::RewriteInputs(const std::function<StatusOr<ExprPtr>(const ExprPtr&)>& rewrite) {
  for (Call& call : calls_) {
    for (Exprs* exprs : {&call.function.arguments, &call.window.keys, &call.window.order_values}) {
      for (ExprPtr& expr : *exprs) {
        WEIR_ASSIGN_OR_RETURN(expr, rewrite(expr));
      }
    }
    if (!call.function.filter) continue;
    WEIR_ASSIGN_OR_RETURN(call.function.filter, rewrite(call.function.filter));
  }
  return OkStatus();
}

// Calls with equal windows share a step. Each rank has its own, and comes last, where a filter can make a Top-N of it.
StatusOr<NodePtr> OverCalls::Apply(NodePtr node) const {
  Projector projector(std::move(node), context_.columns);
  std::vector<std::pair<step::Over, Span>> steps;
  for (const bool ranks : {false, true}) {
    for (const Call& call : calls_) {
      if (RankFunctionNamed(call.function.function).has_value() != ranks) continue;
      step::Over over{projector.AddAll(call.window.keys), call.window.order, call.window.frame};
      for (size_t i = 0; i < over.order.size(); ++i) over.order[i].column = projector.Add(call.window.order_values[i]);
      auto shared = std::ranges::find_if(steps, [&](const auto& other) {
        return !ranks && other.first.keys == over.keys && other.first.frame == over.frame &&
               std::ranges::equal(other.first.order, over.order, SameOrder);
      });
      if (shared == steps.end()) shared = steps.insert(shared, {std::move(over), call.window.span});
      shared->first.calls.emplace_back(call.function.Place(call.id, projector)).offset = call.offset;
      if (std::cmp_greater(steps.size(), kMaxPlanDepth))
        return SqlError(call.window.span, fmt::format("this query has more than {} windows and ranks", kMaxPlanDepth));
    }
  }
  node = projector.Finish();
  for (auto& [over, span] : steps) node = MakeNode(std::move(over), {node}, {span});
  return node;
}

}  // namespace weir::sql
