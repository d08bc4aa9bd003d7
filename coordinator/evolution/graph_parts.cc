#include "coordinator/evolution/graph_parts.h"

#include <map>

namespace weir {

OperatorSet OnlyOperator(const v1::JobGraph& graph, size_t index) {
  OperatorSet operators(graph.operators_size());
  operators[index] = true;
  return operators;
}

OperatorSet WithUpstream(const v1::JobGraph& graph, OperatorSet operators) {
  for (int index = graph.operators_size(); index-- > 0;) {
    if (!operators[index]) continue;
    for (const v1::Edge& edge : graph.operators(index).inputs()) operators[edge.from()] = true;
  }
  return operators;
}

OperatorSet WithDownstream(const v1::JobGraph& graph, OperatorSet operators) {
  for (int index = 0; index < graph.operators_size(); ++index) {
    for (const v1::Edge& edge : graph.operators(index).inputs()) {
      if (operators[edge.from()]) operators[index] = true;
    }
  }
  return operators;
}

std::vector<uint32_t> CopyOperators(const v1::JobGraph& from, const OperatorSet& operators, v1::JobGraph& to) {
  std::vector<uint32_t> places(from.operators_size());
  std::map<uint32_t, uint32_t> vertices;
  for (int index = 0; index < from.operators_size(); ++index) {
    if (!operators[index]) continue;
    places[index] = to.operators_size();
    v1::Operator& op = *to.add_operators() = from.operators(index);
    const auto [vertex, is_new] = vertices.try_emplace(op.vertex(), to.vertices_size());
    if (is_new) *to.add_vertices() = from.vertices(static_cast<int>(op.vertex()));
    op.set_vertex(vertex->second);
    for (v1::Edge& edge : *op.mutable_inputs()) edge.set_from(places[edge.from()]);
  }
  return places;
}

}  // namespace weir
