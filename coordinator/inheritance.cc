#include "coordinator/inheritance.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/option_list.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/state/state_changes.h"
#include "coordinator/job_config.h"

namespace weir {
namespace {

using OperatorsByUid = std::map<std::string_view, const v1::Operator*>;

OperatorsByUid IndexByUid(const v1::JobGraph& graph) {
  OperatorsByUid operators;
  for (const v1::Operator& op : graph.operators()) operators[op.uid()] = &op;
  return operators;
}

StatusOr<std::vector<StateChange>> ChangesBetween(const v1::JobGraph& before, const v1::JobGraph& after) {
  StatusOr<std::vector<StateChange>> changes = CompareState(before, after);
  if (!changes.ok()) return InvalidArgument("{}", Message(changes.status()));
  return changes;
}

v1::StatePlan::Change::Kind KindInPlan(StateChange::Kind kind) {
  switch (kind) {
    case StateChange::Kind::kKept: return v1::StatePlan::Change::KEPT;
    case StateChange::Kind::kMigrated: return v1::StatePlan::Change::MIGRATED;
    case StateChange::Kind::kNew: return v1::StatePlan::Change::NEW;
    case StateChange::Kind::kDropped: break;
  }
  return v1::StatePlan::Change::DROPPED;
}

// Whether its items are output that waits for a commit, rather than state.
bool CommitsOutput(const v1::Operator& op) { return op.has_sink() || !op.set_aside_path().empty(); }

Status ForgetOutput(const v1::Operator& op, v1::SubtaskState& state) {
  const auto prepared = std::exchange(*state.mutable_items(), {});
  if (!op.has_sink() || prepared.empty()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(op.sink().table()));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Sink> sink, MakeSink(table));
  for (const std::string& item : prepared) {
    WEIR_ASSIGN_OR_RETURN(std::string rest, sink->AfterCommit(item));
    if (!rest.empty()) state.add_items(std::move(rest));
  }
  return OkStatus();
}

Status MustRunFirst(const v1::Operator& op, std::string_view what) {
  return FailedPrecondition(
      "the job is not running, and its last checkpoint holds {} {}, which the new job cannot take over: let the job "
      "run again first",
      what, op.name());
}

// A writer finds its pending output by its uid. One with other options, such as a corrected address, is given only what
// may still need a commit. `heir` may be null.
Status HandOverOutput(const v1::Operator& old, const v1::Operator* heir, bool committed, v1::SubtaskState& state) {
  const auto options = [](const v1::Operator& op) {
    std::map<std::string, std::string> all(op.sink().table().options().begin(), op.sink().table().options().end());
    return TableSpec{.options = std::move(all)};
  };
  const bool can_read = heir != nullptr && heir->set_aside_path() == old.set_aside_path() &&
                        options(*heir).Option("connector") == options(old).Option("connector");
  if (can_read && heir->uid() == old.uid() && (!committed || options(*heir).options == options(old).options)) {
    return OkStatus();
  }
  if (!committed) return MustRunFirst(old, "output of");
  if (!can_read) state.clear_items();
  return ForgetOutput(old, state);
}

// An operator that has finished keeps no state, so it must not count as finished if rows can still reach it.
void ReopenFinished(const v1::JobGraph& graph, v1::CheckpointMetadata& checkpoint) {
  std::map<std::string_view, bool> finished;
  for (const v1::SubtaskState& state : checkpoint.states()) {
    finished.try_emplace(state.operator_uid(), true).first->second &= state.finished();
  }
  std::set<std::string_view> reopened;
  const auto has_rows = [&](const v1::Edge& edge) { return reopened.contains(graph.operators(edge.from()).uid()); };
  for (const v1::Operator& op : graph.operators()) {
    const bool is_new_source = op.inputs().empty() && !finished.contains(op.uid());
    const bool is_lookup = op.source().lookup() != v1::SourceSpec::NONE;
    if ((is_new_source && !is_lookup) || std::ranges::any_of(op.inputs(), has_rows)) reopened.insert(op.uid());
  }
  for (v1::SubtaskState& state : *checkpoint.mutable_states()) {
    if (reopened.contains(state.operator_uid())) state.clear_finished();
  }
}

}  // namespace

StatusOr<v1::StatePlan> PlanState(const v1::JobGraph& before, const v1::JobGraph& after) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<StateChange> changes, ChangesBetween(before, after));
  v1::StatePlan plan;
  for (const StateChange& change : changes) {
    v1::StatePlan::Change& planned = *plan.add_changes();
    planned.set_kind(KindInPlan(change.kind));
    planned.set_operator_name(change.name);
    planned.set_detail(change.detail);
    planned.set_loses_state(change.loses_state);
  }
  return plan;
}

Status CheckStateFits(const v1::JobGraph& before, const v1::JobGraph& after) {
  WEIR_ASSIGN_OR_RETURN(const Options options, OptionsOf(after));
  WEIR_ASSIGN_OR_RETURN(const std::vector<StateChange> changes, ChangesBetween(before, after));
  std::vector<std::string> losers;
  for (const StateChange& change : changes) {
    if (change.loses_state) losers.push_back(change.name);
  }
  if (losers.empty() || options.Switch(opt::kAllowDroppedState)) return OkStatus();
  return InvalidArgument("state of {} would be dropped: pass --allow-dropped-state to go on without it",
                         JoinText(losers, " and "));
}

Status CheckStateFits(const v1::Savepoint& savepoint, const v1::JobGraph& after) {
  if (savepoint.drained()) {
    return InvalidArgument(
        "it was taken with --drain, which fired every window and ended the input, so no job can go on from it");
  }
  WEIR_ASSIGN_OR_RETURN(const Options options, OptionsOf(after));
  if (options.Integer(opt::kMaxParallelism) != savepoint.key_groups()) {
    return InvalidArgument("its state is in {} key groups, so {} must stay at that", savepoint.key_groups(),
                           opt::kMaxParallelism.key);
  }
  return CheckStateFits(savepoint.graph(), after);
}

Status ForgetCommittedOutput(const v1::JobGraph& graph, v1::CheckpointMetadata& checkpoint) {
  const OperatorsByUid operators = IndexByUid(graph);
  for (v1::SubtaskState& state : *checkpoint.mutable_states()) {
    const auto op = operators.find(state.operator_uid());
    if (op != operators.end() && CommitsOutput(*op->second)) WEIR_RETURN_IF_ERROR(ForgetOutput(*op->second, state));
  }
  return OkStatus();
}

StatusOr<v1::CheckpointMetadata> InheritStates(const v1::JobGraph& before, v1::CheckpointMetadata checkpoint,
                                               bool committed, const v1::JobGraph& after) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<StateChange> changes, ChangesBetween(before, after));
  std::map<std::string_view, const StateChange*> kept;
  for (const StateChange& change : changes) {
    if (!change.old_uid.empty() && !change.new_uid.empty()) kept[change.old_uid] = &change;
  }
  const OperatorsByUid old_operators = IndexByUid(before);
  const OperatorsByUid new_operators = IndexByUid(after);

  v1::CheckpointMetadata inherited;
  for (v1::SubtaskState& state : *checkpoint.mutable_states()) {
    if (!old_operators.contains(state.operator_uid())) continue;
    const v1::Operator& old = *old_operators.at(state.operator_uid());
    const StateChange* change = kept.contains(old.uid()) ? kept.at(old.uid()) : nullptr;
    if (state.has_in_flight()) return MustRunFirst(old, "rows on their way to");
    if (CommitsOutput(old) && !state.items().empty()) {
      const v1::Operator* heir = change != nullptr ? new_operators.at(change->new_uid) : nullptr;
      WEIR_RETURN_IF_ERROR(HandOverOutput(old, heir, committed, state));
    }
    if (change == nullptr) continue;
    state.set_operator_uid(change->new_uid);
    state.clear_uploaded_bytes();
    if (change->migration) *state.add_migrations() = *change->migration;
    *inherited.add_states() = std::move(state);
  }
  ReopenFinished(after, inherited);
  return inherited;
}

}  // namespace weir
