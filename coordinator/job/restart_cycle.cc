#include "coordinator/job/restart_cycle.h"

#include <utility>

namespace weir {
namespace {

// Nothing if the job has a checkpoint of its own graph, or no state at all.
std::optional<Inheritance> InheritanceOf(const Ledger& ledger) {
  const v1::JobRecord& record = ledger.record();
  if (!record.stop_savepoint().empty()) return Inheritance{.savepoint = record.stop_savepoint()};
  if (record.has_resumed_graph()) {
    return Inheritance{.old_graph = std::make_shared<v1::JobGraph>(record.resumed_graph()),
                       .old_checkpoint = ledger.newest_checkpoint(),
                       .committed = ledger.committed(),
                       .only_starts = ledger.newest_checkpoint() == 0};
  }
  if (!record.retained().empty()) return std::nullopt;
  if (const std::optional<Ledger::Trial>& trial = ledger.trial(); trial && !trial->retained.empty()) {
    return Inheritance{.old_graph = std::make_shared<v1::JobGraph>(trial->version.request.graph()),
                       .old_checkpoint = trial->retained.back(),
                       .committed = trial->committed,
                       .rebuilt = trial->rebuilt};
  }
  if (!ledger.config().savepoint.empty()) return Inheritance{.savepoint = ledger.config().savepoint};
  return std::nullopt;
}

}  // namespace

void RestartCycle::OnFailure(const TaskFailure& failure) {
  if (!failure_) {
    failure_ = failure;
  } else if ((failure_->may_be_echo && !failure.may_be_echo) || failure.crash == TaskFailure::Crash::kOwn) {
    failure_->cause = failure.cause;
    failure_->may_be_echo = failure.may_be_echo;
    failure_->crash = failure.crash;
  }
}

std::optional<TaskFailure> RestartCycle::TakeFailure() { return std::exchange(failure_, std::nullopt); }

void RestartCycle::Abandon() {
  phase_ = Phase::kBackingOff;
  launch_ = {};
}

std::optional<Launch> RestartCycle::Advance(Step& step, const std::shared_ptr<const v1::JobGraph>& graph,
                                            uint32_t parallelism) {
  if (!ledger_.settled()) return std::nullopt;
  if (phase_ == Phase::kRecording) {
    phase_ = Phase::kBackingOff;
    return std::exchange(launch_, {});
  }
  if (step.now >= not_before_) Plan(step, graph, parallelism);
  return std::nullopt;
}

Millis RestartCycle::NextDeadline() const {
  return phase_ == Phase::kBackingOff && ledger_.settled() ? not_before_ : kMaxTime;
}

void RestartCycle::Plan(Step& step, const std::shared_ptr<const v1::JobGraph>& graph, uint32_t parallelism) {
  PrepareAttempt request{.graph = graph,
                         .parallelism = parallelism,
                         .inheritance = InheritanceOf(ledger_),
                         .drained = ledger_.record().drained(),
                         .round = ledger_.round()};
  if (request.inheritance) {
    const std::optional<uint64_t> id = request.inheritance->only_starts ? 0 : ledger_.TakeCheckpointId();
    if (!id) return;
    request.inheritance->new_checkpoint = *id;
  } else if (!ledger_.record().retained().empty()) {
    request.checkpoint = ledger_.newest_checkpoint();
  }
  ledger_.Await(step, Ledger::Awaited::kPlan, std::move(request));
  parallelism_ = parallelism;
  phase_ = Phase::kPlanning;
}

Status RestartCycle::OnPlanned(StorageResult plan) {
  if (!plan.ok()) {
    phase_ = Phase::kBackingOff;
    return plan.status();
  }
  v1::JobRecord& record = ledger_.Amend();
  // The checkpoints of another graph have now been inherited.
  if (record.has_resumed_graph()) record.clear_retained();
  record.clear_resumed_graph();
  record.clear_stop_savepoint();
  record.clear_committed();
  if (record.retained().empty()) record.add_retained(plan->checkpoint);

  v1::JobStatus& status = *record.mutable_status();
  status.set_attempt(status.attempt() + 1);
  status.set_restored_checkpoint(plan->checkpoint);
  status.set_parallelism(parallelism_);
  launch_ = {status.attempt(), *std::move(plan)};
  phase_ = Phase::kRecording;
  return OkStatus();
}

}  // namespace weir
