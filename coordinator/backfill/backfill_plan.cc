#include "coordinator/backfill/backfill_plan.h"

#include <algorithm>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "coordinator/backfill/repeatability.h"
#include "coordinator/backfill/shadow_graph.h"
#include "coordinator/evolution/inheritance.h"
#include "coordinator/evolution/lacks.h"
#include "coordinator/evolution/verdict.h"
#include "coordinator/evolution/zone_dependence.h"

namespace weir {
namespace {

template <typename Test>
OperatorSet OperatorsThat(const v1::JobGraph& graph, const Test& test) {
  OperatorSet operators;
  for (int index = 0; index < graph.operators_size(); ++index) operators.push_back(test(index, graph.operators(index)));
  return operators;
}

OperatorSet FeedOf(const v1::JobGraph& graph, size_t index) { return WithUpstream(graph, OnlyOperator(graph, index)); }

// What the operators before a sink do with a row whose time the watermark has not passed.
enum class Wait : uint8_t { kNone, kHoldsRow, kSumsUp };

Wait WaitBefore(const v1::JobGraph& graph, size_t sink) {
  const OperatorSet feed = FeedOf(graph, sink);
  Wait wait = Wait::kNone;
  for (int index = 0; index < graph.operators_size(); ++index) {
    const OperatorTraits traits = TraitsOf(graph.operators(index));
    if (!feed[index] || !traits.has_state() || !traits.time.waits) continue;
    wait = std::max(wait, traits.time.closes_windows && traits.calls != nullptr ? Wait::kSumsUp : Wait::kHoldsRow);
  }
  return wait;
}

class Planner {
 public:
  Planner(const v1::JobGraph& before, const EarlierVersions& earlier, v1::JobGraph& after,
          std::vector<StateChange> changes)
      : before_(before),
        earlier_(earlier),
        after_(after),
        changes_(std::move(changes)),
        lacks_(FindLacks(before, after, changes_)),
        correctable_(
            OperatorsThat(after, [&](int index, const v1::Operator& op) { return IsCorrectable(index, op); })) {}

  // False if there is nothing to rebuild.
  bool ChooseOperators() {
    const OperatorSet holds_state = OperatorsThat(after_, [&](int index, const v1::Operator& op) -> bool {
      if (op.inputs().empty()) return !lacks_.predecessors[index];
      return op.has_sink() ? correctable_[index] : TraitsOf(op).has_state();
    });
    const auto with_state = [&](const OperatorSet& operators) {
      return OperatorsThat(after_,
                           [&](int index, const auto& /*op*/) { return operators[index] && holds_state[index]; });
    };
    rebuilt_ = with_state(OperatorsThat(after_, [&](int index, const v1::Operator& op) {
      return lacks_.operators[index] || (TakesUpserts(op) && HasEarlierVersion(op));
    }));
    // State must agree with that before it, or retractions would not find their rows.
    for (OperatorSet last; last != rebuilt_;) {
      last = rebuilt_;
      rebuilt_ = with_state(WithDownstream(after_, with_state(WithUpstream(after_, last))));
    }
    running_ = WithUpstream(after_, rebuilt_);
    return std::ranges::count(rebuilt_, true) > 0;
  }

  StatusOr<BackfillPlan> Plan(const std::string& directory) {
    const OperatorSet continued =
        OperatorsThat(after_, [&](int index, const auto& /*op*/) { return lacks_.predecessors[index].has_value(); });
    if (const std::string obstacle = FindUnrepeatable(after_, running_, continued); !obstacle.empty())
      return InvalidArgument("the state cannot be rebuilt from history: {}", obstacle);
    std::vector<Writings> versions(1);
    versions.push_back(Replayable(before_, /*may_fail=*/false));
    for (const v1::JobGraph& graph : earlier_) versions.push_back(Replayable(graph, /*may_fail=*/true));

    BackfillPlan plan;
    const OperatorSet behind = WithDownstream(after_, rebuilt_);
    for (StateChange& change : changes_) {
      if (change.new_uid.empty()) {
        JudgeDropped(change, behind);
        AddToPlan(change, plan.states);
        continue;
      }
      const int index = IndexOf(after_, change.new_uid);
      if (!rebuilt_[index] || after_.operators(index).inputs().empty()) {
        if (behind[index] && after_.operators(index).has_sink()) JudgeAppendingSink(index, change);
        AddToPlan(change, plan.states);
        continue;
      }
      change.detail.clear();
      change.loses_state = false;
      if (correctable_[index]) WEIR_RETURN_IF_ERROR(Correct(index, versions, change));
      AddToPlan(change, plan.states).set_kind(v1::StatePlan::Change::REBUILT);
    }
    WEIR_RETURN_IF_ERROR(FitToPredecessor(before_, after_));
    NameOperatorsIn(plan, versions[0]);
    BuildShadow(versions, running_, directory, plan);
    return plan;
  }

 private:
  static int IndexOf(const v1::JobGraph& graph, const std::string& uid) {
    return static_cast<int>(std::ranges::find(graph.operators(), uid, &v1::Operator::uid) - graph.operators().begin());
  }

  [[nodiscard]] const v1::Operator* PredecessorOf(int index) const {
    const std::optional<uint32_t> old = lacks_.predecessors[index];
    return old ? &before_.operators(static_cast<int>(*old)) : nullptr;
  }

  // A log that has only ever had inserts is as any other sink that appends.
  [[nodiscard]] bool IsCorrectable(int index, const v1::Operator& op) const {
    if (!CorrectionsFor(op)) return false;
    const v1::Operator* old = PredecessorOf(index);
    return TakesUpserts(op) || TakesRetractions(op) || (old != nullptr && TakesRetractions(*old));
  }

  [[nodiscard]] bool HasEarlierVersion(const v1::Operator& sink) const {
    return std::ranges::any_of(
        earlier_, [&](const v1::JobGraph& graph) { return !SinksOf(graph, sink.sink().table().name()).empty(); });
  }

  // Its sources get their tables' latest options, such as a mended address.
  [[nodiscard]] Writings Replayable(const v1::JobGraph& graph, bool may_fail) const {
    Writings version = {.graph = graph, .may_fail = may_fail};
    for (int index = 0; index < graph.operators_size(); ++index) {
      const v1::Operator& op = graph.operators(index);
      const auto running = std::ranges::find(before_.operators(), op.uid(), &v1::Operator::uid);
      if (!op.has_source() || running == before_.operators().end()) continue;
      const v1::Table& latest = running->source().table();
      if (OptionThatVoidsPositions(op.source().table(), latest)) continue;
      version.sources[index] = op.uid();
      if (TypeOrNull(latest.row_type()) != TypeOrNull(op.source().table().row_type())) continue;
      *version.graph.mutable_operators(index)->mutable_source()->mutable_table() = latest;
      version.graph.mutable_operators(index)->set_set_aside_path(running->set_aside_path());
    }
    return version;
  }

  // Why it cannot be told what that version has written to its sink, as a clause. Empty if it can.
  [[nodiscard]] std::string ObstacleToReplay(const Writings& version, uint32_t own, const v1::Operator& sink) const {
    const v1::JobGraph& graph = version.graph;
    if (ZoneOf(graph) != ZoneOf(after_)) return "it had another time zone";
    const OperatorSet feed = FeedOf(graph, own);
    for (int index = 0; index < graph.operators_size(); ++index) {
      if (feed[index] && graph.operators(index).has_source() && !version.sources.contains(index))
        return fmt::format("{} is no longer read", graph.operators(index).name());
    }
    const std::vector<std::optional<uint32_t>> origins = ColumnsByName(graph.operators(static_cast<int>(own)), sink);
    const Type row = TypeOrNull(sink.sink().table().row_type());
    const Type old_row = TypeOrNull(graph.operators(static_cast<int>(own)).sink().table().row_type());
    const auto& keys = sink.sink().corrections().keys();
    for (uint32_t column = 0; column < std::min(origins.size(), row.fields().size()); ++column) {
      const Field& field = row.fields()[column];
      const bool is_needed = keys.empty() ? !field.type.nullable() || old_row.FindField(field.name).has_value()
                                          : std::ranges::count(keys, column) > 0;
      if (is_needed && !origins[column]) return fmt::format("it had no column {} of this type", Quoted(field.name));
    }
    return FindUnrepeatable(graph, feed, feed);
  }

  Status Correct(int index, std::vector<Writings>& versions, StateChange& change) {
    v1::Operator& sink = *after_.mutable_operators(index);
    *sink.mutable_sink()->mutable_corrections() = CorrectionsFor(sink).value_or(v1::CorrectionsSpec());
    if (sink.sink().corrections().keys().empty()) return CorrectLog(index, versions[1], change);
    if (SinksOf(after_, sink.sink().table().name()).size() > 1) {
      change.loses_state = true;
      change.detail =
          "It gets every row of the new result, but no deletes, as another INSERT may write the same keys. UNION ALL "
          "makes them one.";
      return OkStatus();
    }
    change.detail = "It gets every row of the new result, but no deletes, as the job has written no table of its name.";
    for (size_t age = 1; age < versions.size(); ++age) {
      for (const uint32_t own : SinksOf(versions[age].graph, sink.sink().table().name())) {
        const v1::Table& written = versions[age].graph.operators(static_cast<int>(own)).sink().table();
        if (OptionThatVoidsPositions(written, sink.sink().table())) continue;
        const std::string obstacle = ObstacleToReplay(versions[age], own, sink);
        if (obstacle.empty()) {
          versions[age].sinks.emplace_back(own, index);
          if (!change.loses_state)
            change.detail = "It gets every row of the new result, and deletes of the keys that this no longer has.";
        } else if (!std::exchange(change.loses_state, true)) {
          change.detail = fmt::format(
              "It gets every row of the new result, but keeps the keys that only {} has written, which cannot be run "
              "again: {}.",
              age == 1 ? "the old job" : "an earlier version", obstacle);
        }
      }
    }
    return OkStatus();
  }

  // A log must not get the retraction of a row that it lacks, so it must be known exactly what it has.
  Status CorrectLog(int index, Writings& running, StateChange& change) {
    const v1::Operator& sink = after_.operators(index);
    const std::optional<uint32_t> old = lacks_.predecessors[index];
    change.detail = old ? "It gets the retractions and the rows by which the new result differs from the old."
                        : "It gets every row of the new result.";
    if (!old) return OkStatus();
    const bool was_edited = PredecessorOf(index)->sink().drops_unknown_retractions() || HasEarlierVersion(sink);
    const std::string obstacle =
        was_edited ? "an edit without a backfill has changed its rows halfway" : ObstacleToReplay(running, *old, sink);
    if (!obstacle.empty()) {
      return InvalidArgument(
          "{} writes a change log, and it cannot be told which rows the old job has left there: {}; write the new "
          "result to a table of another name",
          sink.name(), obstacle);
    }
    running.sinks.emplace_back(*old, index);
    if (const std::string name = FindOrderDependent(before_, FeedOf(before_, *old)); !name.empty()) {
      change.loses_state = true;
      change.detail = fmt::format(
          "{} can give other rows when the history is read in another order, so the log may get retractions of rows "
          "that it never had. A table of another name gets the new result exactly.",
          name);
    } else if (before_.options().contains(std::string(opt::kSavepointPath.key))) {
      change.loses_state = true;
      change.detail =
          "The job began from a savepoint. If another query wrote the log before that, it may get retractions of rows "
          "that it never had. A table of another name gets the new result exactly.";
    }
    return OkStatus();
  }

  void JudgeAppendingSink(int index, StateChange& change) const {
    const v1::Operator& sink = after_.operators(index);
    const std::optional<uint32_t> old = lacks_.predecessors[index];
    // What the coordinator does not know may be a log.
    if (NeedsExactRetractions(sink)) return;
    change.detail =
        old ? "It keeps its rows, and gets the new job's from the switch on." : "It gets rows from the switch on.";
    change.loses_state = false;
    if (!old || !KeepsRows(sink.sink())) return;
    const Wait was = WaitBefore(before_, *old);
    const Wait is = WaitBefore(after_, index);
    if (was == Wait::kSumsUp)
      change.detail += " Those are the windows that end after the watermark, whatever the old ones were.";
    change.loses_state = (was == Wait::kNone && is == Wait::kHoldsRow) || (was != Wait::kNone && is == Wait::kNone);
    if (!change.loses_state) return;
    change.detail =
        was == Wait::kNone
            ? "Only the new job holds rows until the watermark passes them, so it would get the latest again."
            : "Only the old job holds rows until the watermark passes them, so it would never get the latest.";
  }

  // Nothing is lost with what led to a sink that gets rebuilt results, or came from tables that are read again.
  void JudgeDropped(StateChange& change, const OperatorSet& behind) const {
    const int old = IndexOf(before_, change.old_uid);
    const v1::Operator& op = before_.operators(old);
    const auto reads_its_table = [&](const v1::Operator& other) {
      return other.has_source() && other.source().table().name() == op.source().table().name();
    };
    if (op.has_source() && std::ranges::any_of(after_.operators(), reads_its_table)) return;
    OperatorSet sinks(before_.operators_size());
    OperatorSet sources(before_.operators_size());
    for (int index = 0; index < after_.operators_size(); ++index) {
      const std::optional<uint32_t> predecessor = lacks_.predecessors[index];
      if (predecessor && after_.operators(index).has_sink()) sinks[*predecessor] = behind[index];
      if (predecessor && after_.operators(index).has_source()) sources[*predecessor] = running_[index];
    }
    if (WithUpstream(before_, sinks)[old] || WithDownstream(before_, sources)[old]) change.loses_state = false;
  }

  // REQUIRES: the operators have their last uids.
  void NameOperatorsIn(BackfillPlan& plan, Writings& job) const {
    job.graph = after_;
    const OperatorSet before_appending =
        WithUpstream(after_, OperatorsThat(after_, [&](int index, const v1::Operator& op) {
                       return op.has_sink() && !correctable_[index] && lacks_.predecessors[index];
                     }));
    for (int index = 0; index < after_.operators_size(); ++index) {
      const v1::Operator& op = after_.operators(index);
      if (op.has_source() && lacks_.predecessors[index]) job.sources[index] = PredecessorOf(index)->uid();
      if (!rebuilt_[index]) continue;
      plan.rebuilt.insert(op.uid());
      if (op.has_source() && before_appending[index]) plan.idling.insert(op.uid());
      if (op.has_sink()) plan.corrected.insert(op.sink().table().name());
    }
  }

  const v1::JobGraph& before_;
  const EarlierVersions& earlier_;
  v1::JobGraph& after_;
  std::vector<StateChange> changes_;
  const Lacks lacks_;
  // These are of the new job. The last has all that run in the shadow.
  const OperatorSet correctable_;
  OperatorSet rebuilt_;
  OperatorSet running_;
};

}  // namespace

StatusOr<std::shared_ptr<const BackfillPlan>> PlanBackfill(const v1::JobGraph& before, const EarlierVersions& earlier,
                                                           const std::string& checkpoint_dir, v1::JobGraph& after) {
  StatusOr<std::vector<StateChange>> changes = CompareState(before, after);
  if (!changes.ok()) return InvalidArgument("{}", Message(changes.status()));
  Planner planner(before, earlier, after, *std::move(changes));
  if (!planner.ChooseOperators()) return nullptr;
  WEIR_ASSIGN_OR_RETURN(BackfillPlan plan, planner.Plan(BackfillDirectory(checkpoint_dir)));
  return std::make_shared<const BackfillPlan>(std::move(plan));
}

}  // namespace weir
