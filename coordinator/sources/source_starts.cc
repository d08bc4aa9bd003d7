#include "coordinator/sources/source_starts.h"

#include <algorithm>
#include <set>

#include "common/connector/connector.h"
#include "common/data/vertices.h"

namespace weir {
namespace {

// All but its handout.
StatusOr<SourceStart> MakeEnumerator(const v1::JobGraph& graph, const v1::Operator& op, uint32_t parallelism) {
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(op.source().table()));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Source> source, MakeSource(table));
  EnumerationRequest request = {.subtasks = SubtasksOf(graph.vertices(static_cast<int>(op.vertex())), parallelism),
                                .any_order = op.source().any_order()};
  WEIR_ASSIGN_OR_RETURN(request.filters, FiltersOf(op.source()));
  return SourceStart{.traits = source->traits(), .enumerator = source->MakeEnumerator(request)};
}

// Nothing if the source had ended, whereupon the operators after it have dropped their state.
StatusOr<std::optional<Enumeration>> StoredEnumeration(const v1::CheckpointMetadata& checkpoint,
                                                       const v1::Operator& source) {
  Enumeration stored;
  bool found = false;
  bool finished = true;
  for (const v1::SubtaskState& state : checkpoint.states()) {
    if (state.operator_uid() != source.uid()) continue;
    found = true;
    finished &= state.finished();
    if (!state.enumerator().empty()) stored.state = state.enumerator();
    for (const v1::Split& split : state.splits()) stored.splits.push_back(SplitFromProto(split));
  }
  if (!found) return DataLoss("checkpoint {} does not say where {} is to go on", checkpoint.id(), source.name());
  // The states of a checkpoint are in the order in which they arrived.
  std::ranges::sort(stored.splits, {}, &Split::id);
  return finished ? std::nullopt : std::optional(std::move(stored));
}

Millis HighestWatermark(const v1::CheckpointMetadata& checkpoint, const v1::Operator& source) {
  Millis highest = kMinTime;
  for (const v1::SubtaskState& state : checkpoint.states()) {
    if (state.operator_uid() != source.uid()) continue;
    if (state.has_highest_watermark()) highest = std::max(highest, state.highest_watermark());
    for (const v1::Split& split : state.splits()) {
      if (split.has_watermark()) highest = std::max(highest, split.watermark());
    }
  }
  return highest;
}

}  // namespace

Status BeginSources(const v1::JobGraph& graph, uint32_t parallelism, v1::CheckpointMetadata& checkpoint) {
  std::set<std::string> known;
  for (const v1::SubtaskState& state : checkpoint.states()) known.insert(state.operator_uid());
  for (const v1::Operator& op : graph.operators()) {
    if (!op.has_source() || known.contains(op.uid())) continue;
    WEIR_ASSIGN_OR_RETURN(const SourceStart start, MakeEnumerator(graph, op, parallelism));
    WEIR_ASSIGN_OR_RETURN(const Enumeration first, start.enumerator->Begin());
    v1::SubtaskState& state = *checkpoint.add_states();
    state.set_operator_uid(op.uid());
    state.set_enumerator(first.state);
    for (const Split& split : first.splits) SplitToProto(split, state.add_splits());
  }
  return OkStatus();
}

StatusOr<SourceStarts> ResumeSources(const v1::JobGraph& graph, uint32_t parallelism,
                                     const v1::CheckpointMetadata& checkpoint, bool drained) {
  SourceStarts starts;
  for (const v1::Operator& op : graph.operators()) {
    if (!op.has_source()) continue;
    SourceStart& start = starts[op.uid()];
    WEIR_ASSIGN_OR_RETURN(start, MakeEnumerator(graph, op, parallelism));
    WEIR_ASSIGN_OR_RETURN(std::optional<Enumeration> stored, StoredEnumeration(checkpoint, op));
    if (stored && !drained) {
      std::string state = stored->state;
      WEIR_ASSIGN_OR_RETURN(start.handout, start.enumerator->Resume(*std::move(stored)));
      if (!start.handout.state) start.handout.state = std::move(state);
    } else {
      start.handout = {.state = "", .last = true};
    }
    start.highest_watermark = HighestWatermark(checkpoint, op);
    if (start.handout.last) start.enumerator.reset();
  }
  return starts;
}

}  // namespace weir
