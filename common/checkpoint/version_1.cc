#include "common/checkpoint/version_1.h"

#include "common/data/edges.h"
#include "weir/v1/job_record.pb.h"
#include "weir/v1/savepoint.pb.h"

namespace weir {
namespace {

using google::protobuf::DynamicCastToGenerated;

// Only the last edge from a lookup's source was marked.
void MarkEdgesOfVersions(v1::JobGraph& graph) {
  for (v1::Operator& op : *graph.mutable_operators()) {
    for (v1::Edge& edge : *op.mutable_inputs()) {
      if (std::cmp_less(edge.from(), graph.operators_size()) && EmitsVersions(graph.operators(edge.from())))
        edge.set_kind(v1::Edge::VERSIONS);
    }
  }
}

void MigrateGraph(v1::JobGraph& graph) { MarkEdgesOfVersions(graph); }

}  // namespace

void MigrateFromVersion1(google::protobuf::Message& message) {
  if (auto* const savepoint = DynamicCastToGenerated<v1::Savepoint>(&message)) {
    MigrateGraph(*savepoint->mutable_graph());
  } else if (auto* const record = DynamicCastToGenerated<v1::JobRecord>(&message)) {
    if (record->request().has_graph()) MigrateGraph(*record->mutable_request()->mutable_graph());
    if (record->has_resumed_graph()) MigrateGraph(*record->mutable_resumed_graph());
  }
}

}  // namespace weir
