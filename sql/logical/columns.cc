#include "sql/logical/columns.h"

#include <algorithm>

namespace weir::sql {
namespace {

// Longer text makes a poor name for a column.
constexpr size_t kMaxDerivedNameBytes = 48;

bool SpendNodes(const Expr& expr, size_t& nodes, int depth) {
  if (nodes == 0 || depth == 0) return false;
  --nodes;
  return std::ranges::all_of(expr.arguments, [&](const ExprPtr& part) { return SpendNodes(*part, nodes, depth - 1); });
}

}  // namespace

ColumnId ColumnTable::AddFor(const Expr& expr) {
  std::string text = ExprToString(expr, fields_);
  if (text.size() > kMaxDerivedNameBytes) text = fmt::format("${}", fields_.size());
  return Add(std::move(text), expr.type);
}

bool Contains(const ColumnIds& ids, ColumnId id) { return std::ranges::find(ids, id) != ids.end(); }

bool IsSubset(const ColumnSet& part, const ColumnSet& whole) {
  return std::ranges::all_of(part, [&](ColumnId id) { return whole.contains(id); });
}

bool Overlap(const ColumnSet& a, const ColumnSet& b) {
  return std::ranges::any_of(a, [&](ColumnId id) { return b.contains(id); });
}

bool IsTrue(const Expr& expr) {
  return IsLiteral(expr) && expr.type.id() == TypeId::kBoolean && !expr.literal->IsNull(0) && expr.literal->at<bool>(0);
}

std::optional<int64_t> IntegerValue(const Expr& expr) {
  if (!IsLiteral(expr) || expr.type.layout() != Layout::kInt64 || expr.literal->IsNull(0)) return std::nullopt;
  return expr.literal->at<int64_t>(0);
}

bool ContainsCall(const Expr& expr, std::string_view function) {
  return expr.IsCall(function) ||
         std::ranges::any_of(expr.arguments, [&](const ExprPtr& part) { return ContainsCall(*part, function); });
}

void CollectColumns(const Expr& expr, ColumnSet& columns) {
  if (IsColumn(expr)) columns.insert(expr.column);
  for (const ExprPtr& argument : expr.arguments) CollectColumns(*argument, columns);
}

ColumnSet ColumnsOf(const Expr& expr) {
  ColumnSet columns;
  CollectColumns(expr, columns);
  return columns;
}

bool FitsIn(const Expr& expr, size_t nodes, int depth) { return SpendNodes(expr, nodes, depth); }

ExprPtr Replace(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& replacement) {
  if (ExprPtr replaced = replacement(expr)) return replaced;
  Exprs arguments = expr->arguments;
  for (ExprPtr& argument : arguments) argument = Replace(argument, replacement);
  return arguments == expr->arguments ? expr : WithArguments(*expr, std::move(arguments));
}

ExprPtr Substitute(const ExprPtr& expr, const Substitution& substitution) {
  return Replace(expr, [&](const ExprPtr& part) {
    const auto found = IsColumn(*part) ? substitution.find(part->column) : substitution.end();
    return found == substitution.end() ? nullptr : found->second;
  });
}

ExprPtr KnownCall(std::string_view function, Exprs arguments) {
  StatusOr<ExprPtr> call = MakeCall(function, std::move(arguments));
  WEIR_CHECK(call.ok());
  return *std::move(call);
}

void SplitConjuncts(const ExprPtr& condition, Exprs& conjuncts) {
  if (condition->IsCall("AND")) {
    for (const ExprPtr& argument : condition->arguments) SplitConjuncts(argument, conjuncts);
  } else if (!IsTrue(*condition)) {
    conjuncts.push_back(condition);
  }
}

ExprPtr JoinConjuncts(const Exprs& conjuncts) {
  if (conjuncts.size() <= 1) return conjuncts.empty() ? nullptr : conjuncts[0];
  // AND goes on after a NULL, though a filter has already lost that row.
  Exprs guarded = conjuncts;
  bool later_can_fail = false;
  for (size_t i = conjuncts.size(); i-- > 0;) {
    if (later_can_fail) guarded[i] = KnownCall("IS TRUE", {conjuncts[i]});
    later_can_fail = later_can_fail || CanFail(*conjuncts[i]) || CanOverflow(*conjuncts[i]);
  }
  return KnownCall("AND", std::move(guarded));
}

}  // namespace weir::sql
