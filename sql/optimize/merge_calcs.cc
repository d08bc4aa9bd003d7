#include <optional>
#include <set>
#include <utility>

#include "sql/optimize/optimizer.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

// Nothing if the result would be too large, or would draw a random value or read the clock anew.
std::optional<step::Calc> Merge(step::Calc upper, const step::Calc& lower) {
  for (const Assignment& item : lower.items) {
    if (!IsDeterministic(*item.expr)) return std::nullopt;
  }
  const Substitution items = SubstitutionOf(lower.items);
  bool fits = true;
  const auto substitute = [&](ExprPtr& expr) {
    expr = Substitute(expr, items);
    fits = fits && FitsIn(*expr, kMaxExpressionNodes / 10, kMaxExpressionDepth);
  };
  for (ExprPtr& filter : upper.filters) substitute(filter);
  for (Assignment& item : upper.items) substitute(item.expr);
  upper.filters.insert(upper.filters.begin(), lower.filters.begin(), lower.filters.end());
  return fits ? std::optional(std::move(upper)) : std::nullopt;
}

}  // namespace

Nodes MergeCalcs(const Nodes& roots) {
  const std::set<const Node*> shared = SharedNodes(roots);
  return *RewriteUpwards(roots, [&](const NodePtr& node, Nodes inputs) {
    const auto* upper = node->As<step::Calc>();
    const auto* lower =
        upper != nullptr && !shared.contains(node->inputs[0].get()) ? inputs[0]->As<step::Calc>() : nullptr;
    std::optional<step::Calc> merged = lower != nullptr ? Merge(*upper, *lower) : std::nullopt;
    return merged ? MakeNode(*std::move(merged), inputs[0]->inputs) : WithInputs(node, std::move(inputs));
  });
}

}  // namespace weir::sql
