#include "sql/bind/match_binder.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "common/base/strings.h"

namespace weir::sql {
namespace {

using ast::Term;
using Reference = step::Match::Reference;

class MatchBinder {
 public:
  MatchBinder(PlanContext& context, const ast::MatchRecognize& syntax, BoundFrom input)
      : context_(context),
        syntax_(syntax),
        scope_(std::move(input.scope)),
        projector_(std::move(input.node), context.columns) {
    scope_.outer = nullptr;
  }

  StatusOr<BoundQuery> Bind(const Span& span) {
    WEIR_RETURN_IF_ERROR(BindPartitionAndOrder());
    WEIR_RETURN_IF_ERROR(BindPattern());
    WEIR_RETURN_IF_ERROR(BindDefinitions());
    WEIR_RETURN_IF_ERROR(BindMeasures());
    return BoundQuery{MakeNode(std::move(match_), {projector_.Finish()}, {span}), std::move(outputs_)};
  }

 private:
  Status BindPartitionAndOrder() {
    const TermBinder terms(context_, scope_, "MATCH_RECOGNIZE");
    for (const ast::TermPtr& term : syntax_.partition_by) {
      WEIR_ASSIGN_OR_RETURN(const ExprPtr key, terms.Bind(*term));
      if (term->path.parts.empty() || !IsColumn(*key) || Contains(match_.keys, key->column))
        return SqlError(term->span, "PARTITION BY takes different columns here");
      match_.keys.push_back(key->column);
      outputs_.push_back({term->path.parts.back().text, key->column, key->type});
    }
    for (const ast::OrderItem& item : syntax_.order_by) {
      WEIR_ASSIGN_OR_RETURN(const ExprPtr key, terms.Bind(*item.term));
      match_.order.push_back(SortKeyOf(item, projector_.Add(key)));
    }
    return OkStatus();
  }

  Status BindPattern() {
    for (const auto& [variable, min_count, max_count, reluctant] : syntax_.pattern) {
      if (FindVariable(variable.text))
        return NotSupported(variable.span, fmt::format("using {} twice in a PATTERN", Quoted(variable.text)));
      match_.variables.push_back({variable.text, nullptr, min_count, max_count, reluctant});
    }
    if (std::ranges::all_of(match_.variables, [](const auto& variable) { return variable.min_count == 0; })) {
      return NotSupported(syntax_.pattern[0].variable.span, "a PATTERN that can match no rows",
                          "make one variable required");
    }
    match_.skip = static_cast<step::Match::Skip>(syntax_.skip);
    if (!syntax_.skip_variable.text.empty()) {
      WEIR_ASSIGN_OR_RETURN(match_.skip_variable, GetVariable(syntax_.skip_variable));
    }
    if (!syntax_.within) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(match_.within,
                          TermBinder(context_, scope_, "WITHIN").BindDuration(*syntax_.within, "WITHIN"));
    return match_.within > 0 ? OkStatus() : SqlError(syntax_.within->span, "WITHIN must be more than 0");
  }

  Status BindDefinitions() {
    for (const auto& [term, name] : syntax_.definitions) {
      WEIR_ASSIGN_OR_RETURN(const uint32_t variable, GetVariable(*name));
      ExprPtr& condition = match_.variables[variable].condition;
      if (condition) return SqlError(name->span, fmt::format("the variable {} is defined twice", Quoted(name->text)));
      WEIR_ASSIGN_OR_RETURN(condition, Terms("DEFINE").BindCondition(*term));
    }
    return OkStatus();
  }

  Status BindMeasures() {
    for (const auto& [term, name] : syntax_.measures) {
      if (std::ranges::count(outputs_, name->text, &NamedColumn::name) > 0)
        return SqlError(name->span, fmt::format("the name {} is given twice", Quoted(name->text)));
      WEIR_ASSIGN_OR_RETURN(ExprPtr value, Terms("MEASURES").Bind(*term));
      outputs_.push_back({name->text, context_.columns.Add(name->text, value->type), value->type});
      match_.measures.push_back({outputs_.back().id, std::move(value)});
      if (term->IsCall("MATCH_ROWTIME")) match_.time_measures.push_back(outputs_.back().id);
    }
    return OkStatus();
  }

  std::optional<uint32_t> FindVariable(std::string_view name) const {
    const auto found = std::ranges::find(match_.variables, name, &step::Match::Variable::name);
    return found == match_.variables.end() ? std::nullopt : std::optional<uint32_t>(found - match_.variables.begin());
  }

  StatusOr<uint32_t> GetVariable(const ast::Name& name) const {
    if (const std::optional<uint32_t> variable = FindVariable(name.text)) return *variable;
    return SqlError(name.span, fmt::format("the PATTERN has no variable {}", Quoted(name.text)));
  }

  // For expressions over a match, whose columns are references.
  TermBinder Terms(std::string_view clause) {
    return {context_, scope_, clause, [this](const Term& term) { return BindReference(term); }};
  }

  // For expressions over one row. The variable that their columns name goes to `reference`.
  TermBinder RowTerms(Reference& reference) {
    return {context_, scope_, "a value of one row", [&](const Term& term) -> StatusOr<ExprPtr> {
              const bool qualified = term.kind == Term::Kind::kName && term.path.parts.size() > 1;
              const std::optional<uint32_t> variable = qualified ? FindVariable(term.path.parts[0].text) : std::nullopt;
              if (!variable) return nullptr;
              if (reference.variable && reference.variable != variable)
                return SqlError(term.span, "this call can look at the rows of one variable only");
              reference.variable = variable;
              return scope_.Resolve({{term.path.parts.begin() + 1, term.path.parts.end()}});
            }};
  }

  StatusOr<ExprPtr> BindReference(const Term& term) {
    Reference reference;
    if (term.IsCall("MATCH_PROCTIME")) return MakeCall("PROCTIME", {});
    if (term.IsCall("PREV") || term.IsCall("NEXT") || term.IsCall("CLASSIFIER") || term.IsCall("MATCH_NUMBER")) {
      return NotSupported(term.span, term.function, term.IsCall("PREV") ? "use LAST(value, 1)" : "");
    }
    if (RowTerms(reference).IsAggregate(term) && !term.over) {
      WEIR_ASSIGN_OR_RETURN(const BoundAggregate aggregate, RowTerms(reference).BindAggregate(term));
      reference.kind = Reference::Kind::kAggregate;
      reference.aggregate =
          aggregate.Place(context_.columns.Add(aggregate.LowerCaseName(), aggregate.result), projector_);
      return Add(reference, aggregate.result);
    }
    if (term.IsCall("MATCH_ROWTIME")) {
      reference.column = match_.order[0].column;
      return Add(reference, context_.columns.type(reference.column));
    }
    const bool navigates = term.IsCall("FIRST") || term.IsCall("LAST");
    if (!navigates && term.kind != Term::Kind::kName) return nullptr;
    if (navigates && (term.arguments.empty() || term.arguments.size() > 2))
      return SqlError(term.span, term.function + " takes a value and an optional offset");
    WEIR_ASSIGN_OR_RETURN(const ExprPtr value, RowTerms(reference).Bind(navigates ? *term.arguments[0] : term));
    if (term.IsCall("FIRST")) reference.kind = Reference::Kind::kFirst;
    if (term.arguments.size() == 2) {
      WEIR_ASSIGN_OR_RETURN(const int64_t offset,
                            RowTerms(reference).BindCount(*term.arguments[1], "the offset of " + term.function));
      reference.offset = std::min<int64_t>(offset, UINT32_MAX);
    }
    reference.column = projector_.Add(value);
    return Add(reference, value->type);
  }

  ExprPtr Add(Reference reference, const Type& type) {
    const bool aggregates = reference.kind == Reference::Kind::kAggregate;
    for (const Reference& known : match_.references) {
      if (!aggregates && std::tie(known.kind, known.variable, known.column, known.offset) ==
                             std::tie(reference.kind, reference.variable, reference.column, reference.offset)) {
        return context_.columns.Ref(known.id);
      }
    }
    reference.id = aggregates ? reference.aggregate.id
                              : context_.columns.Add(context_.columns.name(reference.column), type.WithNullable(true));
    return context_.columns.Ref(match_.references.emplace_back(std::move(reference)).id);
  }

  PlanContext& context_;
  const ast::MatchRecognize& syntax_;
  Scope scope_;
  Projector projector_;
  step::Match match_;
  NamedColumns outputs_;
};

}  // namespace

StatusOr<BoundQuery> BindMatch(Binder& binder, const ast::MatchRecognize& syntax, const Span& span,
                               const Scope* outer) {
  WEIR_ASSIGN_OR_RETURN(BoundFrom input, binder.BindFrom(*syntax.input, outer));
  return MatchBinder(binder.context(), syntax, std::move(input)).Bind(span);
}

}  // namespace weir::sql
