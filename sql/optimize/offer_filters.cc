#include <algorithm>
#include <array>
#include <set>

#include "sql/optimize/optimizer.h"

namespace weir::sql {
namespace {

using Test = ColumnFilter::Test;

struct TestOfCall {
  std::string_view function;
  Test test;
  // With the column on the right.
  std::optional<Test> mirrored = {};
};

constexpr auto kTests = std::to_array<TestOfCall>({{"=", Test::kIn, Test::kIn},
                                                   {"<>", Test::kNotIn, Test::kNotIn},
                                                   {"<", Test::kLess, Test::kGreater},
                                                   {"<=", Test::kAtMost, Test::kAtLeast},
                                                   {">", Test::kGreater, Test::kLess},
                                                   {">=", Test::kAtLeast, Test::kAtMost},
                                                   {"IN", Test::kIn},
                                                   {"IS NULL", Test::kIsNull},
                                                   {"IS NOT NULL", Test::kIsNotNull}});

// Whether it is a value that lies in memory as those of `type` do.
bool IsValueFor(const Expr& expr, const Type& type) {
  if (expr.kind != Expr::Kind::kLiteral || expr.literal->IsNull(0)) return false;
  if (type.is_integer()) return expr.type.is_integer();
  if (type.is_text()) return expr.type.is_text();
  return expr.type.id() == type.id() && expr.type.scale() == type.scale();
}

// Nothing unless the condition tests one of the scan's `filtered_columns` against values.
std::optional<ColumnFilter> AsColumnFilter(const Expr& condition, const step::Scan& scan, const ColumnTable& columns) {
  const auto call =
      std::ranges::find_if(kTests, [&](const TestOfCall& each) { return condition.IsCall(each.function); });
  if (call == kTests.end()) return std::nullopt;
  Exprs arguments = condition.arguments;
  const bool is_mirrored = call->mirrored && !IsColumn(*arguments[0]);
  if (is_mirrored) std::swap(arguments[0], arguments[1]);
  const Expr& tested = *arguments[0];
  if (!IsColumn(tested) || std::ranges::count(scan.fields, tested.column) == 0) return std::nullopt;
  const std::string& name = columns.name(tested.column);
  if (std::ranges::count(scan.filtered_columns, name) == 0 || !ColumnFilter::Suits(tested.type)) return std::nullopt;
  const MutableColumnPtr values = Column::Make(tested.type);
  for (const ExprPtr& value : std::span(arguments).subspan(1)) {
    if (!IsValueFor(*value, tested.type)) return std::nullopt;
    values->AppendRow(*value->literal, 0);
  }
  return ColumnFilter{name, is_mirrored ? *call->mirrored : call->test, values};
}

// Whether rows that the next step drops have no other effect. They might move the watermark, be dead letters, or be
// needed to tell what has changed.
bool MayLeaveRowsOut(const step::Scan& scan) {
  return !scan.watermark && scan.change_mode == ChangeMode::kInsertOnly && scan.lookup == step::Scan::Lookup::kNone &&
         scan.table.Option(kDeadLetterPath).empty();
}

}  // namespace

Nodes OfferFilters(const Nodes& roots, const ColumnTable& columns) {
  const std::set<const Node*> shared = SharedNodes(roots);
  return *RewriteUpwards(roots, [&](const NodePtr& node, Nodes inputs) {
    const auto* calc = node->As<step::Calc>();
    const bool is_only_reader = calc != nullptr && !shared.contains(node->inputs[0].get());
    const auto* scan = is_only_reader ? inputs[0]->As<step::Scan>() : nullptr;
    if (scan == nullptr || !MayLeaveRowsOut(*scan)) return WithInputs(node, std::move(inputs));
    Exprs conjuncts;
    for (const ExprPtr& filter : calc->filters) SplitConjuncts(filter, conjuncts);
    step::Scan filtered = *scan;
    for (const ExprPtr& conjunct : conjuncts) {
      if (std::optional<ColumnFilter> filter = AsColumnFilter(*conjunct, *scan, columns))
        filtered.filters.push_back({conjunct, *std::move(filter)});
    }
    if (!filtered.filters.empty()) inputs[0] = MakeNode(std::move(filtered), {}, inputs[0]->origin);
    return WithInputs(node, std::move(inputs));
  });
}

}  // namespace weir::sql
