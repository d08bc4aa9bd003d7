#include "coordinator/sources/source_starts.h"

#include <algorithm>
#include <set>

#include "common/connector/connector.h"
#include "common/connector/history.h"
#include "common/connector/stored_form.h"
#include "common/data/vertices.h"

namespace weir {
namespace {

constexpr StoredForm<v1::ReplayGoal> kGoal{.what = "the stored goal of a backfill"};

struct TableAccess {
  std::unique_ptr<Source> source;
  EnumerationRequest request;
};

StatusOr<TableAccess> AccessTo(const v1::JobGraph& graph, const v1::Operator& op, uint32_t parallelism) {
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(op.source().table()));
  TableAccess access = {.request = {.subtasks = SubtasksOf(graph.vertices(static_cast<int>(op.vertex())), parallelism),
                                    .any_order = op.source().any_order()}};
  WEIR_ASSIGN_OR_RETURN(access.source, MakeSource(table));
  WEIR_ASSIGN_OR_RETURN(access.request.filters, FiltersOf(op.source()));
  if (op.source().replays() && access.source->history() == nullptr)
    return InvalidArgument("malformed job graph: {} has no history", op.name());
  return access;
}

Enumeration EnumerationAt(const v1::ReplayGoal& goal) {
  Enumeration at = {.state = goal.enumerator()};
  for (const v1::Split& split : goal.splits()) at.splits.push_back(SplitFromProto(split));
  return at;
}

// Those that lead from the goal that has been `reached` to that of `source`.
StatusOr<std::vector<Split>> SplitsOfRound(const v1::Operator& op, const TableAccess& table,
                                           const v1::ReplayGoal& reached, const Round::Source& source) {
  if (reached.ended()) return std::vector<Split>();
  const Enumeration from = EnumerationAt(reached);
  const Enumeration to = EnumerationAt(source.goal);
  const Period period = {source.origin, reached.round() > 0 ? &from : nullptr, source.goal.ended() ? nullptr : &to};
  StatusOr<std::vector<Split>> splits = table.source->history()->SplitsOf(period, table.request);
  if (splits.ok()) return splits;
  const bool is_gone = absl::IsFailedPrecondition(splits.status());
  return Annotate(splits.status(),
                  fmt::format("the history of {} {}", op.name(), is_gone ? "is gone" : "cannot be read"));
}

// REQUIRES: if the checkpoint is of an earlier round, that was over.
StatusOr<Handout> ReplayHandout(const v1::Operator& op, const TableAccess& table, const Enumeration& stored,
                                const v1::CheckpointMetadata& checkpoint, const Round::Source& source) {
  WEIR_ASSIGN_OR_RETURN(const v1::ReplayGoal reached, StoredGoal(checkpoint, op));
  Handout handout = {.splits = stored.splits, .last = true};
  std::erase_if(handout.splits, [](const Split& split) { return split.ended; });
  if (reached.round() != source.goal.round()) {
    if (!handout.splits.empty()) return Internal("{} has not ended the round before", op.name());
    WEIR_ASSIGN_OR_RETURN(handout.splits, SplitsOfRound(op, table, reached, source));
  }
  v1::ReplayGoal goal = source.goal;
  *goal.mutable_watermarks() = reached.watermarks();
  handout.state = kGoal.Encode(goal);
  return handout;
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

std::string StoredOrigin(const v1::CheckpointMetadata& checkpoint, const v1::Operator& source) {
  for (const v1::SubtaskState& state : checkpoint.states()) {
    if (state.operator_uid() == source.uid() && !state.origin().empty()) return state.origin();
  }
  return "";
}

StatusOr<v1::ReplayGoal> StoredGoal(const v1::CheckpointMetadata& checkpoint, const v1::Operator& source) {
  WEIR_ASSIGN_OR_RETURN(const std::optional<Enumeration> stored, StoredEnumeration(checkpoint, source));
  if (!stored || stored->state.empty()) return v1::ReplayGoal();
  WEIR_ASSIGN_OR_RETURN(v1::ReplayGoal goal, kGoal.Decode(stored->state));
  for (const Split& split : stored->splits) {
    if (!split.ended) continue;
    int64_t& highest = goal.mutable_watermarks()->try_emplace(split.id, kMinTime).first->second;
    highest = std::max(highest, split.watermark);
  }
  return goal;
}

Status CheckHistory(const v1::JobGraph& graph, const Round& first) {
  for (const v1::Operator& op : graph.operators()) {
    if (!op.source().replays()) continue;
    WEIR_ASSIGN_OR_RETURN(const TableAccess table, AccessTo(graph, op, /*parallelism=*/1));
    WEIR_RETURN_IF_ERROR(SplitsOfRound(op, table, {}, first.sources.at(op.uid())).status());
  }
  return OkStatus();
}

Status BeginSources(const v1::JobGraph& graph, uint32_t parallelism, v1::CheckpointMetadata& checkpoint) {
  std::set<std::string> known;
  for (const v1::SubtaskState& state : checkpoint.states()) known.insert(state.operator_uid());
  for (const v1::Operator& op : graph.operators()) {
    if (!op.has_source() || known.contains(op.uid())) continue;
    v1::SubtaskState& state = *checkpoint.add_states();
    state.set_operator_uid(op.uid());
    if (op.source().replays()) continue;
    WEIR_ASSIGN_OR_RETURN(const TableAccess table, AccessTo(graph, op, parallelism));
    WEIR_ASSIGN_OR_RETURN(const Enumeration first, table.source->MakeEnumerator(table.request)->Begin());
    if (const History* history = table.source->history()) state.set_origin(history->OriginOf(first));
    state.set_enumerator(first.state);
    for (const Split& split : first.splits) SplitToProto(split, state.add_splits());
  }
  return OkStatus();
}

StatusOr<SourceStarts> ResumeSources(const v1::JobGraph& graph, uint32_t parallelism,
                                     const v1::CheckpointMetadata& checkpoint, bool drained, const Round* round) {
  SourceStarts starts;
  for (const v1::Operator& op : graph.operators()) {
    if (!op.has_source()) continue;
    if (op.source().replays() && round == nullptr) return InvalidArgument("malformed job graph: it runs no backfill");
    WEIR_ASSIGN_OR_RETURN(const TableAccess table, AccessTo(graph, op, parallelism));
    WEIR_ASSIGN_OR_RETURN(std::optional<Enumeration> stored, StoredEnumeration(checkpoint, op));
    SourceStart& start = starts[op.uid()];
    start.traits = op.source().replays() ? table.source->history()->traits() : table.source->traits();
    start.origin = StoredOrigin(checkpoint, op);
    if (round != nullptr) start.round = round->sources.at(op.uid()).orders;
    if (stored && op.source().replays()) {
      WEIR_ASSIGN_OR_RETURN(start.handout, ReplayHandout(op, table, *stored, checkpoint, round->sources.at(op.uid())));
    } else if (stored && !drained) {
      start.enumerator = table.source->MakeEnumerator(table.request);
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
