#include "coordinator/job/pipelines.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace weir {
namespace {

// For each vertex, one that stands for all those that it is connected to.
std::vector<uint32_t> ConnectedVertices(const v1::JobGraph& job) {
  std::vector<uint32_t> parents(job.vertices_size());
  // Vertex 0 then stands for all.
  if (std::ranges::any_of(job.operators(), &v1::Operator::has_collect)) return parents;
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](uint32_t vertex) {
    while (parents[vertex] != vertex) {
      // Halves the path for later searches.
      parents[vertex] = parents[parents[vertex]];
      vertex = parents[vertex];
    }
    return vertex;
  };
  for (const v1::Operator& op : job.operators()) {
    for (const v1::Edge& edge : op.inputs()) {
      const uint32_t upstream = root(job.operators(edge.from()).vertex());
      parents[root(op.vertex())] = upstream;
    }
  }
  for (uint32_t vertex = 0; vertex < parents.size(); ++vertex) parents[vertex] = root(vertex);
  return parents;
}

uint32_t PlaceAmong(const std::vector<uint32_t>& sorted, uint32_t index) {
  return std::ranges::lower_bound(sorted, index) - sorted.begin();
}

}  // namespace

std::vector<Pipeline> PipelinesOf(const std::shared_ptr<const v1::JobGraph>& job) {
  const std::vector<uint32_t> roots = ConnectedVertices(*job);
  std::vector<Pipeline> pipelines;
  std::map<uint32_t, size_t> by_root;
  for (int index = 0; index < job->operators_size(); ++index) {
    const auto [entry, is_new] = by_root.try_emplace(roots[job->operators(index).vertex()], pipelines.size());
    if (is_new) pipelines.push_back({job});
    pipelines[entry->second].operators.push_back(index);
  }
  for (uint32_t vertex = 0; vertex < roots.size(); ++vertex) {
    pipelines[by_root.at(roots[vertex])].vertices.push_back(vertex);
  }
  if (pipelines.size() == 1) return pipelines;

  v1::JobGraph bare = *job;
  bare.clear_operators();
  bare.clear_vertices();
  for (Pipeline& pipeline : pipelines) {
    auto graph = std::make_shared<v1::JobGraph>(bare);
    for (const uint32_t vertex : pipeline.vertices) *graph->add_vertices() = job->vertices(vertex);
    for (const uint32_t index : pipeline.operators) {
      v1::Operator& op = *graph->add_operators() = job->operators(index);
      op.set_vertex(PlaceAmong(pipeline.vertices, op.vertex()));
      for (v1::Edge& edge : *op.mutable_inputs()) edge.set_from(PlaceAmong(pipeline.operators, edge.from()));
    }
    pipeline.graph = std::move(graph);
  }
  return pipelines;
}

}  // namespace weir
