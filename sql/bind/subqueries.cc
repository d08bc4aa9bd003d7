#include "sql/bind/subqueries.h"

#include <utility>

#include "sql/bind/decorrelate.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

using ast::Term;

void CollectConjuncts(const Term& condition, std::vector<const Term*>& conjuncts) {
  if (condition.IsCall("AND") && !condition.arguments.empty()) {
    for (const ast::TermPtr& part : condition.arguments) CollectConjuncts(*part, conjuncts);
  } else {
    conjuncts.push_back(&condition);
  }
}

// Like Filter, but adds no step to one that only filters.
NodePtr FilterFurther(const NodePtr& node, const Exprs& conditions, const ColumnTable& columns) {
  const auto* calc = node->As<step::Calc>();
  if (conditions.empty() || calc == nullptr || calc->filters.empty() || node->outputs != node->inputs[0]->outputs)
    return Filter(node, conditions, columns);
  Exprs filters = calc->filters;
  Append(filters, conditions);
  return Filter(node->inputs[0], filters, columns);
}

Status CheckSubqueryDepth(const Node& node, const Span& span) {
  return node.depth <= kMaxPlanDepth ? OkStatus() : SqlError(span, "this query has too many subqueries");
}

}  // namespace

TermBinder::Extension Subqueries::AsExtension() {
  return [this](const Term& term) { return Bind(term, TermBinder(binder_.context(), scope_, "IN", AsExtension())); };
}

StatusOr<ExprPtr> Subqueries::Bind(const Term& term, const TermBinder& terms) {
  if (!term.query) return nullptr;
  if (term.kind == Term::Kind::kQuantified) {
    WEIR_ASSIGN_OR_RETURN(const Comparison comparison, BindComparison(term, terms));
    ExprPtr found = Exists(comparison.inner.node, comparison.condition, term.span);
    if (!comparison.condition->type.nullable()) return found;
    return KnownCall("CASE", {found, MakeBoolean(true), SomeUnknown(comparison, term.span), MakeNull(Type::Boolean()),
                              MakeBoolean(false)});
  }
  WEIR_ASSIGN_OR_RETURN(const BoundQuery inner, binder_.BindQuery(*term.query, &scope_));
  if (term.kind == Term::Kind::kExists) return Exists(inner.node, MakeBoolean(true), term.span);
  if (inner.columns.size() != 1) {
    return SqlError(term.span,
                    fmt::format("a subquery that stands for a value has one column, not {}", inner.columns.size()));
  }
  const NamedColumn& column = inner.columns[0];
  pending_.push_back({binder_.columns().Add(column.name, column.type.WithNullable(true)), inner.node, column.id,
                      MakeBoolean(true), term.span});
  return binder_.columns().Ref(pending_.back().result);
}

StatusOr<Subqueries::Comparison> Subqueries::BindComparison(const Term& term, const TermBinder& terms) {
  Comparison comparison;
  WEIR_ASSIGN_OR_RETURN(const ExprPtr left, terms.Bind(*term.arguments[0]));
  WEIR_ASSIGN_OR_RETURN(comparison.inner, binder_.BindQuery(*term.query, &scope_));
  Exprs values;
  for (const NamedColumn& column : comparison.inner.columns) values.push_back(column.Ref());
  const bool by_field = left->IsCall("ROW") && !values.empty() && values[0]->type.id() != TypeId::kRow;
  comparison.operands = by_field ? left->arguments : Exprs{left};
  if (comparison.operands.size() != values.size()) {
    return SqlError(term.span, fmt::format("the subquery has {} columns, but is compared with {}", values.size(),
                                           comparison.operands.size()));
  }
  WEIR_ASSIGN_OR_RETURN(const ExprPtr outer_row, At(term.span, MakeCall("ROW", comparison.operands)));
  WEIR_ASSIGN_OR_RETURN(const ExprPtr inner_row, At(term.span, MakeCall("ROW", std::move(values))));
  WEIR_ASSIGN_OR_RETURN(comparison.condition, At(term.span, Compare(term.function, outer_row, inner_row)));
  return comparison;
}

ExprPtr Subqueries::Exists(const NodePtr& inner, const ExprPtr& condition, const Span& span) {
  pending_.push_back({binder_.columns().Add("found", Type::Boolean()), inner, std::nullopt, condition, span});
  return KnownCall("IS NOT NULL", {binder_.columns().Ref(pending_.back().result)});
}

ExprPtr Subqueries::SomeUnknown(const Comparison& comparison, const Span& span) {
  const NodePtr& inner = comparison.inner.node;
  if (comparison.operands.size() > 1) return Exists(inner, KnownCall("IS NULL", {comparison.condition}), span);
  // Asked side by side, this needs no join of every row with every other.
  const ExprPtr& operand = comparison.operands[0];
  const NamedColumn& value = comparison.inner.columns[0];
  Exprs causes = {MakeBoolean(false), MakeBoolean(false)};
  if (operand->type.nullable())
    causes[0] = KnownCall("AND", {KnownCall("IS NULL", {operand}), Exists(inner, MakeBoolean(true), span)});
  if (value.type.nullable()) causes[1] = Exists(inner, KnownCall("IS NULL", {value.Ref()}), span);
  return KnownCall("OR", std::move(causes));
}

Status Subqueries::RewriteOperands(const std::function<StatusOr<ExprPtr>(const ExprPtr&)>& rewrite) {
  for (Pending& subquery : pending_) {
    WEIR_ASSIGN_OR_RETURN(subquery.condition, rewrite(subquery.condition));
  }
  return OkStatus();
}

StatusOr<NodePtr> Subqueries::AttachThoseOver(NodePtr node, const ColumnSet& unavailable) {
  ColumnSet waiting = unavailable;
  for (Pending& subquery : std::exchange(pending_, {})) {
    if (Overlap(subquery.inner->free_columns, waiting) || Overlap(ColumnsOf(*subquery.condition), waiting)) {
      waiting.insert(subquery.result);
      pending_.push_back(std::move(subquery));
      continue;
    }
    WEIR_ASSIGN_OR_RETURN(node, Attach(node, subquery));
    WEIR_RETURN_IF_ERROR(CheckSubqueryDepth(*node, subquery.span));
  }
  return node;
}

StatusOr<NodePtr> Subqueries::Attach(const NodePtr& node, const Pending& subquery) {
  ColumnTable& columns = binder_.columns();
  const Origin origin{subquery.span};
  if (subquery.value) return AttachScalar(node, subquery.inner, *subquery.value, subquery.result, origin, columns);
  const NodePtr marked =
      Project(Filter(subquery.inner, {subquery.condition}, columns), {{subquery.result, MakeBoolean(true)}});
  const NodePtr once = MakeNode(step::Aggregate{.keys = {subquery.result}}, {marked}, origin);
  return CorrelatedJoin({.kind = step::Join::Kind::kLeft}, node, once, origin, columns);
}

StatusOr<NodePtr> Subqueries::FilterBy(NodePtr node, const Term& condition) {
  ColumnTable& columns = binder_.columns();
  const TermBinder terms(binder_.context(), scope_, "WHERE", AsExtension());
  std::vector<const Term*> conjuncts;
  CollectConjuncts(condition, conjuncts);
  // Conditions in a row share one step, which is made only when a join or the end comes.
  Exprs filters;
  const auto filtered = [&] { return FilterFurther(node, std::exchange(filters, {}), columns); };
  for (const Term* conjunct : conjuncts) {
    const bool negated = conjunct->IsCall("NOT") && conjunct->arguments.size() == 1;
    const Term& test = negated ? *conjunct->arguments[0] : *conjunct;
    step::Join join{.kind = negated ? step::Join::Kind::kAnti : step::Join::Kind::kSemi};
    ExprPtr rest;
    if (test.kind == Term::Kind::kExists) {
      WEIR_ASSIGN_OR_RETURN(const BoundQuery inner, binder_.BindQuery(*test.query, &scope_));
      WEIR_ASSIGN_OR_RETURN(node, CorrelatedJoin(std::move(join), filtered(), inner.node, {test.span}, columns));
    } else if (test.kind == Term::Kind::kQuantified) {
      WEIR_ASSIGN_OR_RETURN(const Comparison comparison, BindComparison(test, terms));
      WEIR_ASSIGN_OR_RETURN(node, AttachThoseOver(filtered()));
      SplitConjuncts(comparison.condition, join.conditions);
      WEIR_ASSIGN_OR_RETURN(node, CorrelatedJoin(std::move(join), node, comparison.inner.node, {test.span}, columns));
      if (negated && comparison.condition->type.nullable())
        rest = KnownCall("NOT", {SomeUnknown(comparison, test.span)});
    } else {
      WEIR_ASSIGN_OR_RETURN(rest, terms.BindCondition(*conjunct));
    }
    if (test.query) WEIR_RETURN_IF_ERROR(CheckSubqueryDepth(*node, test.span));
    if (!pending_.empty()) {
      WEIR_ASSIGN_OR_RETURN(node, AttachThoseOver(filtered()));
    }
    if (rest) filters.push_back(std::move(rest));
  }
  return filtered();
}

}  // namespace weir::sql
