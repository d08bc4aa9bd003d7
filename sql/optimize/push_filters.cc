#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "sql/optimize/optimizer.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

using JoinKind = step::Join::Kind;

// Whether the value is NULL whenever all of `columns` are.
bool FollowsNulls(const Expr& expr, const ColumnSet& columns) {
  constexpr std::array<std::string_view, 18> kStrict = {
      "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "||", "NOT", "CAST", "FIELD", "LIKE", "UPPER", "LOWER"};
  if (IsColumn(expr)) return columns.contains(expr.column);
  if (expr.IsCall("IN")) return FollowsNulls(*expr.arguments[0], columns);
  return std::ranges::count(kStrict, expr.function) > 0 &&
         std::ranges::any_of(expr.arguments, [&](const ExprPtr& part) { return FollowsNulls(*part, columns); });
}

bool RejectsNulls(const Expr& filter, const ColumnSet& columns) {
  const auto rejects = [&](const ExprPtr& part) { return RejectsNulls(*part, columns); };
  if (filter.IsCall("AND")) return std::ranges::any_of(filter.arguments, rejects);
  if (filter.IsCall("OR")) return std::ranges::all_of(filter.arguments, rejects);
  const bool tests = filter.IsCall("IS NOT NULL") || filter.IsCall("IS TRUE") || filter.IsCall("IS FALSE");
  return FollowsNulls(tests ? *filter.arguments[0] : filter, columns);
}

// An outer join whose padded rows would all be filtered out need not make them.
JoinKind WithoutIdlePadding(const step::Join& join, const Node& node, const Exprs& filters) {
  const auto pads = [&](bool padded, size_t side) {
    const ColumnSet columns = SetOf(node.inputs[side]->outputs);
    return padded &&
           std::ranges::none_of(filters, [&](const ExprPtr& filter) { return RejectsNulls(*filter, columns); });
  };
  if (!join.emits_right()) return join.kind;
  if (pads(join.pads_left(), 0)) return pads(join.pads_right(), 1) ? JoinKind::kFull : JoinKind::kRight;
  return pads(join.pads_right(), 1) ? JoinKind::kLeft : JoinKind::kInner;
}

// Removes and gives the filters that read only `columns`. One that can fail stays behind whatever guards it,
// and one that can overflow behind those that test its columns, other than as the key of a join.
Exprs TakeFiltersOn(Exprs& filters, const ColumnSet& columns) {
  Exprs taken;
  ColumnSet guarded;
  std::erase_if(filters, [&](const ExprPtr& filter) {
    const ColumnSet read = ColumnsOf(*filter);
    const bool moves = IsDeterministic(*filter) && !CanFail(*filter) && IsSubset(read, columns) &&
                       !(CanOverflow(*filter) && Overlap(read, guarded));
    const bool is_key = filter->IsCall("=") && IsColumn(*filter->arguments[0]) && IsColumn(*filter->arguments[1]);
    if (moves) taken.push_back(filter);
    if (!moves && !is_key) guarded.insert(read.begin(), read.end());
    return moves;
  });
  return taken;
}

// Narrows the ranks that are kept, if `filter` compares the rank with a constant.
bool NarrowRank(const Expr& filter, step::Rank& rank) {
  if (filter.arguments.size() != 2) return false;
  for (size_t side = 0; side < 2; ++side) {
    const Expr& column = *filter.arguments[side];
    const std::optional<int64_t> bound = IntegerValue(*filter.arguments[1 - side]);
    if (!IsColumn(column) || column.column != rank.rank || !bound) continue;
    const std::string_view below = side == 0 ? "<" : ">";
    const std::string_view above = side == 0 ? ">" : "<";
    const std::string& name = filter.function;
    if (name == "<>" || (name != "=" && !name.starts_with(below) && !name.starts_with(above))) return false;
    const int64_t strictly = name.ends_with('=') ? 0 : 1;
    if (!name.starts_with(above)) rank.last = std::min(rank.last, SaturatingAdd(*bound, -strictly));
    if (!name.starts_with(below)) rank.first = std::max(rank.first, SaturatingAdd(*bound, strictly));
    return true;
  }
  return false;
}

class FilterPusher {
 public:
  FilterPusher(const Nodes& roots, PlanContext& context) : context_(context), shared_(SharedNodes(roots)) {}

  // `node`, with only the rows that pass `filters`.
  NodePtr Push(const NodePtr& node, const Exprs& filters) {
    if (!shared_.contains(node.get())) return PushInto(*node, filters);
    if (!done_.contains(node.get())) done_[node.get()] = PushInto(*node, {});
    return Filter(done_[node.get()], filters, context_.columns);
  }

 private:
  NodePtr PushInto(const Node& node, Exprs filters) {
    Step step = node.step;
    Nodes inputs;
    if (auto* calc = std::get_if<step::Calc>(&step)) {
      inputs = {PushThrough(*calc, node.inputs[0], filters)};
    } else if (auto* join = std::get_if<step::Join>(&step)) {
      inputs = PushThrough(*join, node, filters);
    } else if (const auto* all = std::get_if<step::Union>(&step)) {
      inputs = PushThrough(*all, node, filters);
    } else if (node.As<step::User>() != nullptr) {
      for (const NodePtr& input : node.inputs) inputs.push_back(Push(input, {}));
    } else if (!node.inputs.empty()) {
      if (const auto* over = node.As<step::Over>()) MakeTopN(*over, filters, step);
      // An aggregate without keys can make a row of no input, so even a constant filter stays above it.
      const auto* aggregate = node.As<step::Aggregate>();
      const bool global = aggregate != nullptr && aggregate->keys.empty();
      inputs = {Push(node.inputs[0], global ? Exprs() : TakeFiltersOn(filters, Filterable(node)))};
    }
    return Filter(MakeNode(std::move(step), std::move(inputs), node.origin), filters, context_.columns);
  }

  // The columns on which a filter may as well come before the step.
  static ColumnSet Filterable(const Node& node) {
    // A truncation has no key, and must pass.
    if (const auto* normalize = node.As<step::Normalize>(); normalize != nullptr && !normalize->marks.empty())
      return {};
    const Node& input = *node.inputs[0];
    const std::optional<ColumnIds> keys = node.As<step::Sort>() != nullptr ? std::nullopt : ShuffleKeys(node, 0);
    ColumnSet columns = SetOf(keys.value_or(input.outputs));
    // Left above, such a filter lets the aggregate work on slices of windows.
    if (node.As<step::Aggregate>() != nullptr)
      std::erase_if(columns, [&](ColumnId id) { return input.traits.time_roles.contains(id); });
    return columns;
  }

  Exprs Folded(const Exprs& conditions) const {
    Exprs conjuncts;
    for (const ExprPtr& condition : conditions)
      SplitConjuncts(FoldConstants(condition, context_.evaluation), conjuncts);
    return conjuncts;
  }

  NodePtr PushThrough(step::Calc& calc, const NodePtr& input, Exprs& filters) {
    for (Assignment& item : calc.items) item.expr = FoldConstants(item.expr, context_.evaluation);
    const Substitution items = SubstitutionOf(calc.items);
    Exprs below = std::exchange(calc.filters, {});
    for (const ExprPtr& filter : std::exchange(filters, {})) {
      const ExprPtr moved = Substitute(filter, items);
      const bool stays = !FitsIn(*moved, kMaxExpressionNodes / 10, kMaxExpressionDepth) || !IsDeterministic(*moved) ||
                         ((CanFail(*moved) || CanOverflow(*moved)) && !filters.empty());
      stays ? filters.push_back(filter) : below.push_back(moved);
    }
    return Push(input, Folded(below));
  }

  Nodes PushThrough(const step::Union& all, const Node& node, Exprs& filters) {
    const Exprs moved = TakeFiltersOn(filters, SetOf(all.ids));
    Nodes inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Substitution sources;
      for (size_t column = 0; column < all.ids.size(); ++column)
        sources[all.ids[column]] = context_.columns.Ref(all.sources[i][column]);
      Exprs own = moved;
      for (ExprPtr& filter : own) filter = Substitute(filter, sources);
      inputs.push_back(Push(node.inputs[i], own));
    }
    return inputs;
  }

  Nodes PushThrough(step::Join& join, const Node& node, Exprs& filters) {
    const ColumnSet left_columns = SetOf(node.inputs[0]->outputs);
    const ColumnSet right_columns = SetOf(node.inputs[1]->outputs);
    join.kind = WithoutIdlePadding(join, node, filters);
    join.conditions = Folded(join.conditions);
    if (join.kind == JoinKind::kInner) {
      // A retraction must meet the same verdict as its row did.
      std::erase_if(filters, [&](const ExprPtr& filter) {
        if (IsDeterministic(*filter)) join.conditions.push_back(filter);
        return IsDeterministic(*filter);
      });
    }
    Exprs left = join.pads_left() ? Exprs() : TakeFiltersOn(filters, left_columns);
    Exprs right = join.kind == JoinKind::kRight ? TakeFiltersOn(filters, right_columns) : Exprs();
    if (!join.pads_right() && join.kind != JoinKind::kAnti) Append(left, TakeFiltersOn(join.conditions, left_columns));
    // A version that fails the condition still replaces the one before it.
    if (!join.pads_left() && join.strategy != step::Join::Strategy::kTemporal)
      Append(right, TakeFiltersOn(join.conditions, right_columns));
    return {Push(node.inputs[0], left), Push(node.inputs[1], right)};
  }

  static void MakeTopN(const step::Over& over, Exprs& filters, Step& step) {
    const std::optional<step::Rank::Function> function = RankFunctionNamed(over.calls[0].function);
    if (!function) return;
    step::Rank rank{*function, over.keys, over.order, 1, step::Rank::kUnlimited, over.calls[0].id};
    Exprs rest = filters;
    std::erase_if(rest, [&](const ExprPtr& filter) { return NarrowRank(*filter, rank); });
    if (rank.last == step::Rank::kUnlimited) return;
    if (rank.last < rank.first) {
      rank.first = rank.last = 1;
      rest.push_back(MakeBoolean(false));
    }
    filters = std::move(rest);
    step = std::move(rank);
  }

  PlanContext& context_;
  const std::set<const Node*> shared_;
  std::map<const Node*, NodePtr> done_;
};

}  // namespace

Nodes PushFilters(const Nodes& roots, PlanContext& context) {
  FilterPusher pusher(roots, context);
  Nodes pushed;
  for (const NodePtr& root : roots) pushed.push_back(pusher.Push(root, {}));
  return pushed;
}

}  // namespace weir::sql
