#include "coordinator/backfill/handover.h"

#include <algorithm>

#include "coordinator/evolution/graph_parts.h"
#include "coordinator/sources/source_starts.h"
#include "proto/operators/traits.h"

namespace weir {
namespace {

// By uid, the lowest of each operator's subtasks that have a say in time.
std::map<std::string_view, Millis> WatermarksIn(const v1::JobGraph& job, const v1::CheckpointMetadata& checkpoint) {
  std::map<std::string_view, Millis> watermarks;
  std::set<std::string_view> sources;
  for (const v1::Operator& op : job.operators()) {
    if (op.has_source()) sources.insert(op.uid());
  }
  for (const v1::SubtaskState& state : checkpoint.states()) {
    const bool is_idle =
        sources.contains(state.operator_uid()) && state.splits().empty() && state.watermark() == kMinTime;
    if (is_idle || state.watermark() == kMaxTime) continue;
    Millis& lowest = watermarks.try_emplace(state.operator_uid(), kMaxTime).first->second;
    lowest = std::min(lowest, state.watermark());
  }
  return watermarks;
}

// Exactly those windows must close in the shadow that have closed in the job, or a sink would get some twice or never.
// A source's subtasks do not store whether they were idle, so it is the operators after it that tell how far time got.
v1::ReaderOrders::Round TimeOf(const v1::JobGraph& job, int source,
                               const std::map<std::string_view, Millis>& watermarks, bool last) {
  OperatorSet others;
  for (const v1::Operator& op : job.operators()) others.push_back(op.has_source() && &op != &job.operators(source));
  const OperatorSet is_shared = WithDownstream(job, std::move(others));
  const OperatorSet is_fed = WithDownstream(job, OnlyOperator(job, source));
  Millis alone = kMinTime;
  Millis with_others = kMinTime;
  bool waits_alone = false;
  for (int index = 0; index < job.operators_size(); ++index) {
    const auto watermark = watermarks.find(job.operators(index).uid());
    if (!is_fed[index] || watermark == watermarks.end()) continue;
    Millis& highest = is_shared[index] ? with_others : alone;
    highest = std::max(highest, watermark->second);
    waits_alone |= !is_shared[index] && TraitsOf(job.operators(index)).time.waits;
  }
  v1::ReaderOrders::Round orders;
  orders.set_watermark(waits_alone ? alone : std::max(alone, with_others));
  orders.set_idles(last && with_others > orders.watermark());
  return orders;
}

void GiveWatermarks(const v1::ReplayGoal& goal, v1::SubtaskState& source) {
  for (v1::Split& split : *source.mutable_splits()) {
    const auto known = goal.watermarks().find(split.id());
    if (!split.has_watermark() && known != goal.watermarks().end()) split.set_watermark(known->second);
  }
  if (source.subtask() != 0 || source.has_highest_watermark()) return;
  Millis highest = kMinTime;
  for (const auto& [id, watermark] : goal.watermarks()) highest = std::max(highest, watermark);
  if (highest != kMinTime) source.set_highest_watermark(highest);
}

}  // namespace

StatusOr<Round> RoundUpTo(const v1::JobGraph& job, const v1::CheckpointMetadata& checkpoint, const BackfillPlan& plan,
                          uint32_t number, bool last) {
  const std::map<std::string_view, Millis> watermarks = WatermarksIn(job, checkpoint);
  Round round;
  for (const v1::Operator& op : plan.shadow.operators()) {
    if (!op.has_source()) continue;
    Round::Source& source = round.sources[op.uid()];
    if (!op.source().replays()) {
      source.orders.set_idles(last && plan.idling.contains(op.uid()));
      continue;
    }
    const auto running = std::ranges::find(job.operators(), plan.replayed.at(op.uid()), &v1::Operator::uid);
    if (running == job.operators().end()) return FailedPrecondition("the job no longer reads {}", op.name());
    WEIR_ASSIGN_OR_RETURN(const std::optional<Enumeration> stored, StoredEnumeration(checkpoint, *running));
    source.origin = StoredOrigin(checkpoint, *running);
    source.goal.set_round(number);
    source.goal.set_ended(!stored);
    if (!stored) {
      source.orders.set_ends(true);
      continue;
    }
    source.goal.set_enumerator(stored->state);
    for (const Split& split : stored->splits) SplitToProto(split, source.goal.add_splits());
    // If the job has kept no time, it stands still until the switch, and the new job closes all windows.
    source.orders.set_watermark(kMinTime);
    if (running->source().has_watermark())
      source.orders = TimeOf(job, static_cast<int>(running - job.operators().begin()), watermarks, last);
  }
  return round;
}

StatusOr<v1::CheckpointMetadata> TakeRebuiltStates(const BackfillPlan& plan, v1::CheckpointMetadata shadow,
                                                   v1::CheckpointMetadata& start) {
  for (const v1::Operator& op : plan.shadow.operators()) {
    if (!op.source().replays() || !op.source().has_watermark()) continue;
    WEIR_ASSIGN_OR_RETURN(const v1::ReplayGoal goal, StoredGoal(shadow, op));
    for (v1::SubtaskState& state : *start.mutable_states()) {
      if (state.operator_uid() == op.uid()) GiveWatermarks(goal, state);
    }
  }
  for (v1::SubtaskState& state : std::exchange(*start.mutable_states(), {})) {
    if (!plan.rebuilt.contains(state.operator_uid())) {
      *start.add_states() = std::move(state);
    } else if (!state.items().empty()) {
      // Its output goes on, and it has no say in whether the operator has finished.
      v1::SubtaskState& output = *start.add_states();
      output.set_operator_uid(state.operator_uid());
      output.set_subtask(state.subtask());
      output.set_finished(true);
      *output.mutable_items() = std::move(*state.mutable_items());
    }
  }
  v1::CheckpointMetadata rebuilt;
  rebuilt.set_id(start.id());
  for (v1::SubtaskState& state : *shadow.mutable_states()) {
    if (!plan.rebuilt.contains(state.operator_uid())) continue;
    state.clear_items();
    state.clear_uploaded_bytes();
    if (std::ranges::find(plan.shadow.operators(), state.operator_uid(), &v1::Operator::uid)->has_corrections()) {
      state.clear_finished();
      state.set_owes_rows(true);
    }
    *rebuilt.add_states() = std::move(state);
  }
  return rebuilt;
}

}  // namespace weir
