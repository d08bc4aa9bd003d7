// Jobs and messages for the coordinator's tests.
#pragma once

#include <map>
#include <string>

#include "common/connector/table.h"
#include "common/data/type_proto.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// A singleton source that feeds a parallel sink, so `parallelism` + 1 tasks.
inline v1::SubmitRequest TwoVertexJob(const std::string& id, uint32_t parallelism,
                                      const std::map<std::string, std::string>& options = {}) {
  v1::SubmitRequest request;
  request.set_job_id(id);
  request.set_parallelism(parallelism);
  v1::JobGraph& graph = *request.mutable_graph();
  graph.mutable_options()->insert(options.begin(), options.end());
  graph.add_vertices()->set_singleton(true);
  graph.add_vertices()->set_name("Collect");
  v1::Operator& source = *graph.add_operators();
  source.set_uid("values");
  source.mutable_values();
  v1::Operator& sink = *graph.add_operators();
  sink.set_uid("collect");
  sink.set_vertex(1);
  sink.mutable_collect();
  sink.add_inputs()->set_partitioning(v1::Edge::REBALANCE);
  return request;
}

// A singleton source and a parallel sink that share no edge with the rest of the graph.
inline void AddPipeline(v1::JobGraph& graph, const std::string& name) {
  v1::Operator& source = *graph.add_operators();
  source.set_uid(name + "-values");
  source.set_name(source.uid());
  source.set_vertex(graph.vertices_size());
  graph.add_vertices()->set_singleton(true);
  source.mutable_values()->set_batch(name);
  TypeToProto(Type::Row({{"id", Type::BigInt()}}), source.mutable_output_type());

  v1::Operator& sink = *graph.add_operators();
  sink.set_uid(name + "-sink");
  sink.set_name(sink.uid());
  sink.set_vertex(graph.vertices_size());
  graph.add_vertices();
  *sink.mutable_output_type() = source.output_type();
  TableToProto({.name = name, .row_type = Type::Row({{"id", Type::BigInt()}}), .options = {{"connector", "blackhole"}}},
               sink.mutable_sink()->mutable_table());
  v1::Edge& edge = *sink.add_inputs();
  edge.set_from(graph.operators_size() - 2);
  edge.set_partitioning(v1::Edge::REBALANCE);
}

// As TwoVertexJob, but with a real sink, so that it can be upgraded and be given more pipelines.
inline v1::SubmitRequest SinkJob(const std::string& id, uint32_t parallelism,
                                 const std::map<std::string, std::string>& options = {}) {
  v1::SubmitRequest request = TwoVertexJob(id, parallelism, options);
  request.mutable_graph()->clear_operators();
  request.mutable_graph()->clear_vertices();
  AddPipeline(*request.mutable_graph(), "first");
  return request;
}

inline v1::Hello HelloFrom(const std::string& worker, uint32_t slots) {
  v1::Hello hello;
  hello.set_worker_id(worker);
  hello.set_slots(slots);
  return hello;
}

// The caller sets its kind.
inline v1::WorkerMessage EventOf(const v1::Attempt& attempt, uint32_t vertex, uint32_t subtask) {
  v1::WorkerMessage message;
  *message.mutable_task_event()->mutable_attempt() = attempt;
  message.mutable_task_event()->mutable_task()->set_vertex(vertex);
  message.mutable_task_event()->mutable_task()->set_subtask(subtask);
  return message;
}

}  // namespace weir
