#include "sql/bind/select_binder.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/strings.h"
#include "sql/bind/grouping.h"
#include "sql/bind/over_calls.h"
#include "sql/bind/subqueries.h"

namespace weir::sql {
namespace {

using ast::Term;

// Hints that choose among Flink's ways to run a join, none of which changes a result.
constexpr std::array<std::string_view, 6> kTuningHints = {"BROADCAST", "SHUFFLE_HASH", "SHUFFLE_MERGE",
                                                          "NEST_LOOP", "LOOKUP",       "MULTI_JOIN"};

std::string NameOf(const ast::NamedTerm& item, size_t position) {
  if (item.name) return item.name->text;
  const bool named = item.term->kind == Term::Kind::kName;
  return named ? item.term->path.parts.back().text : fmt::format("EXPR${}", position);
}

// All clauses are bound first, since any of them can add aggregates, window functions and subqueries. Then
// the steps are stacked in SQL's order.
class SelectBinder {
 public:
  SelectBinder(Binder& binder, const ast::Query& query)
      : binder_(binder), context_(binder.context()), query_(query), select_(std::get<ast::Select>(query.body)) {}

  StatusOr<BoundQuery> Bind(const Scope* outer, Binder::Level level) {
    WEIR_RETURN_IF_ERROR(BindInput(outer));
    WEIR_RETURN_IF_ERROR(BindClauses());
    if (!select_.group_by.empty() || select_.having || grouping_.has_aggregates()) WEIR_RETURN_IF_ERROR(Group());
    const ColumnSet window_columns = over_calls_.ids();
    WEIR_ASSIGN_OR_RETURN(node_, late_subqueries_.AttachThoseOver(node_, window_columns));
    WEIR_ASSIGN_OR_RETURN(node_, over_calls_.Apply(Filter(node_, {having_}, context_.columns)));
    WEIR_ASSIGN_OR_RETURN(node_, late_subqueries_.AttachThoseOver(node_));
    node_ = Filter(node_, {qualify_}, context_.columns);
    return Finish(level);
  }

 private:
  struct Item {
    std::string name;
    ExprPtr value;
  };

  Status BindInput(const Scope* outer) {
    for (const ast::Hint& hint : select_.hints) {
      if (hint.name.text == "STATE_TTL" || std::ranges::count(kTuningHints, hint.name.text) > 0) continue;
      context_.warnings.push_back(
          {hint.name.span, fmt::format("warning: the hint {} is unknown, and has no effect", Quoted(hint.name.text))});
    }
    scope_.outer = outer;
    node_ = SingleRow();
    if (select_.from) {
      if (select_.from->as_of) return NotSupported(select_.from->as_of->span, "FOR SYSTEM_TIME AS OF outside a join");
      WEIR_ASSIGN_OR_RETURN(BoundFrom from, binder_.BindFrom(*select_.from, outer, select_.hints));
      node_ = std::move(from.node);
      scope_ = std::move(from.scope);
    }
    if (select_.where) {
      WEIR_ASSIGN_OR_RETURN(node_, early_subqueries_.FilterBy(node_, *select_.where));
    }
    const auto has_sets = [](const ast::GroupItem& item) { return item.kind != ast::GroupItem::Kind::kTerms; };
    if (std::ranges::any_of(select_.group_by, has_sets)) scope_.MakeNullable();
    return OkStatus();
  }

  Status BindClauses() {
    WEIR_RETURN_IF_ERROR(grouping_.BindKeys(select_.group_by, [&](const Term& term) { return BindGroupKey(term); }));
    for (const ast::NamedTerm& item : select_.items) {
      WEIR_RETURN_IF_ERROR(BindItem(item));
      WEIR_RETURN_IF_ERROR(CheckColumnCount(items_.size(), query_.span));
    }
    if (select_.having) {
      WEIR_ASSIGN_OR_RETURN(having_,
                            Terms("HAVING", Aliases::kFallback, /*allows_over=*/false).BindCondition(*select_.having));
    }
    if (select_.qualify) {
      WEIR_ASSIGN_OR_RETURN(qualify_, Terms("QUALIFY", Aliases::kFallback).BindCondition(*select_.qualify));
    }
    for (const ast::OrderItem& item : query_.order_by) {
      WEIR_ASSIGN_OR_RETURN(const std::optional<size_t> ordinal, OrdinalOf(*item.term, items_.size()));
      WEIR_ASSIGN_OR_RETURN(order_.emplace_back(),
                            ordinal ? items_[*ordinal].value : Terms("ORDER BY", Aliases::kPreferred).Bind(*item.term));
    }
    return OkStatus();
  }

  // A key may be the alias or the position of a selected column.
  StatusOr<ExprPtr> BindGroupKey(const Term& term) {
    const TermBinder terms(context_, scope_, "GROUP BY", early_subqueries_.AsExtension());
    if (term.IsSimpleName() && !scope_.HasColumn(term.path.parts[0].text)) {
      for (const ast::NamedTerm& item : select_.items) {
        if (item.name && item.name->text == term.path.parts[0].text) return terms.Bind(*item.term);
      }
    }
    if (const std::optional<size_t> ordinal = OrdinalOf(term, select_.items.size()).value_or(std::nullopt)) {
      if (StatusOr<ExprPtr> selected = terms.Bind(*select_.items[*ordinal].term); selected.ok()) return selected;
    }
    return terms.Bind(term);
  }

  Status BindItem(const ast::NamedTerm& item) {
    if (item.term->kind != Term::Kind::kStar) {
      WEIR_ASSIGN_OR_RETURN(ExprPtr value, Terms("SELECT", Aliases::kNone).Bind(*item.term));
      items_.push_back({NameOf(item, items_.size()), std::move(value)});
      return OkStatus();
    }
    WEIR_ASSIGN_OR_RETURN(const auto expanded, scope_.ExpandStar(*item.term));
    for (const auto& [name, value] : expanded) {
      grouping_.NoteUse(*value, item.term->span);
      items_.push_back({name, value});
    }
    return OkStatus();
  }

  enum class Aliases : uint8_t { kNone, kFallback, kPreferred };

  // For the clauses that come after grouping.
  TermBinder Terms(std::string_view clause, Aliases aliases, bool allows_over = true) {
    return {context_, scope_, clause, [=, this](const Term& term) -> StatusOr<ExprPtr> {
              if (term.kind == Term::Kind::kName) return BindName(term, aliases);
              if (term.query) return late_subqueries_.Bind(term, Terms(clause, aliases, allows_over));
              if (term.over && allows_over)
                return over_calls_.Bind(term, Terms("another function with OVER", Aliases::kNone, false));
              return grouping_.Bind(term);
            }};
  }

  ExprPtr BindName(const Term& term, Aliases aliases) {
    const std::string& name = term.path.parts[0].text;
    if (term.IsSimpleName() &&
        (aliases == Aliases::kPreferred || (aliases == Aliases::kFallback && !scope_.HasColumn(name)))) {
      if (const auto item = std::ranges::find(items_, name, &Item::name); item != items_.end()) return item->value;
    }
    ExprPtr value = scope_.Resolve(term.path).value_or(nullptr);
    if (value) grouping_.NoteUse(*value, term.span);
    return value;
  }

  Status Group() {
    WEIR_ASSIGN_OR_RETURN(node_, early_subqueries_.AttachThoseOver(node_));
    ColumnSet ungrouped = SetOf(node_->outputs);
    WEIR_ASSIGN_OR_RETURN(const Origin origin, binder_.OriginOf(query_.span, scope_, select_.hints));
    node_ = grouping_.Apply(node_, origin);
    const auto regroup = [&](const ExprPtr& expr) { return grouping_.Regroup(expr); };
    std::vector<ExprPtr*> exprs = {&having_, &qualify_};
    for (Item& item : items_) exprs.push_back(&item.value);
    for (ExprPtr& key : order_) exprs.push_back(&key);
    for (ExprPtr* expr : exprs) {
      WEIR_ASSIGN_OR_RETURN(*expr, regroup(*expr));
    }
    WEIR_RETURN_IF_ERROR(over_calls_.RewriteInputs(regroup));
    WEIR_RETURN_IF_ERROR(late_subqueries_.RewriteOperands(regroup));
    for (const ColumnId id : node_->outputs) ungrouped.erase(id);
    ungrouped_ = std::move(ungrouped);
    return OkStatus();
  }

  StatusOr<BoundQuery> Finish(Binder::Level level) {
    for (const ColumnId id : node_->free_columns) {
      if (ungrouped_.contains(id))
        return SqlError(query_.span, fmt::format("a subquery reads column {}, which is not in GROUP BY",
                                                 Quoted(context_.columns.name(id))));
    }
    BoundQuery result;
    Assignments assignments;
    std::set<std::string> names;
    std::map<std::string, int> next_suffix;
    for (const auto& [wanted, value] : items_) {
      std::string name = wanted;
      while (!names.insert(name).second) name = wanted + std::to_string(next_suffix[wanted]++);
      result.columns.push_back({name, context_.columns.Add(name, value->type), value->type});
      assignments.push_back({result.columns.back().id, value});
    }
    std::vector<SortKey> order;
    for (size_t i = 0; i < order_.size(); ++i) {
      auto column =
          std::ranges::find_if(assignments, [&](const Assignment& item) { return SameExpr(*item.expr, *order_[i]); });
      if (column == assignments.end()) {
        if (select_.distinct)
          return SqlError(query_.order_by[i].term->span, "with SELECT DISTINCT, ORDER BY takes only what is selected");
        column = assignments.insert(column, {context_.columns.AddFor(*order_[i]), order_[i]});
      }
      order.push_back(SortKeyOf(query_.order_by[i], column->id));
    }
    result.node = Project(node_, std::move(assignments));
    if (select_.distinct)
      result.node = MakeNode(step::Aggregate{.keys = IdsOf(result.columns)}, {result.node}, {query_.span});
    result.node = OrderAndLimit(result.node, std::move(order), query_, level, context_.columns);
    return result;
  }

  Binder& binder_;
  PlanContext& context_;
  const ast::Query& query_;
  const ast::Select& select_;
  NodePtr node_;
  Scope scope_;
  // Those that are computed before grouping, and those after it.
  Subqueries early_subqueries_{binder_, scope_};
  Subqueries late_subqueries_{binder_, scope_};
  TermBinder input_terms_{context_, scope_, "the argument of an aggregate", early_subqueries_.AsExtension()};
  Grouping grouping_{context_, input_terms_};
  OverCalls over_calls_{context_, select_.windows};
  std::vector<Item> items_;
  ExprPtr having_ = MakeBoolean(true);
  ExprPtr qualify_ = MakeBoolean(true);
  Exprs order_;
  ColumnSet ungrouped_;
};

}  // namespace

StatusOr<BoundQuery> BindSelect(Binder& binder, const ast::Query& query, const Scope* outer, Binder::Level level) {
  return SelectBinder(binder, query).Bind(outer, level);
}

}  // namespace weir::sql
