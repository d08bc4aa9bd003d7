#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "sql/optimize/join_strategy.h"
#include "sql/optimize/optimizer.h"
#include "sql/optimize/window_strategy.h"

namespace weir::sql {
namespace {

// Has the step hold back what it would retract, if it can.
NodePtr HoldingBack(const NodePtr& node, const PlanContext& context) {
  if (!context.holds_results_back() || !node->traits.updating) return node;
  const auto* join = node->As<step::Join>();
  if (join != nullptr && join->strategy != step::Join::Strategy::kRegular) return node;
  Step step = node->step;
  const auto hold_back = [](auto& own) {
    if constexpr (requires { own.final_only; }) own.final_only = true;
  };
  std::visit(hold_back, step);
  return MakeNode(std::move(step), node->inputs, node->origin);
}

bool HasFrames(const step::Over& over) {
  return std::ranges::any_of(over.calls, [](const AggregateCall& call) {
    return !RankFunctionNamed(call.function) && call.function != "LAG" && call.function != "LEAD";
  });
}

// One step for both, if `input` is an OVER that sorts its rows in the same way. Null otherwise.
NodePtr SharingSort(const step::Over& over, const NodePtr& input) {
  const auto* below = input->As<step::Over>();
  const auto parts_of = [](const SortKey& key) { return std::tuple(key.column, key.descending, key.nulls_first); };
  if (below == nullptr || !below->final_only || below->keys != over.keys ||
      !std::ranges::equal(below->order, over.order, {}, parts_of, parts_of) ||
      !IsSubset(over.Reads(), SetOf(input->inputs[0]->outputs)) ||
      (HasFrames(*below) && HasFrames(over) && below->frame != over.frame)) {
    return nullptr;
  }
  step::Over both = *below;
  if (HasFrames(over)) both.frame = over.frame;
  Append(both.calls, over.calls);
  return MakeNode(std::move(both), input->inputs, input->origin);
}

// Each case gives the node that stands for a step, now that its inputs are settled.
class StrategyChooser {
 public:
  StrategyChooser(const NodePtr& node, Nodes inputs, PlanContext& context)
      : node_(node), inputs_(std::move(inputs)), context_(context) {}

  StatusOr<NodePtr> operator()(const auto& /*step*/) { return WithInputs(node_, inputs_); }
  StatusOr<NodePtr> operator()(const step::Join& join) {
    if (context_.holds_results_back() && join.strategy == step::Join::Strategy::kRegular) FoldChanges();
    return ChooseJoin(join, inputs_, node_->origin, context_);
  }
  StatusOr<NodePtr> operator()(const step::FinalResult& /*fold*/) {
    return context_.holds_results_back() && !input().updating ? inputs_[0] : WithInputs(node_, inputs_);
  }
  StatusOr<NodePtr> operator()(const step::Aggregate& aggregate) {
    return ChooseAggregate(aggregate, inputs_[0], node_->origin, context_);
  }

  StatusOr<NodePtr> operator()(step::WindowAssign assign) {
    WEIR_RETURN_IF_ERROR(CheckTimeAttribute(assign.window.time, "a window"));
    assign.window.processing_time = input().IsProcessingTime(assign.window.time);
    return Make(std::move(assign));
  }

  StatusOr<NodePtr> operator()(step::Rank rank) {
    ColumnIds keys = rank.keys;
    const std::optional<Window> window =
        input().updating ? std::nullopt : TakeWindowKeys(keys, input(), context_.columns);
    if (window && !window->processing_time) {
      rank.keys = std::move(keys);
      rank.window = window;
      return Make(std::move(rank));
    }
    if (rank.order.size() != 1 || rank.function != step::Rank::Function::kRowNumber) return Make(std::move(rank));
    const SortKey order = rank.order[0];
    const bool by_event_time = input().IsEventTime(order.column) && !context_.batch_mode;
    const bool by_arrival = input().IsProcessingTime(order.column);
    if (rank.last == 1 && !input().updating && (by_event_time || by_arrival)) {
      NodePtr node =
          Make(step::Deduplicate{rank.keys, order.descending, by_arrival ? std::nullopt : std::optional(order.column)});
      node = HoldingBack(node, context_);
      return rank.rank ? Extend(node, {{*rank.rank, MakeInteger(1, Type::BigInt())}}, context_.columns) : node;
    }
    if (by_arrival && !order.descending) rank.order.clear();
    return Make(std::move(rank));
  }

  StatusOr<NodePtr> operator()(step::Over over) {
    if (context_.holds_results_back()) FoldChanges();
    if (NodePtr shared = SharingSort(over, inputs_[0])) return shared;
    const bool looks_ahead =
        over.frame.upper != 0 || std::ranges::count(over.calls, "LEAD", &AggregateCall::function) > 0;
    if (input().updating || looks_ahead || over.order.empty() || over.order[0].descending) return Make(std::move(over));
    if (input().IsEventTime(over.order[0].column) && !context_.batch_mode)
      over.order_kind = step::Over::Order::kEventTime;
    if (input().IsProcessingTime(over.order[0].column)) {
      over.order_kind = step::Over::Order::kProcessingTime;
      over.order.clear();
    }
    return Make(std::move(over));
  }

  StatusOr<NodePtr> operator()(step::Sort sort) {
    const SortKey first = sort.order[0];
    const bool streams = !context_.batch_mode && !input().updating && !first.descending;
    if ((sort.only_in_batch_mode && !context_.batch_mode) || (streams && input().IsProcessingTime(first.column)))
      return inputs_[0];
    sort.by_event_time = streams && input().IsEventTime(first.column);
    if (!sort.by_event_time && !input().bounded) {
      return SqlError(node_->origin.span, "an input that never ends cannot be put in this order",
                      "begin the ORDER BY with an ascending time attribute, or add a LIMIT");
    }
    FoldChanges();
    return Make(std::move(sort));
  }

  StatusOr<NodePtr> operator()(step::Match match) {
    if (context_.batch_mode) FoldChanges();
    if (input().updating) return NotSupported(node_->origin.span, "MATCH_RECOGNIZE over rows that can be updated");
    WEIR_RETURN_IF_ERROR(CheckTimeAttribute(match.order[0].column, "MATCH_RECOGNIZE"));
    if (match.order[0].descending)
      return SqlError(node_->origin.span, "MATCH_RECOGNIZE needs its time in ascending order");
    if (input().IsProcessingTime(match.order[0].column)) match.order.clear();
    return Make(std::move(match));
  }

  StatusOr<NodePtr> operator()(const step::User& user) {
    if (user.inputs[0].spread == step::User::Spread::kVersionsToOne) {
      inputs_[0] = LookupFeed(inputs_[0], step::Scan::Lookup::kChanges, {}, context_.columns);
      if (!inputs_[0]) {
        return NotSupported(node_->origin.span, "waiting for the first load of a stream that is more than one source",
                            "put only Map, Filter and FlatMap between the source and the broadcast");
      }
    }
    return Make(user);
  }

  StatusOr<NodePtr> operator()(const step::Write& write) {
    if (context_.batch_mode) FoldChanges();
    if (!write.table || !input().updating) return Make(write);
    if (write.accepts == ChangeMode::kInsertOnly) {
      return SqlError(
          node_->origin.span,
          fmt::format("table {} takes only inserts, but the query updates its results", Quoted(write.table->name)),
          "aggregate by a window, or for an input that ends, SET 'execution.runtime-mode' = 'batch'");
    }
    const std::string mode = context_.options.Text(opt::kUpsertMaterialize);
    if (!write.primary_key.empty() &&
        (mode == "force" || (mode == "auto" && !input().IsUniqueOn(SetOf(write.primary_key))))) {
      inputs_[0] = Make(step::UpsertMaterialize{write.primary_key});
    }
    return Make(write);
  }

 private:
  const Traits& input() const { return inputs_[0]->traits; }
  NodePtr Make(Step step) const { return MakeNode(std::move(step), inputs_, node_->origin); }

  void FoldChanges() {
    for (NodePtr& input : inputs_) {
      if (input->traits.updating) input = MakeNode(step::FinalResult{}, {input}, node_->origin);
    }
  }

  // In batch mode, no watermark comes before the end, so any timestamp serves.
  Status CheckTimeAttribute(ColumnId id, std::string_view user) const {
    if (input().IsEventTime(id) || input().IsProcessingTime(id) ||
        (context_.batch_mode && context_.columns.type(id).is_timestamp()))
      return OkStatus();
    return SqlError(
        node_->origin.span,
        fmt::format("{} needs a time attribute, and {} is not one", user, Quoted(context_.columns.name(id))),
        "declare a WATERMARK for it, or use PROCTIME(); a regular join, a GROUP BY or a function makes an ordinary "
        "timestamp of one");
  }

  const NodePtr& node_;
  Nodes inputs_;
  PlanContext& context_;
};

}  // namespace

StatusOr<Nodes> ChooseStrategies(const Nodes& roots, PlanContext& context) {
  return RewriteUpwards(roots, [&](const NodePtr& node, Nodes inputs) -> StatusOr<NodePtr> {
    WEIR_ASSIGN_OR_RETURN(const NodePtr chosen,
                          std::visit(StrategyChooser(node, std::move(inputs), context), node->step));
    return HoldingBack(chosen, context);
  });
}

}  // namespace weir::sql
