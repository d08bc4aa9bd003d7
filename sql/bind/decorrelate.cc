// Where a subquery uses its outer row only in filters at its top, those become the join's
// conditions. Otherwise it is computed for all outer values at once: they enter at the bottom as
// columns, every step keeps them apart, and the join matches on them.
#include "sql/bind/decorrelate.h"

#include <algorithm>

#include "sql/script_limits.h"

namespace weir::sql {
namespace {

using JoinKind = step::Join::Kind;

// What the aggregate gives for no rows, where a join has left NULL.
ExprPtr ValueOrEmpty(const std::string& function, ExprPtr value) {
  if (function != "COUNT" && function != "APPROX_COUNT_DISTINCT") return value;
  return KnownCall("COALESCE", {std::move(value), MakeInteger(0, Type::BigInt())});
}

class Decorrelator {
 public:
  Decorrelator(NodePtr outer, const Node& inner, const Origin& origin, ColumnTable& columns)
      : outer_(std::move(outer)), origin_(origin), columns_(columns) {
    for (const ColumnId id : outer_->outputs) {
      if (inner.free_columns.contains(id)) correlated_.push_back(id);
    }
    correlated_set_ = SetOf(correlated_);
  }

  // If `inner` is an aggregate without keys and `pads_empty_group`, the caller supplies its row for no input.
  StatusOr<NodePtr> Join(step::Join join, const NodePtr& inner, bool pads_empty_group) {
    Exprs lifted;
    if (NodePtr independent = LiftFilters(inner, lifted)) {
      Append(join.conditions, lifted);
      return MakeNode(std::move(join), {outer_, std::move(independent)}, origin_);
    }
    padded_aggregate_ = pads_empty_group ? inner.get() : nullptr;
    WEIR_ASSIGN_OR_RETURN(const Widened widened, Widen(inner));
    MatchOn(correlated_, widened.copies, join);
    return MakeNode(std::move(join), {outer_, widened.node}, origin_);
  }

 private:
  // A subquery's rows for all outer values, which are in `copies`, one for each of `correlated_`.
  struct Widened {
    NodePtr node;
    ColumnIds copies;
  };

  bool Depends(const Node& node) const { return Overlap(node.free_columns, correlated_set_); }
  bool Depends(const Expr& expr) const { return Overlap(ColumnsOf(expr), correlated_set_); }

  static void MatchOn(const ColumnIds& left, const ColumnIds& right, step::Join& join) {
    for (size_t i = 0; i < left.size(); ++i) join.keys.push_back({left[i], right[i], /*null_safe=*/true});
  }

  // Null if something other than filters in a chain of Calcs depends on the outer row.
  NodePtr LiftFilters(const NodePtr& node, Exprs& lifted) {
    if (!Depends(*node)) return node;
    const auto* calc = node->As<step::Calc>();
    if (calc == nullptr || std::ranges::any_of(calc->items, [&](const auto& item) { return Depends(*item.expr); })) {
      return nullptr;
    }
    NodePtr input = LiftFilters(node->inputs[0], lifted);
    if (!input) return nullptr;

    step::Calc rest{.items = calc->items};
    for (const ExprPtr& filter : calc->filters) (Depends(*filter) ? lifted : rest.filters).push_back(filter);
    ColumnSet needed;
    for (const ExprPtr& filter : lifted) CollectColumns(*filter, needed);
    Substitution carried;
    for (const ColumnId id : input->outputs) {
      if (!needed.contains(id)) continue;
      rest.items.push_back({columns_.Copy(id), columns_.Ref(id)});
      carried[id] = columns_.Ref(rest.items.back().id);
    }
    for (ExprPtr& filter : lifted) filter = Substitute(filter, carried);
    return MakeNode(std::move(rest), {std::move(input)});
  }

  // The distinct outer values.
  Widened Domain() {
    if (!domain_) domain_ = MakeNode(step::Aggregate{.keys = correlated_}, {outer_}, origin_);
    Assignments items;
    for (const ColumnId id : correlated_) items.push_back({columns_.Copy(id), columns_.Ref(id)});
    NodePtr renamed = Project(domain_, std::move(items));
    return {renamed, renamed->outputs};
  }

  void UseCopies(const ColumnIds& copies, ExprPtr& expr) const {
    Substitution substitution;
    for (size_t i = 0; i < copies.size(); ++i) substitution[correlated_[i]] = columns_.Ref(copies[i]);
    expr = Substitute(expr, substitution);
  }

  StatusOr<Widened> Widen(const NodePtr& node) {
    // Shared nodes are widened at each use.
    if (++steps_ > kMaxOperators) return SqlError(origin_.span, "this correlated subquery is too large");
    if (!Depends(*node)) {
      const Widened domain = Domain();
      return Widened{MakeNode(step::Join{}, {node, domain.node}, origin_), domain.copies};
    }
    if (const auto* calc = node->As<step::Calc>()) return WidenCalc(*calc, node->inputs[0]);
    if (const auto* join = node->As<step::Join>()) return WidenJoin(*join, *node);
    if (const auto* all = node->As<step::Union>()) return WidenUnion(*all, *node);
    if (node->As<step::Match>() != nullptr) return NotSupported(origin_.span, "a correlated MATCH_RECOGNIZE");

    WEIR_ASSIGN_OR_RETURN(const Widened input, Widen(node->inputs[0]));
    const auto* aggregate = node->As<step::Aggregate>();
    if (aggregate != nullptr && aggregate->keys.empty() && node.get() != padded_aggregate_) {
      return WidenGlobalAggregate(*aggregate, input);
    }
    Step step = node->step;
    std::visit(
        [&](auto& keyed) {
          if constexpr (requires { Append(keyed.keys, input.copies); }) {
            Append(keyed.keys, input.copies);
          }
        },
        step);
    return Widened{MakeNode(std::move(step), {input.node}, node->origin), input.copies};
  }

  // If filters equate every outer value with an expression over the input, those expressions serve
  // as the copies, and the domain is not needed.
  std::optional<Widened> CopiesFromEqualities(const NodePtr& input, Exprs& filters) {
    if (Depends(*input)) return std::nullopt;
    Exprs remaining = filters;
    Assignments copies;
    for (const ColumnId id : correlated_) {
      ExprPtr equal;
      const auto equates = [&](const ExprPtr& filter) {
        for (size_t side = 0; side < 2 && filter->IsCall("="); ++side) {
          const Expr& outer_value = *filter->arguments[side];
          equal = filter->arguments[1 - side];
          if (IsColumn(outer_value) && outer_value.column == id && equal->type == outer_value.type &&
              !Depends(*equal)) {
            return true;
          }
        }
        return false;
      };
      const auto filter = std::ranges::find_if(remaining, equates);
      if (filter == remaining.end()) return std::nullopt;
      copies.push_back({columns_.Copy(id), equal});
      *filter = KnownCall("IS NOT NULL", {columns_.Ref(copies.back().id)});
    }
    filters = std::move(remaining);
    Widened widened{Extend(input, copies, columns_)};
    for (const Assignment& copy : copies) widened.copies.push_back(copy.id);
    return widened;
  }

  StatusOr<Widened> WidenCalc(step::Calc calc, const NodePtr& old_input) {
    std::optional<Widened> input = CopiesFromEqualities(old_input, calc.filters);
    if (!input) {
      WEIR_ASSIGN_OR_RETURN(input, Widen(old_input));
    }
    for (ExprPtr& filter : calc.filters) UseCopies(input->copies, filter);
    for (Assignment& item : calc.items) UseCopies(input->copies, item.expr);
    Append(calc.items, PassThrough(input->copies, columns_));
    return Widened{MakeNode(std::move(calc), {input->node}), input->copies};
  }

  StatusOr<Widened> WidenJoin(step::Join join, const Node& node) {
    // A side whose unmatched rows are kept must have them for every outer value.
    const bool widens_right = Depends(*node.inputs[1]) || join.pads_left();
    const bool widens_left =
        Depends(*node.inputs[0]) || !widens_right || (join.kind != JoinKind::kInner && join.kind != JoinKind::kRight);
    Widened left{node.inputs[0]};
    Widened right{node.inputs[1]};
    if (widens_left) {
      WEIR_ASSIGN_OR_RETURN(left, Widen(left.node));
    }
    if (widens_right) {
      WEIR_ASSIGN_OR_RETURN(right, Widen(right.node));
    }
    if (widens_left && widens_right) MatchOn(left.copies, right.copies, join);
    ColumnIds copies = widens_left && !join.pads_left() ? left.copies : right.copies;
    for (ExprPtr& condition : join.conditions) UseCopies(copies, condition);

    Assignments merged;
    for (size_t i = 0; i < copies.size() && join.kind == JoinKind::kFull; ++i) {
      copies[i] = columns_.Copy(copies[i]);
      merged.push_back(
          {copies[i], KnownCall("COALESCE", {columns_.Ref(left.copies[i]), columns_.Ref(right.copies[i])})});
    }
    return Widened{Extend(MakeNode(std::move(join), {left.node, right.node}, node.origin), merged, columns_), copies};
  }

  StatusOr<Widened> WidenUnion(step::Union all, const Node& node) {
    Nodes inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      WEIR_ASSIGN_OR_RETURN(const Widened input, Widen(node.inputs[i]));
      inputs.push_back(input.node);
      Append(all.sources[i], input.copies);
    }
    ColumnIds copies;
    for (const ColumnId id : correlated_) copies.push_back(columns_.Copy(id));
    Append(all.ids, copies);
    return Widened{MakeNode(std::move(all), std::move(inputs), node.origin), copies};
  }

  // It has a row even for the outer values that have no input.
  Widened WidenGlobalAggregate(step::Aggregate aggregate, const Widened& input) {
    const Widened domain = Domain();
    Assignments items = PassThrough(domain.copies, columns_);
    for (AggregateCall& call : aggregate.calls) {
      const ColumnId result = std::exchange(call.id, columns_.Copy(call.id));
      items.push_back({result, ValueOrEmpty(call.function, columns_.Ref(call.id))});
    }
    aggregate.keys = input.copies;
    step::Join join{.kind = JoinKind::kLeft};
    MatchOn(domain.copies, input.copies, join);
    NodePtr groups = MakeNode(std::move(aggregate), {input.node}, origin_);
    return {Project(MakeNode(std::move(join), {domain.node, std::move(groups)}, origin_), std::move(items)),
            domain.copies};
  }

  NodePtr outer_;
  Origin origin_;
  ColumnTable& columns_;
  ColumnIds correlated_;
  ColumnSet correlated_set_;
  NodePtr domain_;
  const Node* padded_aggregate_ = nullptr;
  size_t steps_ = 0;
};

// If `node` is Calcs without filters over an aggregate without keys, gives that aggregate, and
// rewrites `value` to be over it.
NodePtr PeelToGlobalAggregate(NodePtr node, ExprPtr& value) {
  ExprPtr peeled = value;
  while (const auto* calc = node->As<step::Calc>()) {
    peeled = Substitute(peeled, SubstitutionOf(calc->items));
    if (!calc->filters.empty() || !FitsIn(*peeled, kMaxExpressionNodes / 100, kMaxExpressionDepth)) return nullptr;
    node = node->inputs[0];
  }
  const auto* aggregate = node->As<step::Aggregate>();
  if (aggregate == nullptr || !aggregate->keys.empty()) return nullptr;
  value = std::move(peeled);
  return node;
}

}  // namespace

StatusOr<NodePtr> CorrelatedJoin(step::Join join, NodePtr outer, const NodePtr& inner, const Origin& origin,
                                 ColumnTable& columns) {
  return Decorrelator(std::move(outer), *inner, origin, columns)
      .Join(std::move(join), inner, /*pads_empty_group=*/false);
}

StatusOr<NodePtr> AttachScalar(const NodePtr& outer, const NodePtr& inner, ColumnId value, ColumnId result,
                               const Origin& origin, ColumnTable& columns) {
  ExprPtr expr = columns.Ref(value);
  NodePtr single = PeelToGlobalAggregate(inner, expr);
  if (single) {
    Substitution padded;
    for (const AggregateCall& call : single->As<step::Aggregate>()->calls) {
      padded[call.id] = ValueOrEmpty(call.function, MakeColumnRef(call.id, columns.type(call.id).WithNullable(true)));
    }
    expr = Substitute(expr, padded);
  } else if (inner->traits.IsUniqueOn({})) {
    single = inner;
  } else {
    const ColumnId only = columns.Copy(result);
    single = MakeNode(step::Aggregate{.calls = {{only, "SINGLE_VALUE", {value}}}}, {inner}, origin);
    expr = columns.Ref(only);
  }
  WEIR_ASSIGN_OR_RETURN(
      NodePtr joined,
      Decorrelator(outer, *single, origin, columns).Join({.kind = JoinKind::kLeft}, single, /*pads_empty_group=*/true));
  Assignments items = PassThrough(outer->outputs, columns);
  items.push_back({result, std::move(expr)});
  return Project(std::move(joined), std::move(items));
}

}  // namespace weir::sql
