#include "sql/logical/plan.h"

#include <algorithm>

#include "sql/logical/traits.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

template <typename Items>
void AppendIds(ColumnIds& ids, const Items& items) {
  for (const auto& item : items) ids.push_back(item.id);
}

ColumnIds DeriveOutputs(const Node& node) {
  ColumnIds ids = node.inputs.empty() ? ColumnIds() : node.inputs[0]->outputs;
  const auto append_window = [&](const Window& window) {
    Append(ids, {window.start, window.end, window.last_instant});
  };
  std::visit(Overloaded{
                 [&](const step::Scan& scan) {
                   ids = scan.fields;
                   Append(ids, scan.metadata);
                   AppendIds(ids, scan.computed);
                 },
                 [&](const step::Values& values) { ids = values.ids; },
                 [&](const step::Calc& calc) {
                   ids.clear();
                   AppendIds(ids, calc.items);
                 },
                 [&](const step::Union& all) { ids = all.ids; },
                 [&](const step::Aggregate& aggregate) {
                   ids = aggregate.keys;
                   AppendIds(ids, aggregate.calls);
                   if (aggregate.window) append_window(*aggregate.window);
                 },
                 [&](const step::WindowAssign& assign) { append_window(assign.window); },
                 [&](const step::Expand& expand) { Append(ids, expand.ids); },
                 [&](const step::Unnest& unnest) {
                   std::erase(ids, unnest.collection);
                   Append(ids, unnest.ids);
                 },
                 [&](const step::Join& join) {
                   if (join.emits_right()) Append(ids, node.inputs[1]->outputs);
                 },
                 [&](const step::Over& over) { AppendIds(ids, over.calls); },
                 [&](const step::Rank& rank) {
                   if (rank.rank) ids.push_back(*rank.rank);
                 },
                 [&](const step::Match& match) {
                   ids = match.keys;
                   AppendIds(ids, match.measures);
                 },
                 [&](const step::User& user) {
                   ids.clear();
                   for (const ColumnIds& output : user.outputs) Append(ids, output);
                   if (user.time) ids.push_back(*user.time);
                   if (user.which) ids.push_back(*user.which);
                 },
                 [&](const step::Write& write) { ids = write.columns; },
                 [](const auto&) {},
             },
             node.step);
  return ids;
}

// Gathers the result of ColumnsRead.
class ReadColumns {
 public:
  ColumnSet Take() { return std::move(columns_); }

  void operator()(const step::Scan&) {}
  void operator()(const step::Values&) {}
  void operator()(const step::FinalResult&) {}
  void operator()(const step::Calc& calc) { Read(calc.filters, calc.items); }
  void operator()(const step::Union& all) { Read(all.sources); }
  void operator()(const step::Aggregate& aggregate) { Read(aggregate.keys, aggregate.calls, aggregate.window); }
  void operator()(const step::WindowAssign& assign) { Read(assign.keys, assign.window); }
  void operator()(const step::Expand& expand) { Read(expand.variants); }
  void operator()(const step::Unnest& unnest) { Read(unnest.collection); }
  void operator()(const step::Over& over) { Read(over.keys, over.order, over.calls); }
  void operator()(const step::Rank& rank) { Read(rank.keys, rank.order, rank.window); }
  void operator()(const step::Deduplicate& deduplicate) { Read(deduplicate.keys, deduplicate.time); }
  void operator()(const step::Sort& sort) { Read(sort.order); }
  void operator()(const step::Normalize& normalize) { Read(normalize.keys, normalize.marks, normalize.version_time); }
  void operator()(const step::Remember& remember) { Read(remember.identity, remember.columns); }
  void operator()(const step::UpsertMaterialize& materialize) { Read(materialize.keys); }
  void operator()(const step::Write& write) { Read(write.columns); }
  void operator()(const step::User& user) { Read(user.inputs); }

  void operator()(const step::Join& join) {
    using Strategy = step::Join::Strategy;
    Read(join.conditions);
    for (const step::Join::Key& key : join.keys) Read(key.left, key.right);
    if (join.strategy == Strategy::kWindow) Read(join.left_window, join.right_window);
    if (join.strategy == Strategy::kTemporal || (join.strategy == Strategy::kInterval && !join.processing_time)) {
      Read(join.left_time, join.right_time);
    }
  }

  void operator()(const step::Match& match) {
    Read(match.keys, match.order);
    for (const step::Match::Reference& reference : match.references) {
      reference.kind == step::Match::Reference::Kind::kAggregate ? Read(reference.aggregate) : Read(reference.column);
    }
  }

 private:
  template <typename... Parts>
  void Read(const Parts&... parts) {
    (Add(parts), ...);
  }
  template <typename T>
  void Add(const std::vector<T>& parts) {
    for (const T& part : parts) Add(part);
  }
  template <typename T>
  void Add(const std::optional<T>& part) {
    if (part) Add(*part);
  }
  void Add(ColumnId id) { columns_.insert(id); }
  void Add(const ExprPtr& expr) { CollectColumns(*expr, columns_); }
  void Add(const Assignment& item) { Add(item.expr); }
  void Add(const step::User::Input& input) { Add(input.Columns()); }
  void Add(const SortKey& key) { Add(key.column); }
  void Add(const AggregateCall& call) { Read(call.arguments, call.filter); }
  void Add(const Window& window) {
    if (window.kind == Window::Kind::kAttached) {
      Read(window.start, window.end);
    } else if (!window.processing_time) {
      Add(window.time);
    }
  }

  ColumnSet columns_;
};

void VisitInputsFirst(const NodePtr& node, std::set<const Node*>& seen, Nodes& order) {
  if (!seen.insert(node.get()).second) return;
  for (const NodePtr& input : node->inputs) VisitInputsFirst(input, seen, order);
  order.push_back(node);
}

}  // namespace

ColumnSet step::Join::RightKeys() const {
  ColumnSet ids;
  for (const Key& key : keys) ids.insert(key.right);
  return ids;
}

ColumnIds step::User::Input::Columns() const {
  ColumnIds ids = record;
  for (const std::optional<ColumnId>& id : {key, time}) {
    if (id && !Contains(ids, *id)) ids.push_back(*id);
  }
  return ids;
}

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

Status CheckSize(const Expr& expr, Span span) {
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
  ReadColumns reader;
  std::visit(reader, step);
  return reader.Take();
}

std::optional<ColumnIds> ShuffleKeys(const Node& node, size_t input) {
  using Result = std::optional<ColumnIds>;
  return std::visit(Overloaded{
                        [&](const step::Join& join) -> Result {
                          if (join.looks_up() && join.broadcast) return std::nullopt;
                          ColumnIds keys;
                          keys.reserve(join.keys.size());
                          for (const step::Join::Key& key : join.keys)
                            keys.push_back(input == 0 ? key.left : key.right);
                          return keys;
                        },
                        [](const step::WindowAssign& assign) {
                          return assign.window.kind == Window::Kind::kSession ? Result(assign.keys) : std::nullopt;
                        },
                        [&](const step::User& user) -> Result {
                          using enum step::User::Spread;
                          const step::User::Input& from = user.inputs[input];
                          if (from.spread == kToOne || from.spread == kVersionsToOne) return ColumnIds();
                          return from.key ? Result(ColumnIds{*from.key}) : std::nullopt;
                        },
                        [](const step::Sort&) -> Result { return ColumnIds(); },
                        [&](const step::FinalResult&) -> Result { return node.inputs[0]->outputs; },
                        [](const auto& other) -> Result {
                          if constexpr (requires { other.keys; }) return other.keys;
                          return std::nullopt;
                        },
                    },
                    node.step);
}

bool NeedsWatermark(const Step& step) {
  const auto asks = [](const ExprPtr& expr) { return ContainsCall(*expr, "CURRENT_WATERMARK"); };
  return std::visit(
      Overloaded{
          [&](const step::Calc& calc) {
            return std::ranges::any_of(calc.filters, asks) || std::ranges::any_of(calc.items, asks, &Assignment::expr);
          },
          [&](const step::Join& join) {
            return (join.strategy != step::Join::Strategy::kRegular && !join.looks_up()) ||
                   std::ranges::any_of(join.conditions, asks);
          },
          [](const step::Aggregate& aggregate) { return aggregate.window && !aggregate.window->processing_time; },
          [](const step::WindowAssign& assign) { return !assign.window.processing_time; },
          [](const step::Over& over) { return over.order_kind == step::Over::Order::kEventTime; },
          [](const step::Rank& rank) { return rank.window.has_value(); },
          [](const step::Deduplicate& deduplicate) { return deduplicate.time.has_value(); },
          [](const step::Sort& sort) { return sort.by_event_time; },
          [](const step::Match& match) { return !match.order.empty(); },
          [](const step::User& user) { return user.inputs[0].time && !user.node->passes_changes; },
          // A sink may commit partitions by it.
          [](const step::Write& write) { return write.table && !write.table->partition_keys.empty(); },
          [](const auto&) { return false; },
      },
      step);
}

std::string LateRowsPath(const Node& node) {
  const auto* assign = node.As<step::WindowAssign>();
  const bool passes_all = node.As<step::Calc>() != nullptr || node.As<step::Write>() != nullptr ||
                          node.As<step::User>() != nullptr ||
                          (assign != nullptr && assign->window.kind != Window::Kind::kSession);
  return !passes_all && NeedsWatermark(node.step) ? node.traits.late_rows_path : "";
}

bool HeedsArrivalOrder(const Step& step) {
  const auto heeds = [](const AggregateCall& call) {
    constexpr std::array<std::string_view, 6> kCommutative = {"COUNT", "SUM", "$SUM0", "AVG", "MIN", "MAX"};
    return std::ranges::count(kCommutative, call.function) == 0;
  };
  return std::visit(
      Overloaded{[&](const step::Aggregate& aggregate) { return std::ranges::any_of(aggregate.calls, heeds); },
                 [](const step::Scan& scan) { return scan.watermark != nullptr; },
                 [](const step::Write& write) { return !write.primary_key.empty(); },
                 []<typename T>(const T&) {
                   using namespace step;
                   // Among equals, these go by arrival.
                   return std::is_same_v<T, Over> || std::is_same_v<T, Rank> || std::is_same_v<T, Deduplicate> ||
                          std::is_same_v<T, Match> || std::is_same_v<T, Normalize> || std::is_same_v<T, Remember> ||
                          std::is_same_v<T, UpsertMaterialize> || std::is_same_v<T, User>;
                 }},
      step);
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
