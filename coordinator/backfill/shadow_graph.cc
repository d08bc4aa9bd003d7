#include "coordinator/backfill/shadow_graph.h"

#include <algorithm>

#include "common/base/options/option_list.h"
#include "common/data/type_proto.h"
#include "common/expr/expr.h"
#include "coordinator/evolution/terms.h"

namespace weir {
namespace {

class ShadowBuilder {
 public:
  ShadowBuilder(const std::string& directory, BackfillPlan& plan)
      : set_aside_path_(directory + "/set-aside"), plan_(plan), shadow_(plan.shadow) {}

  // Leaves out the sinks. Gives the operators' places in the shadow.
  std::vector<uint32_t> Add(const Writings& version, OperatorSet operators, const std::string& prefix) {
    for (int index = 0; index < version.graph.operators_size(); ++index)
      operators[index] = operators[index] && !version.graph.operators(index).has_sink();
    std::vector<uint32_t> places = CopyOperators(version.graph, operators, shadow_);
    for (uint32_t index = 0; index < places.size(); ++index) {
      if (!operators[index]) continue;
      v1::Operator& op = *shadow_.mutable_operators(static_cast<int>(places[index]));
      op.set_uid(prefix + op.uid());
      if (version.may_fail)
        *(op.has_source() ? op.mutable_set_aside_path() : op.mutable_dead_letter_path()) = set_aside_path_;
      for (std::string* path : {op.mutable_set_aside_path(), op.mutable_dead_letter_path()}) {
        if (!path->empty()) *path = set_aside_path_;
      }
      if (!op.has_source() || !version.sources.contains(index)) continue;
      plan_.replayed[op.uid()] = version.sources.at(index);
      op.mutable_source()->set_replays(true);
      op.mutable_source()->clear_idle_timeout_ms();
    }
    for (const v1::Library& library : version.graph.libraries()) {
      if (std::ranges::count(shadow_.libraries(), library.id(), &v1::Library::id) == 0)
        *shadow_.add_libraries() = library;
    }
    return places;
  }

  // `from` has the rows of the earlier sink. Gives an operator that has them in the columns of `sink`.
  uint32_t Conform(uint32_t from, const v1::Operator& earlier, const v1::Operator& sink) {
    const Type input = TypeOrNull(earlier.output_type());
    const Type wanted = TypeOrNull(sink.output_type());
    const auto& keys = sink.sink().corrections().keys();
    const std::vector<std::optional<uint32_t>> origins = ColumnsByName(earlier, sink);
    v1::Operator op;
    std::vector<Field> fields;
    for (uint32_t column = 0; column < origins.size(); ++column) {
      const std::optional<uint32_t> origin = origins[column];
      const bool counts = keys.empty() || std::ranges::count(keys, column) > 0;
      const ExprPtr value =
          origin && counts ? MakeColumnRef(*origin, input.child(*origin)) : MakeNull(wanted.child(column));
      ExprToProto(*value, op.mutable_calc()->add_projections());
      fields.push_back({wanted.fields()[column].name, value->type});
    }
    TypeToProto(Type::Row(std::move(fields)), op.mutable_output_type());
    op.set_uid(fmt::format("written-{}", shadow_.operators_size()));
    op.set_name("Written to " + sink.name());
    op.set_vertex(shadow_.operators(static_cast<int>(from)).vertex());
    op.add_inputs()->set_from(from);
    op.mutable_inputs(0)->set_updating(earlier.inputs(0).updating());
    *shadow_.add_operators() = std::move(op);
    return shadow_.operators_size() - 1;
  }

  void StandIn(const v1::Operator& sink, std::span<const uint32_t> inputs) {
    v1::Operator& op = *shadow_.add_operators();
    op.set_uid(sink.uid());
    op.set_name("Corrections for " + sink.name());
    op.set_vertex(shadow_.vertices_size());
    shadow_.add_vertices()->set_name(op.name());
    *op.mutable_output_type() = sink.output_type();
    *op.mutable_corrections() = sink.sink().corrections();
    v1::Edge edge;
    edge.set_partitioning(v1::Edge::HASH);
    edge.set_updating(true);
    *edge.mutable_keys() = op.corrections().keys();
    for (int column = 0; op.corrections().keys().empty() && column < op.output_type().fields_size(); ++column)
      edge.add_keys(column);
    for (const uint32_t from : inputs) (*op.add_inputs() = edge).set_from(from);
  }

 private:
  const std::string set_aside_path_;
  BackfillPlan& plan_;
  v1::JobGraph& shadow_;
};

}  // namespace

void BuildShadow(std::span<const Writings> versions, const OperatorSet& operators, const std::string& directory,
                 BackfillPlan& plan) {
  const v1::JobGraph& job = versions[0].graph;
  plan.shadow.set_name(job.name());
  *plan.shadow.mutable_options() = job.options();
  plan.shadow.mutable_options()->erase(std::string(opt::kDrillCrashAfterRows.key));
  ShadowBuilder builder(directory, plan);

  // By the index of each sink that gets corrections.
  std::map<uint32_t, std::vector<uint32_t>> inputs;
  const std::vector<uint32_t> places = builder.Add(versions[0], operators, "");
  for (int index = 0; index < job.operators_size(); ++index) {
    const v1::Operator& op = job.operators(index);
    if (operators[index] && op.has_sink()) inputs[index] = {places[op.inputs(0).from()]};
  }
  for (size_t age = 1; age < versions.size(); ++age) {
    const Writings& version = versions[age];
    OperatorSet sinks(version.graph.operators_size());
    for (const auto& [own, heir] : version.sinks) sinks[own] = true;
    if (version.sinks.empty()) continue;
    const std::vector<uint32_t> copies =
        builder.Add(version, WithUpstream(version.graph, sinks), fmt::format("{}{}-", kEarlierVersionPrefix, age));
    for (const auto& [own, heir] : version.sinks) {
      const v1::Operator& earlier = version.graph.operators(static_cast<int>(own));
      inputs[heir].push_back(
          builder.Conform(copies[earlier.inputs(0).from()], earlier, job.operators(static_cast<int>(heir))));
    }
  }
  for (const auto& [sink, feeds] : inputs) builder.StandIn(job.operators(static_cast<int>(sink)), feeds);
}

}  // namespace weir
