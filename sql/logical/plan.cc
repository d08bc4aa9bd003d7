#include "sql/logical/plan.h"

#include <algorithm>

#include "sql/logical/traits.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

ColumnIds DeriveOutputs(const Node& node) {
  const auto outputs = [&](const auto& step) {
    if constexpr (requires { step.Outputs(node); }) return step.Outputs(node);
    return node.inputs[0]->outputs;
  };
  return std::visit(outputs, node.step);
}

void VisitInputsFirst(const NodePtr& node, std::set<const Node*>& seen, Nodes& order) {
  if (!seen.insert(node.get()).second) return;
  for (const NodePtr& input : node->inputs) VisitInputsFirst(input, seen, order);
  order.push_back(node);
}

}  // namespace

NodePtr MakeNode(Step step, Nodes inputs, const Origin& origin) {
  auto node = std::make_shared<Node>(Node{std::move(step), std::move(inputs), origin});
  node->outputs = DeriveOutputs(*node);
  node->traits = DeriveTraits(*node);
  node->free_columns = ColumnsRead(node->step);
  for (const NodePtr& input : node->inputs) {
    for (const ColumnId id : input->outputs) node->free_columns.erase(id);
  }
  for (const NodePtr& input : node->inputs) {
    node->free_columns.insert(input->free_columns.begin(), input->free_columns.end());
    node->depth = std::max(node->depth, input->depth + 1);
  }
  return node;
}

NodePtr WithInputs(const NodePtr& node, Nodes inputs) {
  return inputs == node->inputs ? node : MakeNode(node->step, std::move(inputs), node->origin);
}

Substitution SubstitutionOf(const Assignments& items) {
  Substitution substitution;
  for (const auto& [id, expr] : items) substitution[id] = expr;
  return substitution;
}

Assignments PassThrough(const ColumnIds& ids, const ColumnTable& columns) {
  Assignments items;
  items.reserve(ids.size());
  for (const ColumnId id : ids) items.push_back({id, columns.Ref(id)});
  return items;
}

NodePtr Project(NodePtr input, Assignments items) {
  return MakeNode(step::Calc{.items = std::move(items)}, {std::move(input)});
}

NodePtr Filter(NodePtr input, const Exprs& conditions, const ColumnTable& columns) {
  step::Calc calc;
  for (const ExprPtr& condition : conditions) SplitConjuncts(condition, calc.filters);
  if (calc.filters.empty()) return input;
  calc.items = PassThrough(input->outputs, columns);
  return MakeNode(std::move(calc), {std::move(input)});
}

NodePtr Extend(NodePtr input, const Assignments& more, const ColumnTable& columns) {
  if (more.empty()) return input;
  Assignments items = PassThrough(input->outputs, columns);
  Append(items, more);
  return Project(std::move(input), std::move(items));
}

NodePtr Remembered(NodePtr input, ColumnIds unstable, const ColumnIds& others, const Origin& origin) {
  if (unstable.empty()) return input;
  const std::vector<ColumnSet>& unique_keys = input->traits.unique_keys;
  step::Remember remember{.identity = others, .columns = std::move(unstable)};
  if (!unique_keys.empty()) remember.identity.assign(unique_keys[0].begin(), unique_keys[0].end());
  // A shuffle by what all unique keys share keeps them all.
  remember.keys = remember.identity;
  for (const ColumnSet& key : unique_keys) std::erase_if(remember.keys, [&](ColumnId id) { return !key.contains(id); });
  return MakeNode(std::move(remember), {std::move(input)}, origin);
}

NodePtr SingleRow() { return MakeNode(step::Values{.rows = {.size = 1}}, {}); }

Status CheckSize(const Expr& expr, const Span& span) {
  // Implicit casts and the like add levels to those that were written.
  if (FitsIn(expr, kMaxExpressionNodes, 2 * kMaxExpressionDepth)) return OkStatus();
  return SqlError(span, fmt::format("this expression has more than {} parts", kMaxExpressionNodes),
                  "compute parts of it in a view, or join a table of values");
}

ColumnId Projector::Add(const ExprPtr& expr) {
  if (IsColumn(*expr) && Contains(input_->outputs, expr->column)) return expr->column;
  for (const Assignment& item : added_) {
    if (SameExpr(*item.expr, *expr)) return item.id;
  }
  added_.push_back({columns_.AddFor(*expr), expr});
  return added_.back().id;
}

ColumnIds Projector::AddAll(const Exprs& exprs) {
  ColumnIds ids;
  ids.reserve(exprs.size());
  for (const ExprPtr& expr : exprs) ids.push_back(Add(expr));
  return ids;
}

ColumnSet ColumnsRead(const Step& step) {
  const auto reads = [](const auto& own) {
    if constexpr (requires { own.Reads(); }) return own.Reads();
    return ColumnSet();
  };
  return std::visit(reads, step);
}

std::optional<ColumnIds> ShuffleKeys(const Node& node, size_t input) {
  const auto keys = [&](const auto& step) -> std::optional<ColumnIds> {
    if constexpr (requires { step.ShuffleKeys(node, input); }) {
      return step.ShuffleKeys(node, input);
    } else if constexpr (requires { step.keys; }) {
      return step.keys;
    }
    return std::nullopt;
  };
  return std::visit(keys, node.step);
}

bool NeedsWatermark(const Step& step) {
  const auto needs = [](const auto& own) {
    if constexpr (requires { own.NeedsWatermark(); }) return own.NeedsWatermark();
    return false;
  };
  return std::visit(needs, step);
}

std::string LateRowsPath(const Node& node) {
  const auto* assign = node.As<step::WindowAssign>();
  const bool passes_all = node.As<step::Calc>() != nullptr || node.As<step::Write>() != nullptr ||
                          node.As<step::User>() != nullptr ||
                          (assign != nullptr && assign->window.kind != Window::Kind::kSession);
  return !passes_all && NeedsWatermark(node.step) ? node.traits.late_rows_path : "";
}

bool HeedsArrivalOrder(const Step& step) {
  const auto heeds = [](const auto& own) {
    if constexpr (requires { own.HeedsArrivalOrder(); }) return own.HeedsArrivalOrder();
    return true;
  };
  return std::visit(heeds, step);
}

std::optional<step::Rank::Function> RankFunctionNamed(std::string_view name) {
  if (name == "ROW_NUMBER") return step::Rank::Function::kRowNumber;
  if (name == "RANK") return step::Rank::Function::kRank;
  if (name == "DENSE_RANK") return step::Rank::Function::kDenseRank;
  return std::nullopt;
}

Nodes InputsFirst(const Nodes& roots) {
  std::set<const Node*> seen;
  Nodes order;
  for (const NodePtr& root : roots) VisitInputsFirst(root, seen, order);
  return order;
}

std::set<const Node*> SharedNodes(const Nodes& roots) {
  std::set<const Node*> used;
  std::set<const Node*> shared;
  for (const NodePtr& node : InputsFirst(roots)) {
    for (const NodePtr& input : node->inputs) {
      if (!used.insert(input.get()).second) shared.insert(input.get());
    }
  }
  return shared;
}

StatusOr<Nodes> RewriteUpwards(const Nodes& roots,
                               const std::function<StatusOr<NodePtr>(const NodePtr&, Nodes)>& rewrite) {
  std::map<const Node*, NodePtr> rewritten;
  const auto look_up = [&](Nodes nodes) {
    for (NodePtr& node : nodes) node = rewritten.at(node.get());
    return nodes;
  };
  for (const NodePtr& node : InputsFirst(roots)) {
    WEIR_ASSIGN_OR_RETURN(rewritten[node.get()], rewrite(node, look_up(node->inputs)));
  }
  return look_up(roots);
}

}  // namespace weir::sql
