#include "coordinator/evolution/corrections.h"

#include <algorithm>

#include "common/checkpoint/stored_types.h"
#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "coordinator/evolution/lacks.h"
#include "coordinator/evolution/verdict.h"

namespace weir {
namespace {

// The record is saved with each checkpoint, and a backfill runs them all.
constexpr int kMostEarlierVersions = 8;

v1::JobGraph OnlySinks(const v1::JobGraph& graph, const OperatorSet& sinks) {
  v1::JobGraph part;
  *part.mutable_options() = graph.options();
  *part.mutable_libraries() = graph.libraries();
  CopyOperators(graph, WithUpstream(graph, sinks), part);
  return part;
}

// The table's own columns are followed by metadata, named by key.
std::vector<Field> ColumnsOfSink(const v1::Operator& sink) {
  const Type input = TypeOrNull(sink.output_type());
  const Type table = TypeOrNull(sink.sink().table().row_type());
  std::vector<Field> columns(input.fields().begin(), input.fields().end());
  for (size_t column = 0; column < columns.size(); ++column) {
    std::string& name = columns[column].name;
    name = column < table.fields().size() ? fmt::format("column {}", table.fields()[column].name)
                                          : fmt::format("metadata {}", name);
  }
  return columns;
}

}  // namespace

std::optional<v1::CorrectionsSpec> CorrectionsFor(const v1::Operator& op) {
  if (!op.has_sink() || op.inputs_size() != 1 || !KeepsRows(op.sink())) return std::nullopt;
  const StatusOr<TableSpec> table = TableFromProto(op.sink().table());
  const std::unique_ptr<Sink> sink = table.ok() ? MakeSink(*table).value_or(nullptr) : nullptr;
  if (!sink || sink->change_mode() == ChangeMode::kInsertOnly) return std::nullopt;
  v1::CorrectionsSpec spec;
  if (sink->change_mode() == ChangeMode::kRetract) return spec;
  for (const std::string& name : table->primary_key) {
    const std::optional<size_t> column = table->row_type.FindField(name);
    if (!column || std::cmp_greater_equal(*column, op.output_type().fields_size())) return std::nullopt;
    spec.add_keys(*column);
  }
  return spec;
}

bool TakesUpserts(const v1::Operator& op) { return !CorrectionsFor(op).value_or(v1::CorrectionsSpec()).keys().empty(); }

std::vector<std::optional<uint32_t>> ColumnsByName(const v1::Operator& before, const v1::Operator& after) {
  const std::vector<Field> old_columns = ColumnsOfSink(before);
  std::vector<std::optional<uint32_t>> origins;
  for (const Field& column : ColumnsOfSink(after)) {
    const auto old = std::ranges::find(old_columns, column.name, &Field::name);
    origins.emplace_back();
    if (old != old_columns.end() && KeepsEncoding(old->type, column.type)) origins.back() = old - old_columns.begin();
  }
  return origins;
}

std::vector<uint32_t> SinksOf(const v1::JobGraph& graph, const std::string& table) {
  std::vector<uint32_t> sinks;
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& op = graph.operators(index);
    if (op.has_sink() && op.sink().table().name() == table) sinks.push_back(index);
  }
  return sinks;
}

void NoteUncorrected(const v1::JobGraph& before, const v1::JobGraph& after, EarlierVersions& versions) {
  const StatusOr<std::vector<StateChange>> changes = CompareState(before, after);
  if (!changes.ok()) return;
  const Lacks lacks = FindLacks(before, after, *changes);
  OperatorSet stale(before.operators_size());
  OperatorSet added(after.operators_size());
  for (int index = 0; index < after.operators_size(); ++index) {
    if (!lacks.operators[index] || !CorrectionsFor(after.operators(index))) continue;
    const std::optional<uint32_t> old = lacks.predecessors[index];
    (old ? stale[*old] : added[index]) = true;
  }
  // A sink that is added lacks the earlier rows, which a version of its own stands for.
  for (v1::JobGraph version : {OnlySinks(before, stale), OnlySinks(after, added)}) {
    for (v1::Library& library : *version.mutable_libraries()) library.clear_content();
    if (!version.operators().empty()) versions.Add(std::move(version));
  }
  versions.DeleteSubrange(0, std::max(versions.size() - kMostEarlierVersions, 0));
}

void ForgetCorrected(const std::set<std::string>& tables, EarlierVersions& versions) {
  EarlierVersions rest;
  for (const v1::JobGraph& version : versions) {
    OperatorSet sinks;
    for (const v1::Operator& op : version.operators())
      sinks.push_back(op.has_sink() && !tables.contains(op.sink().table().name()));
    if (std::ranges::count(sinks, true) > 0) rest.Add(OnlySinks(version, sinks));
  }
  versions = std::move(rest);
}

bool IsSpreadBy(const v1::JobGraph& graph, uint32_t sink, const v1::CorrectionsSpec& corrections) {
  Tracer tracer(graph);
  tracer.TraceAll(/*marked=*/true);
  if (graph.vertices(static_cast<int>(tracer.op(sink).vertex())).singleton()) return true;
  size_t first = sink;
  while (tracer.op(first).inputs_size() == 1 && tracer.op(first).inputs(0).partitioning() == v1::Edge::FORWARD)
    first = tracer.op(first).inputs(0).from();
  if (tracer.op(first).inputs_size() != 1 || corrections.keys().empty()) return false;
  const v1::Edge& edge = tracer.op(first).inputs(0);
  const auto is_same = [&](uint32_t spread_by, uint32_t key) {
    const Term* was = tracer.pool().At(tracer[edge.from()].columns, spread_by);
    const Term* is = tracer.pool().At(tracer[sink].inputs[0], key);
    return was->meaning == is->meaning && KeepsEncoding(was->type, is->type);
  };
  return edge.partitioning() == v1::Edge::HASH && !edge.has_to_all() &&
         std::ranges::equal(edge.keys(), corrections.keys(), is_same);
}

}  // namespace weir
