#include "coordinator/evolution/inheritance.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/data/edges.h"
#include "common/data/vertices.h"
#include "coordinator/evolution/change_logs.h"
#include "coordinator/evolution/corrections.h"
#include "coordinator/evolution/identity.h"
#include "coordinator/evolution/pending_output.h"
#include "coordinator/evolution/verdict.h"
#include "coordinator/evolution/zone_dependence.h"
#include "coordinator/job/job_config.h"
#include "proto/operators/traits.h"

namespace weir {
namespace {

using Differencer = google::protobuf::util::MessageDifferencer;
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
    if (is_new_source || std::ranges::any_of(MainInputs(op), has_rows)) reopened.insert(op.uid());
  }
  for (v1::SubtaskState& state : *checkpoint.mutable_states()) {
    if (reopened.contains(state.operator_uid())) state.clear_finished();
  }
}

// Whether rows in flight can stay on their way, as each operator goes on with the same edges.
bool KeepsShape(const v1::JobGraph& before, const v1::JobGraph& after, const std::vector<StateChange>& changes) {
  const auto is_plainly_kept = [](const StateChange& change) {
    return change.kind == StateChange::Kind::kKept && change.old_uid == change.new_uid;
  };
  const auto is_alike = [](const v1::Operator& a, const v1::Operator& b) {
    return a.uid() == b.uid() && a.vertex() == b.vertex() && Differencer::Equals(a.output_type(), b.output_type());
  };
  return std::ranges::all_of(changes, is_plainly_kept) &&
         std::ranges::equal(before.operators(), after.operators(), is_alike);
}

// Whether they can whatever else has changed, as their receiver goes on as it was.
bool KeepsInputs(const v1::JobGraph& before, const v1::Operator& old, const v1::JobGraph& after,
                 const v1::Operator& heir, const StateChange& change) {
  const auto is_alike = [&](const v1::Edge& a, const v1::Edge& b) {
    const v1::Operator& sender = after.operators(static_cast<int>(b.from()));
    return sender.vertex() != heir.vertex() && a.partitioning() == b.partitioning() && a.updating() == b.updating() &&
           a.has_to_all() == b.has_to_all() && std::ranges::equal(a.keys(), b.keys()) &&
           Differencer::Equals(before.operators(static_cast<int>(a.from())).output_type(), sender.output_type());
  };
  return change.kind == StateChange::Kind::kKept && std::ranges::equal(old.inputs(), heir.inputs(), is_alike);
}

Status RowsInFlightDoNotFit(const v1::Operator& receiver) {
  return FailedPrecondition(
      "the job is not running, and its last checkpoint holds rows on their way to {}, which the new job cannot take "
      "over: let the job run again first, with only its fault mended, or with a dead-letter.path",
      receiver.name());
}

// Release 0.1 stored neither the TTL of a table nor the time of a snapshot, which a change of the TTL needs.
void CompleteTtls(const v1::Operator& old, const v1::Operator& heir, Millis completed_at, v1::SubtaskState& state) {
  constexpr Millis kUnknownTtl = -1;
  if (state.taken_at_ms() == 0) state.set_taken_at_ms(completed_at);
  const bool sets_own_ttls = TraitsOf(old).retention == Retention::kOwnRules;
  if (!sets_own_ttls && old.state_ttl_ms() == heir.state_ttl_ms()) return;
  for (v1::StateTable& table : *state.mutable_tables()) {
    if (!table.has_ttl_ms()) table.set_ttl_ms(sets_own_ttls ? kUnknownTtl : old.state_ttl_ms());
  }
}

// Also in the migrations of earlier edits, which are still there if a worker refused them.
void AllowWaitingRows(v1::SubtaskState& state) {
  for (v1::StateMigration& migration : *state.mutable_migrations()) {
    for (v1::StateMigration::RowChange& rows : *migration.mutable_rows()) rows.clear_expects_no_rows();
  }
}

// With no keys, all rows come to one subtask.
void SpreadSink(v1::Operator& sink, const ColumnList& keys, v1::JobGraph& graph) {
  v1::Edge& edge = *sink.mutable_inputs(0);
  edge.set_partitioning(v1::Edge::HASH);
  *edge.mutable_keys() = keys;
  if (graph.operators(static_cast<int>(edge.from())).vertex() == sink.vertex()) {
    std::string& chain = *graph.mutable_vertices(static_cast<int>(sink.vertex()))->mutable_name();
    const std::string link = " -> " + sink.name();
    if (const size_t at = chain.rfind(link); at != std::string::npos) chain.erase(at, link.size());
    v1::Vertex own = graph.vertices(static_cast<int>(sink.vertex()));
    own.set_name(sink.name());
    sink.set_vertex(graph.vertices_size());
    *graph.add_vertices() = std::move(own);
  }
  if (keys.empty()) graph.mutable_vertices(static_cast<int>(sink.vertex()))->set_singleton(true);
}

bool TakesCorrectionsOf(const v1::Operator& old, const v1::Operator& heir) {
  const std::optional<v1::CorrectionsSpec> spec = old.sink().has_corrections() ? CorrectionsFor(heir) : std::nullopt;
  return spec && Differencer::Equals(*spec, old.sink().corrections()) &&
         Differencer::Equals(old.output_type(), heir.output_type());
}

// `heir` may be null.
Status HandOverCorrections(const v1::Operator& old, const v1::Operator* heir, bool allows_loss,
                           v1::SubtaskState& state) {
  if (heir == nullptr || (heir->sink().has_corrections() && TakesCorrectionsOf(old, *heir))) return OkStatus();
  if (state.owes_rows() && !allows_loss) {
    return FailedPrecondition(
        "{} has yet to write the corrections of a backfill, which do not fit its new columns: let the job write them "
        "first, or pass --allow-dropped-state",
        old.name());
  }
  state.clear_owes_rows();
  auto& tables = *state.mutable_tables();
  const auto holds_them = [](const v1::StateTable& table) { return table.name().starts_with("corrections"); };
  tables.erase(std::remove_if(tables.begin(), tables.end(), holds_them), tables.end());
  // Files of which no table has a segment would be taken for those of release 0.1.
  if (std::ranges::all_of(tables, [](const v1::StateTable& table) { return table.segments().empty(); }))
    state.clear_files();
  return OkStatus();
}

bool KeepsStart(const v1::Operator& op) {
  return op.has_source() && op.source().lookup() == v1::SourceSpec::NONE && !IsBounded(op.source());
}

bool BeginsAlike(const v1::Table& before, const v1::Table& after) {
  const auto scan_options = [](const v1::Table& table) {
    std::map<std::string, std::string> options(table.options().begin(), table.options().end());
    std::erase_if(options, [](const auto& option) { return !option.first.starts_with("scan."); });
    return options;
  };
  return before.name() == after.name() && !OptionThatVoidsPositions(before, after) &&
         scan_options(before) == scan_options(after);
}

}  // namespace

v1::Precedent PrecedentOf(const v1::JobGraph& graph) {
  v1::Precedent precedent;
  const auto zone = graph.options().find(std::string(opt::kLocalTimeZone.key));
  if (!graph.operators().empty() && zone != graph.options().end()) precedent.set_time_zone(zone->second);
  for (const std::string& table : UnorderedChangeLogsOf(graph)) precedent.add_unordered_tables(table);
  const auto takes_updates = [](const v1::Operator& op) {
    return op.has_final_result() || std::ranges::any_of(op.inputs(), &v1::Edge::updating);
  };
  precedent.set_updates_results(std::ranges::any_of(graph.operators(), takes_updates) &&
                                std::ranges::none_of(graph.operators(), &v1::Operator::final_only));
  const auto has_distinct = [](const v1::Operator& op) {
    return std::ranges::any_of(op.group_aggregate().calls(), &v1::AggregateCall::distinct);
  };
  precedent.set_keeps_distinct_whole(std::ranges::any_of(graph.operators(), has_distinct) &&
                                     !OptionsOf(graph).value_or(Options()).Switch(opt::kSplitDistinct));
  return precedent;
}

Status FitToPredecessor(const v1::JobGraph& before, v1::JobGraph& after) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<StateChange> changes, ChangesBetween(before, after));
  const OperatorsByUid old_operators = IndexByUid(before);
  std::map<std::string_view, const StateChange*> by_uid;
  for (const StateChange& change : changes) by_uid[change.new_uid] = &change;
  for (int index = 0; index < after.operators_size(); ++index) {
    v1::Operator& op = *after.mutable_operators(index);
    if (!op.has_sink()) continue;
    const StateChange& change = *by_uid.at(op.uid());
    v1::SinkSpec& sink = *op.mutable_sink();
    // With one subtask it has seen any row that is retracted, whatever the parallelism was.
    const bool guards = change.guards_sink && !sink.has_corrections();
    if (guards) sink.set_drops_unknown_retractions(true);
    if (!change.old_uid.empty() && TakesCorrectionsOf(*old_operators.at(change.old_uid), op))
      *sink.mutable_corrections() = old_operators.at(change.old_uid)->sink().corrections();
    if (guards || (sink.has_corrections() && !IsSpreadBy(after, index, sink.corrections())))
      SpreadSink(op, sink.corrections().keys(), after);
  }
  InheritUids(before, changes, after);
  return OkStatus();
}

bool ShareCheckpoints(const v1::JobGraph& before, const v1::JobGraph& after) {
  const auto allows_loss = [](const v1::JobGraph& graph) {
    return OptionsOf(graph).value_or(Options()).Switch(opt::kAllowDroppedState);
  };
  return ZoneOf(before) == ZoneOf(after) && (allows_loss(before) || !allows_loss(after)) &&
         std::ranges::equal(before.operators(), after.operators(),
                            [](const v1::Operator& x, const v1::Operator& y) { return Differencer::Equals(x, y); });
}

StatusOr<v1::StatePlan> PlanState(const v1::JobGraph& before, const v1::JobGraph& after) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<StateChange> changes, ChangesBetween(before, after));
  v1::StatePlan plan;
  for (const StateChange& change : changes) AddToPlan(change, plan);
  return plan;
}

v1::StatePlan::Change& AddToPlan(const StateChange& change, v1::StatePlan& plan) {
  v1::StatePlan::Change& planned = *plan.add_changes();
  planned.set_kind(KindInPlan(change.kind));
  planned.set_operator_name(change.name);
  planned.set_detail(change.detail);
  planned.set_loses_state(change.loses_state);
  return planned;
}

Status CheckStateFits(const v1::JobGraph& before, const v1::JobGraph& after) {
  WEIR_ASSIGN_OR_RETURN(const v1::StatePlan plan, PlanState(before, after));
  return CheckLosses(plan, after);
}

Status CheckLosses(const v1::StatePlan& plan, const v1::JobGraph& after) {
  WEIR_ASSIGN_OR_RETURN(const Options options, OptionsOf(after));
  if (options.Switch(opt::kAllowDroppedState)) return OkStatus();
  std::string losses;
  for (const v1::StatePlan::Change& change : plan.changes()) {
    if (change.loses_state()) losses += fmt::format("{}: {} ", change.operator_name(), change.detail());
  }
  if (losses.empty()) return OkStatus();
  return InvalidArgument(
      "the new job would lose state or give wrong results. {}Pass --allow-dropped-state to go on all the same", losses);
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
    if (op != operators.end() && WritesOutput(*op->second)) WEIR_RETURN_IF_ERROR(ForgetOutput(*op->second, state));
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

  const bool keeps_shape = KeepsShape(before, after, changes);
  WEIR_ASSIGN_OR_RETURN(const Options options, OptionsOf(after));

  OutputHandover output(committed, options.Switch(opt::kAllowDroppedState));
  v1::CheckpointMetadata inherited;
  for (v1::SubtaskState& state : *checkpoint.mutable_states()) {
    if (!old_operators.contains(state.operator_uid())) continue;
    const v1::Operator& old = *old_operators.at(state.operator_uid());
    const StateChange* change = kept.contains(old.uid()) ? kept.at(old.uid()) : nullptr;
    const v1::Operator* heir = change != nullptr ? new_operators.at(change->new_uid) : nullptr;
    if (state.has_in_flight() && !keeps_shape && (heir == nullptr || !KeepsInputs(before, old, after, *heir, *change)))
      return RowsInFlightDoNotFit(old);
    if (WritesOutput(old) && !state.items().empty()) WEIR_RETURN_IF_ERROR(output.Take(old, heir, state));
    if (old.sink().has_corrections())
      WEIR_RETURN_IF_ERROR(HandOverCorrections(old, heir, options.Switch(opt::kAllowDroppedState), state));
    if (change == nullptr && !state.has_in_flight()) continue;
    if (change != nullptr) {
      state.set_operator_uid(change->new_uid);
      CompleteTtls(old, *new_operators.at(change->new_uid), checkpoint.completed_at_ms(), state);
      if (change->migration) *state.add_migrations() = *change->migration;
      if (options.Switch(opt::kAllowDroppedState)) AllowWaitingRows(state);
    }
    state.clear_uploaded_bytes();
    *inherited.add_states() = std::move(state);
  }
  WEIR_RETURN_IF_ERROR(output.Finish(after, inherited));
  ReopenFinished(after, inherited);
  return inherited;
}

v1::CheckpointMetadata InheritStarts(const v1::JobGraph& before, const v1::CheckpointMetadata& starts,
                                     const v1::JobGraph& after) {
  v1::CheckpointMetadata inherited;
  for (const v1::Operator& op : after.operators()) {
    if (!KeepsStart(op)) continue;
    const auto old = std::ranges::find_if(before.operators(), [&](const v1::Operator& candidate) {
      return KeepsStart(candidate) && BeginsAlike(candidate.source().table(), op.source().table());
    });
    if (old == before.operators().end()) continue;
    // A coordinator that died may have written this checkpoint for `after` already.
    const auto start = std::ranges::find_if(starts.states(), [&](const v1::SubtaskState& state) {
      return state.operator_uid() == old->uid() || state.operator_uid() == op.uid();
    });
    if (start != starts.states().end()) (*inherited.add_states() = *start).set_operator_uid(op.uid());
  }
  return inherited;
}

bool HasStartsToKeep(const v1::JobGraph& graph) { return std::ranges::any_of(graph.operators(), KeepsStart); }

}  // namespace weir
