#include "coordinator/sources/splits.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "common/connector/connector.h"
#include "common/data/vertices.h"

namespace weir {
namespace {

using SplitProtos = google::protobuf::RepeatedPtrField<v1::Split>;

void AppendSplits(const std::vector<Split>& splits, SplitProtos& protos) {
  for (const Split& split : splits) {
    v1::Split& proto = *protos.Add();
    proto.set_id(split.id);
    proto.set_position(split.position);
    proto.set_weight(split.weight);
    if (split.watermark != kMinTime) proto.set_watermark(split.watermark);
  }
}

StatusOr<std::vector<Split>> SplitsLeft(const v1::CheckpointMetadata& checkpoint, const v1::Operator& source) {
  std::vector<Split> splits;
  bool found = false;
  for (const v1::SubtaskState& state : checkpoint.states()) {
    if (state.operator_uid() != source.uid()) continue;
    found = true;
    for (const v1::Split& proto : state.splits()) {
      splits.push_back(
          {proto.id(), proto.position(), proto.weight(), proto.has_watermark() ? proto.watermark() : kMinTime});
    }
  }
  if (!found) return DataLoss("checkpoint {} does not say where {} is to go on", checkpoint.id(), source.name());
  return splits;
}

StatusOr<std::unique_ptr<Source>> SourceOf(const v1::Operator& op) {
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(op.source().table()));
  return MakeSource(table);
}

int ReadersOf(const v1::JobGraph& graph, const v1::Operator& op, uint32_t parallelism) {
  return static_cast<int>(SubtasksOf(graph.vertices(op.vertex()), parallelism));
}

}  // namespace

Status EnumerateSources(const v1::JobGraph& graph, uint32_t parallelism, v1::CheckpointMetadata& checkpoint) {
  std::set<std::string> known;
  for (const v1::SubtaskState& state : checkpoint.states()) known.insert(state.operator_uid());
  for (const v1::Operator& op : graph.operators()) {
    if (!op.has_source() || known.contains(op.uid())) continue;
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Source> source, SourceOf(op));
    WEIR_ASSIGN_OR_RETURN(const std::vector<Split> splits,
                          source->Enumerate(ReadersOf(graph, op, parallelism), op.source().any_order()));
    v1::SubtaskState& state = *checkpoint.add_states();
    state.set_operator_uid(op.uid());
    AppendSplits(splits, *state.mutable_splits());
  }
  return OkStatus();
}

StatusOr<std::vector<v1::Deploy::Assignment>> AssignSplits(const v1::JobGraph& graph, uint32_t parallelism,
                                                           const v1::CheckpointMetadata& checkpoint) {
  std::vector<v1::Deploy::Assignment> assignments;
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& op = graph.operators(index);
    if (!op.has_source()) continue;
    const int subtasks = ReadersOf(graph, op, parallelism);
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Source> source, SourceOf(op));
    WEIR_ASSIGN_OR_RETURN(std::vector<Split> left, SplitsLeft(checkpoint, op));
    // The states of a checkpoint are in the order in which they arrived.
    std::ranges::sort(left, {}, &Split::id);
    WEIR_ASSIGN_OR_RETURN(std::vector<Split> splits, source->Resplit(std::move(left), subtasks));
    const std::vector<std::vector<Split>> shares = SpreadSplits(std::move(splits), subtasks);
    for (int subtask = 0; subtask < subtasks; ++subtask) {
      if (shares[subtask].empty()) continue;
      v1::Deploy::Assignment& assignment = assignments.emplace_back();
      assignment.set_operator_index(index);
      assignment.set_subtask(subtask);
      AppendSplits(shares[subtask], *assignment.mutable_splits());
    }
  }
  return assignments;
}

std::vector<std::vector<Split>> SpreadSplits(std::vector<Split> splits, uint32_t subtasks) {
  std::ranges::sort(splits, {}, &Split::id);
  std::vector<std::vector<Split>> shares(subtasks);
  // The weight so far, the number of splits and the subtask. Endless splits would overflow 64 bits.
  std::set<std::tuple<unsigned __int128, size_t, uint32_t>> loads;
  for (uint32_t subtask = 0; subtask < subtasks; ++subtask) loads.emplace(0, 0, subtask);
  for (Split& split : splits) {
    const auto [weight, count, subtask] = loads.extract(loads.begin()).value();
    loads.emplace(weight + split.weight, count + 1, subtask);
    shares[subtask].push_back(std::move(split));
  }
  return shares;
}

}  // namespace weir
