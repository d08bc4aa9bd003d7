#include "sql/physical/job_builder.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/connector/checkpoint_interval.h"
#include "common/connector/connector.h"
#include "common/data/edges.h"
#include "common/data/type_proto.h"
#include "common/data/vertices.h"
#include "common/expr/aggregate.h"
#include "proto/operators/traits.h"
#include "sql/physical/dead_letters.h"
#include "sql/physical/describe.h"
#include "sql/physical/specs.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

// The operator that emits a node's rows.
struct Built {
  uint32_t index = 0;
  // The columns by whose hash the rows are spread, if that is known.
  std::optional<ColumnIds> spread;
  // The tables that they come from.
  std::set<std::string> tables;
};

// The most subtasks that an operator may have.
using Width = uint32_t;
constexpr Width kJobWidth = 0;

Width WidthOf(const v1::Vertex& vertex) { return vertex.singleton() ? 1 : vertex.most_subtasks(); }

step::User::Spread SpreadInto(const Node& node, size_t input) {
  const auto* user = node.As<step::User>();
  return user != nullptr ? user->inputs[input].spread : step::User::Spread::kForward;
}

bool OnlyRenames(const Node& node) {
  const auto* calc = node.As<step::Calc>();
  return calc != nullptr && calc->filters.empty() &&
         std::ranges::equal(calc->items, node.inputs[0]->outputs, [](const Assignment& item, ColumnId id) {
           return IsColumn(*item.expr) && item.expr->column == id;
         });
}

// Whether it is the right side of a lookup by key, or part of one, and so no operator.
bool IsAskedByKey(const Node& node) {
  if (node.As<step::Calc>() != nullptr) return IsAskedByKey(*node.inputs[0]);
  const auto* scan = node.As<step::Scan>();
  return scan != nullptr && scan->lookup == step::Scan::Lookup::kByKey;
}

// The inputs whose rows come over an edge.
std::span<const NodePtr> FedBy(const Node& node) {
  return std::span(node.inputs)
      .first(node.inputs.size() == 2 && IsAskedByKey(*node.inputs[1]) ? 1 : node.inputs.size());
}

std::optional<ColumnIds> SpreadAfter(const Node& node, std::optional<ColumnIds> spread) {
  const auto* join = node.As<step::Join>();
  if (!spread || node.As<step::Union>() != nullptr || (join != nullptr && join->pads_left())) return std::nullopt;
  // Each subtask of such a match holds its watermark back on its own, and a restore gives the next step only one.
  const auto* match = node.As<step::Match>();
  if (match != nullptr && match->within == 0 && !match->time_measures.empty()) return std::nullopt;
  const auto* calc = node.As<step::Calc>();
  for (size_t i = 0; calc != nullptr && i < spread->size(); ++i) {
    const auto copy = std::ranges::find_if(
        calc->items, [&](const Assignment& item) { return IsColumn(*item.expr) && item.expr->column == (*spread)[i]; });
    if (copy == calc->items.end()) return std::nullopt;
    (*spread)[i] = copy->id;
  }
  return spread;
}

// The ROW that a combiner would emit, if the aggregate can have one.
std::optional<Type> CombinedType(const step::Aggregate& aggregate, const ColumnTable& columns) {
  ColumnIds leading = aggregate.keys;
  if (aggregate.window) {
    if (aggregate.window->kind > Window::Kind::kCumulate || aggregate.window->processing_time) return std::nullopt;
    leading.push_back(aggregate.window->time);
  }
  const Type keys = RowTypeOf(leading, columns);
  std::vector<Field> fields(keys.fields().begin(), keys.fields().end());
  fields.push_back({"rows", Type::BigInt()});
  for (const AggregateCall& call : aggregate.calls) {
    std::vector<Type> arguments;
    arguments.reserve(call.arguments.size());
    for (const ColumnId id : call.arguments) arguments.push_back(columns.type(id));
    const std::optional<std::vector<Type>> parts =
        call.distinct || call.user != nullptr ? std::nullopt : PartialAggregateTypes(call.function, arguments);
    if (!parts) return std::nullopt;
    for (const Type& part : *parts) fields.push_back({columns.name(call.id), part});
  }
  return Type::Row(std::move(fields));
}

class JobBuilder {
 public:
  JobBuilder(const PlanContext& context, const Nodes& nodes)
      : context_(context),
        columns_(context.columns),
        any_order_(std::ranges::none_of(nodes, HeedsArrivalOrder, &Node::step)),
        has_ttl_(std::ranges::any_of(nodes, [&](const NodePtr& node) { return TtlOf(*node) != 0; })) {}

  Status Add(const Node& node) {
    const auto* assign = node.As<step::WindowAssign>();
    if (assign != nullptr && assign->window.kind == Window::Kind::kSession && node.inputs[0]->traits.updating) {
      return NotSupported(node.origin.span, "SESSION over rows that can be updated",
                          "unless it is grouped by its window and its PARTITION BY");
    }
    if (assign != nullptr && assign->window.processing_time && node.inputs[0]->traits.updating) {
      return NotSupported(node.origin.span, "a window in processing time over rows that can be updated",
                          "unless it is grouped by its window, as a retraction would fall into a later one");
    }
    Built built;
    for (const NodePtr& input : node.inputs) {
      const Built& from = built_.at(input.get());
      built = {from.index, input == node.inputs[0] ? from.spread : built.spread, Joined(built.tables, from.tables)};
    }
    if (const auto* scan = node.As<step::Scan>()) built.tables = {scan->table.name};
    if (!OnlyRenames(node) && !IsAskedByKey(node)) built.index = AddOperator(node, built.tables);
    if (const auto* write = node.As<step::Write>(); write != nullptr && write->table)
      WEIR_RETURN_IF_ERROR(CompleteSink(*write->table, built.index));
    if (const auto* user = node.As<step::User>(); user != nullptr && user->node->outputs.empty())
      guarantees_[built.index] = {.promise = "at least once, or as its Prepare and Commit make it",
                                  .other_wait = "what its code adds"};
    const std::optional<ColumnIds> keys = node.inputs.empty() ? std::nullopt : ShuffleKeys(node, 0);
    built.spread = SpreadAfter(node, keys ? keys : built.spread);
    built_[&node] = std::move(built);
    return OkStatus();
  }

  StatusOr<PlannedJob> Finish() {
    WEIR_RETURN_IF_ERROR(AssignDeadLetterPaths(context_.options, graph_));
    for (int index = 0; index < graph_.operators_size(); ++index) {
      if (const std::string_view path = DeadLetterPathOf(graph_.operators(index)); !path.empty())
        explanations_[index] += fmt::format("      dead letters: {}\n", path);
    }
    const Millis interval = CheckpointIntervalOf(graph_, context_.options);
    for (const auto& [index, guarantee] : guarantees_)
      explanations_[index] +=
          fmt::format("      guarantee: {}\n      delay: {}\n", guarantee.promise, DelayText(guarantee, interval));
    std::vector<std::string> tasks(graph_.vertices_size());
    for (int index = 0; index < graph_.operators_size(); ++index)
      tasks[graph_.operators(index).vertex()] += explanations_[index];
    std::string text;
    for (int vertex = 0; vertex < graph_.vertices_size(); ++vertex) {
      const Width width = WidthOf(graph_.vertices(vertex));
      const std::string limit = width == 1 ? " (one subtask)" : fmt::format(" (at most {} subtasks)", width);
      text += fmt::format("Task {}{}\n{}", vertex + 1, width != kJobWidth ? limit : "", tasks[vertex]);
    }
    return PlannedJob{std::move(graph_), std::move(text)};
  }

 private:
  static std::set<std::string> Joined(std::set<std::string> a, const std::set<std::string>& b) {
    a.insert(b.begin(), b.end());
    return a;
  }

  Millis TtlOf(const Node& node) const {
    return context_.batch_mode ? 0 : node.origin.state_ttl.value_or(context_.options.Integer(opt::kStateTtl));
  }

  Width WidthAt(uint32_t index) const { return WidthOf(graph_.vertices(graph_.operators(index).vertex())); }

  // An operator that needs no shuffle runs as its inputs do.
  Width WidthFor(const Node& node) const {
    using enum step::User::Spread;
    if (const auto* scan = node.As<step::Scan>()) return scan->serial ? 1 : kJobWidth;
    if (node.inputs.empty()) return 1;
    const std::optional<ColumnIds> keys = ShuffleKeys(node, 0);
    if (keys && keys->empty()) return 1;
    const auto* user = node.As<step::User>();
    if (user != nullptr && user->node->parallelism != 0) return user->node->parallelism;
    if (keys || SpreadInto(node, 0) != kForward) return kJobWidth;
    const auto width_of = [&](const NodePtr& input) { return WidthAt(built_.at(input.get()).index); };
    const Width first = width_of(node.inputs[0]);
    return std::ranges::all_of(FedBy(node), [&](const NodePtr& input) { return width_of(input) == first; }) ? first
                                                                                                            : kJobWidth;
  }

  uint32_t AddOperator(const Node& node, const std::set<std::string>& tables) {
    v1::Operator op;
    WriteSpec(node, columns_, op);
    const auto* scan = node.As<step::Scan>();
    if (scan != nullptr) op.mutable_source()->set_any_order(any_order_);
    // So that its precedent tells a batch plan in which nothing else has to wait.
    if (op.has_final_result()) op.set_final_only(context_.holds_results_back());
    if (op.has_normalize()) op.mutable_normalize()->set_repeats(has_ttl_);
    if (scan == nullptr && !op.has_sink()) op.set_set_aside_path(LateRowsPath(node));
    TypeToProto(RowTypeOf(node.outputs, columns_), op.mutable_output_type());
    if (node.traits.updating && !node.traits.unmatched && context_.options.Switch(opt::kDrillCheckRetractions)) {
      ColumnIds stable = node.outputs;
      std::erase_if(stable, [&](ColumnId id) { return node.traits.unstable.contains(id); });
      RowLayout(node.outputs).Write(stable, op.mutable_retraction_check()->mutable_columns());
    }
    if (const auto* user = node.As<step::User>()) op.set_uid(UidOf(*user->node, tables));
    const Width width = WidthFor(node);
    for (size_t i = 0; i < FedBy(node).size(); ++i) *op.add_inputs() = EdgeInto(node, i, width);
    Description text = Describe(node, columns_);
    if (op.final_only()) text.bound = "until the input ends";
    if (TraitsOf(op).retention == Retention::kTimeToLive) {
      op.set_state_ttl_ms(TtlOf(node));
      text.bound = op.state_ttl_ms() == 0 ? "without limit"
                                          : "for " + DurationText(op.state_ttl_ms()) + " after the last change";
    }
    if (const auto* aggregate = node.As<step::Aggregate>(); aggregate != nullptr &&
                                                            op.inputs(0).partitioning() == v1::Edge::HASH &&
                                                            !op.inputs(0).updating() && op.set_aside_path().empty()) {
      if (const std::optional<Type> combined = CombinedType(*aggregate, columns_)) AddCombiner(op, *combined, text);
    }
    return Place(std::move(op), width, text, node.traits.updating);
  }

  // The coordinator names all other operators, by what their state means. That of a C++ job is known only by its uid,
  // so this is a stored format.
  std::string UidOf(const abi::Node& node, const std::set<std::string>& tables) {
    if (!node.uid.empty()) return node.uid;
    const std::string meaning =
        fmt::format("{}  of {}", node.name, JoinText(std::vector(tables.begin(), tables.end()), ", "));
    return fmt::format("cpp-{:016x}-{}", HashBytes(meaning), namesakes_[meaning]++);
  }

  Status CompleteSink(const TableSpec& table, uint32_t index) {
    const v1::Operator& op = graph_.operators(static_cast<int>(index));
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Sink> sink, MakeSink(table));
    guarantees_[index] = sink->guarantee(op.inputs(0).updating());
    return OkStatus();
  }

  v1::Edge EdgeInto(const Node& node, size_t input, Width width) const {
    using enum step::User::Spread;
    const Node& source = *node.inputs[input];
    const Built& from = built_.at(&source);
    const std::optional<ColumnIds> keys = ShuffleKeys(node, input);
    v1::Edge edge;
    edge.set_from(from.index);
    edge.set_updating(source.traits.updating);
    if (EmitsVersions(graph_.operators(from.index))) edge.set_kind(v1::Edge::VERSIONS);
    const auto* join = node.As<step::Join>();
    const bool joins_to_all = edge.kind() == v1::Edge::VERSIONS && join != nullptr && join->broadcast;
    const step::User::Spread spread = SpreadInto(node, input);
    if (joins_to_all || spread == kToAll || spread == kVersionsToAll) {
      edge.set_partitioning(v1::Edge::BROADCAST);
      return edge;
    }
    const bool in_place = keys ? keys == from.spread : spread != kRebalance;
    if (WidthAt(from.index) == width && (width == 1 || in_place)) return edge;
    // Without keys, a hash sends all changes one way, and so keeps their order.
    edge.set_partitioning(keys || edge.updating() ? v1::Edge::HASH : v1::Edge::REBALANCE);
    const RowLayout layout(source.outputs);
    if (keys) layout.Write(*keys, edge.mutable_keys());
    if (const auto* normalize = node.As<step::Normalize>(); normalize != nullptr && !normalize->marks.empty())
      edge.set_to_all(layout.Position(normalize->marks[0]));
    return edge;
  }

  void AddCombiner(v1::Operator& aggregate, const Type& combined, const Description& text) {
    v1::Edge& edge = *aggregate.mutable_inputs(0);
    v1::Operator combiner;
    combiner.add_inputs()->set_from(edge.from());
    TypeToProto(combined, combiner.mutable_output_type());
    const auto split = [&](auto& spec) {
      *combiner.mutable_combine()->mutable_keys() = spec.keys();
      *combiner.mutable_combine()->mutable_calls() = spec.calls();
      *spec.mutable_combined_from() = graph_.operators(edge.from()).output_type();
      std::iota(spec.mutable_keys()->begin(), spec.mutable_keys()->end(), 0);
      *edge.mutable_keys() = spec.keys();
    };
    if (aggregate.has_window_aggregate()) {
      v1::WindowAggregateSpec& spec = *aggregate.mutable_window_aggregate();
      split(spec);
      *combiner.mutable_combine()->mutable_window() = spec.window();
      spec.mutable_window()->set_time_column(spec.keys_size());
    } else {
      split(*aggregate.mutable_group_aggregate());
    }
    edge.set_from(Place(std::move(combiner), WidthAt(edge.from()), {"Combine", text.subject}, /*updating=*/false));
  }

  uint32_t Place(v1::Operator op, Width width, const Description& text, bool updating) {
    constexpr size_t kLongestSubject = 80;
    const bool shows_subject = !text.subject.empty() && text.subject.size() <= kLongestSubject;
    op.set_name(shows_subject ? fmt::format("{}({})", text.kind, text.subject) : text.kind);

    const bool chains = op.inputs_size() == 1 && op.inputs(0).partitioning() == v1::Edge::FORWARD &&
                        context_.options.Switch(opt::kOperatorChaining);
    op.set_vertex(chains ? graph_.operators(op.inputs(0).from()).vertex() : graph_.vertices_size());
    if (!chains) {
      v1::Vertex& vertex = *graph_.add_vertices();
      width == 1 ? vertex.set_singleton(true) : vertex.set_most_subtasks(width);
    }
    std::string& vertex_name = *graph_.mutable_vertices(op.vertex())->mutable_name();
    vertex_name += (chains ? " -> " : "") + op.name();
    Explain(op, text, updating);
    *graph_.add_operators() = std::move(op);
    return graph_.operators_size() - 1;
  }

  void Explain(const v1::Operator& op, const Description& text, bool updating) {
    std::string& out = explanations_.emplace_back();
    out += fmt::format("  #{} {}{}{} [{}]\n", graph_.operators_size() + 1, text.kind, text.subject.empty() ? "" : " ",
                       text.subject, updating ? "updating" : "insert-only");
    for (const v1::Edge& edge : op.inputs()) {
      const v1::Operator& from = graph_.operators(edge.from());
      std::vector<std::string> keys;
      for (const uint32_t key : edge.keys()) keys.push_back(from.output_type().fields(key).name());
      std::string way =
          from.vertex() == op.vertex() ? "chained" : ToLower(v1::Edge::Partitioning_Name(edge.partitioning()));
      if (edge.partitioning() == v1::Edge::HASH)
        way = keys.empty() ? "gathered" : "shuffled by " + JoinText(keys, ", ");
      out += fmt::format("      from #{}, {}\n", edge.from() + 1, way);
    }
    if (!text.details.empty()) out += fmt::format("      {}\n", text.details);
    if (!text.state.empty()) out += fmt::format("      state: {}, {}\n", text.state, text.bound);
  }

  const PlanContext& context_;
  const ColumnTable& columns_;
  const bool any_order_;
  const bool has_ttl_;
  v1::JobGraph graph_;
  std::map<const Node*, Built> built_;
  // How many of a C++ job's operators so far have each name and tables.
  std::map<std::string, int> namesakes_;
  // For each operator.
  std::vector<std::string> explanations_;
  std::map<uint32_t, SinkGuarantee> guarantees_;
};

}  // namespace

StatusOr<PlannedJob> BuildJob(const Nodes& roots, const PlanContext& context) {
  const Nodes nodes = InputsFirst(roots);
  if (nodes.size() > kMaxOperators)
    return InvalidArgument("this statement needs more than {} operators; split it into several jobs", kMaxOperators);
  JobBuilder builder(context, nodes);
  for (const NodePtr& node : nodes) WEIR_RETURN_IF_ERROR(builder.Add(*node));
  return builder.Finish();
}

}  // namespace weir::sql
