#include "sql/bind/term_binder.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/expr/aggregate.h"
#include "common/expr/aggregates/user.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

using ast::Term;

// Functions that only a clause's extension gives a meaning, and where they belong.
constexpr std::pair<std::string_view, std::string_view> kPlacedFunctions[] = {
    {"ROW_NUMBER RANK DENSE_RANK PERCENT_RANK CUME_DIST NTILE LAG LEAD", "needs an OVER clause"},
    {"GROUPING GROUPING_ID GROUP_ID", "belongs after a GROUP BY"},
    {"TUMBLE HOP SESSION", "belongs in GROUP BY or in FROM"},
    {"TUMBLE_START TUMBLE_END TUMBLE_ROWTIME TUMBLE_PROCTIME", "needs GROUP BY TUMBLE(...) with the same arguments"},
    {"HOP_START HOP_END HOP_ROWTIME HOP_PROCTIME", "needs GROUP BY HOP(...) with the same arguments"},
    {"SESSION_START SESSION_END SESSION_ROWTIME SESSION_PROCTIME",
     "needs GROUP BY SESSION(...) with the same arguments"},
    {"FIRST LAST MATCH_ROWTIME MATCH_PROCTIME", "belongs in MATCH_RECOGNIZE"},
};

// Flink's functions for the types that Weir lacks.
constexpr std::string_view kUnsupportedFunctions[] = {"PARSE_JSON", "TRY_PARSE_JSON", "OBJECT_OF", "OBJECT_UPDATE"};

// Without a suffix such as " IGNORE NULLS".
std::string_view BaseName(std::string_view function) { return function.substr(0, function.find(' ')); }

StatusOr<ExprPtr> Connect(std::string_view connective, Exprs operands) {
  if (operands.size() == 1) return operands[0];
  return MakeCall(connective, std::move(operands));
}

StatusOr<ExprPtr> EqualsAny(const ExprPtr& value, std::span<const ExprPtr> candidates) {
  Exprs tests;
  for (const ExprPtr& candidate : candidates) {
    WEIR_ASSIGN_OR_RETURN(tests.emplace_back(), Compare("=", value, candidate));
  }
  return Connect("OR", std::move(tests));
}

StatusOr<ExprPtr> Between(const ExprPtr& value, const ExprPtr& low, const ExprPtr& high) {
  WEIR_ASSIGN_OR_RETURN(ExprPtr above, Compare(">=", value, low));
  WEIR_ASSIGN_OR_RETURN(ExprPtr below, Compare("<=", value, high));
  return MakeCall("AND", {std::move(above), std::move(below)});
}

StatusOr<ExprPtr> ApplyFunction(const std::string& function, Exprs arguments) {
  // In backticks, an operator's name can be called with any number of arguments.
  if ((function == Term::kBetween || function == Term::kBetweenSymmetric) && arguments.size() != 3)
    return InvalidArgument("{} takes 3 arguments, not {}", function, arguments.size());
  if (function == Term::kBetween) return Between(arguments[0], arguments[1], arguments[2]);
  if (function == Term::kBetweenSymmetric) {
    WEIR_ASSIGN_OR_RETURN(ExprPtr rising, Between(arguments[0], arguments[1], arguments[2]));
    WEIR_ASSIGN_OR_RETURN(ExprPtr falling, Between(arguments[0], arguments[2], arguments[1]));
    return MakeCall("OR", {std::move(rising), std::move(falling)});
  }
  if (function == "IN" && !arguments.empty() && arguments[0]->IsCall("ROW"))
    return EqualsAny(arguments[0], std::span(arguments).subspan(1));
  constexpr std::string_view kComparisons[] = {"=", "<>", "<", "<=", ">", ">="};
  if (arguments.size() == 2 && std::ranges::find(kComparisons, function) != std::end(kComparisons)) {
    return Compare(function, arguments[0], arguments[1]);
  }
  return MakeCall(function, std::move(arguments));
}

}  // namespace

Status BindLevel::Check(const Span& span) const {
  if (depth_ <= kMaxBindDepth) return OkStatus();
  return SqlError(span, fmt::format("joins and expressions nest more than {} levels deep", kMaxBindDepth),
                  "split the statement into several jobs");
}

bool TermBinder::IsAggregate(const Term& term) const {
  if (term.kind != Term::Kind::kCall) return false;
  const FunctionDefinition* own = context_.functions->Find(term.function);
  return own != nullptr ? own->role == FunctionRole::kAggregate : IsAggregateFunction(BaseName(term.function));
}

StatusOr<ExprPtr> Compare(std::string_view comparison, const ExprPtr& left, const ExprPtr& right) {
  if (!left->IsCall("ROW") || !right->IsCall("ROW") || left->arguments.empty())
    return MakeCall(comparison, {left, right});
  const size_t size = left->arguments.size();
  if (size != right->arguments.size()) {
    return InvalidArgument("{} cannot compare rows of {} and {} fields", comparison, size, right->arguments.size());
  }
  const bool is_order = comparison != "=" && comparison != "<>";
  // The tests for an order grow with the square of the fields.
  if (is_order && size > kMaxColumns)
    return InvalidArgument("{} cannot compare rows of more than {} fields", comparison, kMaxColumns);
  Exprs tests;
  Exprs equal_so_far;
  for (size_t i = 0; i < size; ++i) {
    const ExprPtr& a = left->arguments[i];
    const ExprPtr& b = right->arguments[i];
    // In an order, a field decides if those before it are equal.
    Exprs parts = equal_so_far;
    WEIR_ASSIGN_OR_RETURN(parts.emplace_back(),
                          Compare(is_order && i + 1 < size ? comparison.substr(0, 1) : comparison, a, b));
    WEIR_ASSIGN_OR_RETURN(tests.emplace_back(), Connect("AND", std::move(parts)));
    if (is_order && i + 1 < size) {
      WEIR_ASSIGN_OR_RETURN(equal_so_far.emplace_back(), Compare("=", a, b));
    }
  }
  return Connect(comparison == "=" ? "AND" : "OR", std::move(tests));
}

std::string BoundAggregate::LowerCaseName() const { return ToLower(user != nullptr ? user->name() : function); }

AggregateCall BoundAggregate::Place(ColumnId id, Projector& projector, bool shares_values) const {
  Exprs values = arguments;
  for (size_t i = 0; filter && !shares_values && i < values.size(); ++i) values[i] = Guarded(filter, values[i]);
  AggregateCall call{
      .id = id, .function = function, .arguments = projector.AddAll(values), .distinct = distinct, .user = user};
  if (filter) call.filter = projector.Add(filter);
  return call;
}

StatusOr<ExprPtr> TermBinder::Bind(const Term& term) const {
  if (term.kind == Term::Kind::kLiteral) return term.literal;
  const BindLevel level(context_);
  WEIR_RETURN_IF_ERROR(level.Check(term.span));
  if (extension_) {
    StatusOr<ExprPtr> extended = At(term.span, extension_(term));
    if (!extended.ok() || *extended) return extended;
  }
  switch (term.kind) {
    case Term::Kind::kName: return BindName(term);
    case Term::Kind::kCall: return BindCall(term);
    case Term::Kind::kField:
    case Term::Kind::kCast: {
      WEIR_ASSIGN_OR_RETURN(ExprPtr value, Bind(*term.arguments[0]));
      if (term.kind == Term::Kind::kField) return AccessField(std::move(value), term.path.parts[0]);
      return At(term.span, MakeCast(std::move(value), term.type, term.function == "TRY_CAST"));
    }
    case Term::Kind::kStar: return SqlError(term.span, "* stands only by itself in a SELECT list");
    default: return NotSupported(term.span, fmt::format("a subquery in {}", clause_));
  }
}

StatusOr<Exprs> TermBinder::BindAll(std::span<const ast::TermPtr> terms) const {
  Exprs exprs;
  for (const ast::TermPtr& term : terms) {
    WEIR_ASSIGN_OR_RETURN(exprs.emplace_back(), Bind(*term));
  }
  return exprs;
}

StatusOr<ExprPtr> TermBinder::BindCondition(const Term& term) const {
  WEIR_ASSIGN_OR_RETURN(ExprPtr condition, Bind(term));
  if (condition->type.id() == TypeId::kNull) return MakeNull(Type::Boolean());
  if (condition->type.id() == TypeId::kBoolean) return condition;
  return SqlError(term.span, fmt::format("{} needs a BOOLEAN condition, not {}", clause_, condition->type.ToString()));
}

StatusOr<ExprPtr> TermBinder::BindName(const Term& name) const {
  StatusOr<ExprPtr> column = scope_.Resolve(name.path);
  if (!column.ok() && name.IsSimpleName() && EqualsIgnoreCase(name.path.parts[0].text, "PI")) return MakeCall("PI", {});
  return column;
}

Status TermBinder::CheckScalarCall(const Term& call) const {
  const std::string_view name = BaseName(call.function);
  if (call.over) return SqlError(call.span, fmt::format("{} with OVER is not allowed in {}", name, clause_));
  if (IsAggregate(call)) {
    return SqlError(call.span, fmt::format("the aggregate {} is not allowed in {}", name, clause_),
                    clause_ == "WHERE" ? "HAVING filters on aggregates" : "");
  }
  for (const auto& [names, place] : kPlacedFunctions) {
    if (names.find(name) == std::string_view::npos) continue;
    if (std::ranges::count(SplitText(names, ' '), name) > 0)
      return SqlError(call.span, fmt::format("{} {}", name, place));
  }
  if (std::ranges::count(kUnsupportedFunctions, name) > 0)
    return NotSupported(call.span, fmt::format("the function {}", name));
  if (call.distinct || call.filter) {
    return SqlError(call.span, fmt::format("{} is not an aggregate, so it takes no DISTINCT or FILTER", name));
  }
  return OkStatus();
}

StatusOr<ExprPtr> TermBinder::BindCall(const Term& call) const {
  WEIR_RETURN_IF_ERROR(CheckScalarCall(call));
  if (const FunctionDefinition* own = context_.functions->Find(call.function)) {
    if (own->role == FunctionRole::kScalar) return BindUserCall(call, *own);
    return SqlError(call.span, fmt::format("{} is a table function", call.function),
                    "join to LATERAL TABLE(...) of it");
  }
  if (call.function == Term::kSimpleCase && !call.arguments.empty()) return BindSimpleCase(call);
  if (call.function == "CURRENT_DATABASE" && call.arguments.empty()) {
    return MakeCast(MakeText(context_.current_database), Type::String());
  }
  WEIR_ASSIGN_OR_RETURN(Exprs arguments, BindAll(call.arguments));
  StatusOr<ExprPtr> result =
      call.function.starts_with('$') ? NotFound("") : ApplyFunction(call.function, std::move(arguments));
  if (absl::IsNotFound(result.status())) {
    return SqlError(call.span, fmt::format("unknown function {}", Quoted(call.function)),
                    DidYouMean(call.function, context_.functions->NamesWithBuiltIns()));
  }
  if (result.ok()) WEIR_RETURN_IF_ERROR(CheckSize(**result, call.span));
  return At(call.span, std::move(result));
}

StatusOr<ExprPtr> TermBinder::BindUserCall(const Term& call, const FunctionDefinition& function) const {
  WEIR_ASSIGN_OR_RETURN(Exprs arguments, BindAll(call.arguments));
  WEIR_ASSIGN_OR_RETURN(ExprPtr result, At(call.span, MakeUserCall(function.code, std::move(arguments))));
  WEIR_RETURN_IF_ERROR(CheckSize(*result, call.span));
  return result;
}

StatusOr<ExprPtr> TermBinder::BindTableCall(const Term& call) const {
  const FunctionDefinition* own = context_.functions->Find(call.function);
  if (own == nullptr) {
    return NotSupported(call.span, fmt::format("the table function {}", Quoted(call.function)),
                        "the table functions are TUMBLE, HOP, CUMULATE, SESSION, UNNEST and those of CREATE FUNCTION");
  }
  if (own->role == FunctionRole::kTemporal)
    return SqlError(call.span, fmt::format("{} stands only on the right side of a join", call.function));
  if (own->role != FunctionRole::kTable)
    return SqlError(call.span, fmt::format("{} is not a table function", call.function));
  WEIR_RETURN_IF_ERROR(CheckScalarCall(call));
  return BindUserCall(call, *own);
}

StatusOr<ExprPtr> TermBinder::BindSimpleCase(const Term& call) const {
  WEIR_ASSIGN_OR_RETURN(const ExprPtr value, Bind(*call.arguments[0]));
  Exprs arguments;
  for (size_t i = 1; i < call.arguments.size(); ++i) {
    const Term& part = *call.arguments[i];
    if (i % 2 == 1 && i + 1 < call.arguments.size()) {
      WEIR_ASSIGN_OR_RETURN(const Exprs candidates, BindAll(part.arguments));
      WEIR_ASSIGN_OR_RETURN(arguments.emplace_back(), At(part.span, EqualsAny(value, candidates)));
    } else {
      WEIR_ASSIGN_OR_RETURN(arguments.emplace_back(), Bind(part));
    }
  }
  WEIR_ASSIGN_OR_RETURN(ExprPtr result, At(call.span, MakeCall("CASE", std::move(arguments))));
  WEIR_RETURN_IF_ERROR(CheckSize(*result, call.span));
  return result;
}

StatusOr<BoundAggregate> TermBinder::BindAggregate(const Term& call) const {
  std::string_view name = call.function;
  // These pass over NULLs in any case.
  if (BaseName(name) == "FIRST_VALUE" || BaseName(name) == "LAST_VALUE") name = BaseName(name);
  WEIR_ASSIGN_OR_RETURN(Exprs arguments, BindAll(call.arguments));
  if (name.starts_with("JSON_") && IsAggregateFunction(name) && !arguments.empty() && !IsJsonText(*arguments.back())) {
    WEIR_ASSIGN_OR_RETURN(arguments.back(), At(call.span, MakeCall("JSON_STRING", {arguments.back()})));
  }
  const FunctionDefinition* own = context_.functions->Find(name);
  const UserFunctionPtr user = own != nullptr ? own->code : nullptr;
  std::vector<Type> types;
  types.reserve(arguments.size());
  for (const ExprPtr& argument : arguments) types.push_back(argument->type);
  WEIR_ASSIGN_OR_RETURN(AggregateSignature signature, At(call.span, user != nullptr ? ResolveUserAggregate(*user, types)
                                                                                    : ResolveAggregate(name, types)));
  for (size_t i = 0; i < arguments.size(); ++i) {
    WEIR_ASSIGN_OR_RETURN(arguments[i], At(call.span, MakeImplicitCast(arguments[i], signature.arguments[i],
                                                                       "an argument of " + call.function)));
  }
  BoundAggregate aggregate{
      std::move(signature.function), std::move(arguments), call.distinct, nullptr, signature.result, user};
  if (call.filter) {
    WEIR_ASSIGN_OR_RETURN(aggregate.filter,
                          TermBinder(context_, scope_, "FILTER", extension_).BindCondition(*call.filter));
  }
  return aggregate;
}

StatusOr<int64_t> TermBinder::BindCount(const Term& term, std::string_view what) const {
  WEIR_ASSIGN_OR_RETURN(const ExprPtr expr, Bind(term));
  const std::optional<int64_t> count = IntegerValue(*FoldConstants(expr, context_.evaluation));
  if (count && expr->type.is_integer() && *count >= 0) return *count;
  return SqlError(term.span, fmt::format("{} must be a constant whole number, 0 or more", what));
}

StatusOr<Millis> TermBinder::BindDuration(const Term& term, std::string_view what) const {
  // Ten thousand years, so that sums of times and durations cannot overflow.
  constexpr Millis kLongest = 3'652'500 * Millis{86'400'000};
  WEIR_ASSIGN_OR_RETURN(const ExprPtr expr, Bind(term));
  const std::optional<int64_t> millis = IntegerValue(*FoldConstants(expr, context_.evaluation));
  if (millis && expr->type.id() == TypeId::kIntervalMillis && *millis > -kLongest && *millis < kLongest) return *millis;
  return SqlError(term.span, fmt::format("{} must be a constant INTERVAL of days, hours, minutes or seconds", what),
                  "for example, INTERVAL '10' MINUTE");
}

}  // namespace weir::sql
