// The part of Job that carries out savepoints, rescales and upgrades, one after another.
#include <algorithm>
#include <ranges>

#include "common/base/option_list.h"
#include "common/net/channel.h"
#include "common/plugin/library_store.h"
#include "coordinator/job/job.h"

namespace weir {
namespace {

using Request = v1::OperationRequest;

constexpr size_t kMostPendingOperations = 16;
// More than can be pending, so that each of their clients finds its own.
constexpr int kOperationsShown = 20;

std::string DescribeSavepoint(const Request::TakeSavepoint& savepoint) {
  if (!savepoint.stop()) return "savepoint";
  return savepoint.drain() ? "drain and stop" : "stop";
}

}  // namespace

Status Job::CheckRoomFor(const Request& request) const {
  if (outcome_ || ended() || stop_requested_ || record_.drained()) {
    // A stop that the coordinator before had begun can still be completed.
    const bool drains_again = !outcome_ && !ended() && request.savepoint().drain();
    if (!drains_again) {
      return FailedPrecondition(
          "job {} {}", id(),
          ended() ? "has ended as " + v1::JobStatus::State_Name(record_.status().state()) : std::string("is ending"));
    }
  }
  if (request.has_upgrade() && record_.has_resumed_graph())
    return FailedPrecondition("job {} is being resumed: try again when it runs", id());
  if (operations_.size() >= kMostPendingOperations) {
    return FailedPrecondition("job {} has {} operations waiting: try again when they are done", id(),
                              operations_.size());
  }
  // What a rescale or an upgrade leads to is worked out from the job as it is now.
  const auto clashes = [&](const PendingOperation& other) {
    return !other.request.has_savepoint() && (other.request.has_upgrade() || request.has_upgrade());
  };
  if (request.has_savepoint() || std::ranges::none_of(operations_, clashes)) return OkStatus();
  return FailedPrecondition("job {} is being upgraded or rescaled: try again when that is done", id());
}

void Job::Operate(Request request, JobVersion version) {
  if (request.has_upgrade()) request.mutable_upgrade()->clear_graph();
  if (request.has_savepoint() && request.savepoint().directory().empty()) {
    request.mutable_savepoint()->set_directory(config_.savepoint_dir);
  }
  v1::Operation outcome;
  outcome.set_id(request.id());
  outcome.set_description(request.has_savepoint() ? DescribeSavepoint(request.savepoint())
                          : request.has_upgrade() ? "upgrade"
                                                  : "rescale");
  operations_.push_back({.request = std::move(request), .version = std::move(version), .outcome = std::move(outcome)});
}

bool Job::Knows(const std::string& operation_id) const {
  const auto& over = record_.status().operations();
  return std::ranges::find(over, operation_id, &v1::Operation::id) != over.end() ||
         std::ranges::any_of(operations_, [&](const auto& pending) { return pending.request.id() == operation_id; });
}

const v1::Operation* Job::OutcomeOf(const std::string& operation_id) const {
  // An operation that ends with the job is told of only once the job's end is.
  if (record_.status().ended() && !ended()) return nullptr;
  const auto& over = record_.status().operations();
  const auto saved = over.end() - std::min(unsaved_operations_, over.size());
  const auto found = std::ranges::find(over.begin(), saved, operation_id, &v1::Operation::id);
  return found == saved ? nullptr : &*found;
}

Job::PendingOperation* Job::OperationAt(Request::KindCase kind, PendingOperation::Stage stage) {
  if (operations_.empty()) return nullptr;
  PendingOperation& first = operations_.front();
  return first.request.kind_case() == kind && first.stage == stage ? &first : nullptr;
}

void Job::DriveOperations(Step& step) {
  using Stage = PendingOperation::Stage;
  while (!operations_.empty()) {
    PendingOperation& operation = operations_.front();
    if (outcome_) {
      operation.deadline = kMaxTime;
      return;
    }
    if (operation.stage == Stage::kQueued) BeginOperation(step, operation);
    if (OperationAt(Request::kUpgrade, Stage::kWaiting) != nullptr && phase_ < Phase::kDeploying && settled()) {
      BeginTrial(operation);
    }
    const bool overdue = operation.deadline != kMaxTime && step.now >= std::min(operation.deadline, starved_at_);
    if (operation.request.has_rescale()) {
      // The new parallelism stands even if the job must wait for it.
      if (!overdue && (phase_ != Phase::kRunning || must_move() || trigger_.last())) return;
      EndOperation(step, OkStatus());
      continue;
    }
    if (!overdue) return;
    const Status cause = step.now >= starved_at_
                             ? Unavailable("the job is {}", slot_shortage_)
                             : Unavailable("the job was not ready within {} ms ({})", config_.checkpoints.timeout,
                                           opt::kCheckpointTimeout.key);
    operation.deadline = kMaxTime;
    if (!trial_) {
      EndOperation(step, cause);
    } else if (execution_) {
      return FailAttempt(step, {cause});
    } else {
      GoBack(step, cause);
    }
  }
}

void Job::BeginOperation(Step& step, PendingOperation& operation) {
  using Stage = PendingOperation::Stage;
  if (operation.request.has_savepoint()) {
    if (!settled()) return;
    operation.stage = Stage::kCheckingPlace;
    return Await(step, Awaited::kSavepointDirectory, MakeSavepointDirectory{operation.request.savepoint().directory()});
  }
  operation.deadline = SaturatingAdd(step.now, config_.checkpoints.timeout);
  operation.stage = operation.request.has_upgrade() ? Stage::kWaiting : Stage::kUnderWay;
  if (operation.request.has_upgrade()) return;
  const uint32_t slots = operation.version.config.parallelism;
  operation.outcome.set_description(fmt::format("rescale from {} to {}", target_slots_, slots));
  record_.mutable_request()->set_parallelism(operation.version.request.parallelism());
  target_slots_ = config_.parallelism = slots;
  unsaved_ = true;
}

void Job::EndOperation(Step& step, const Status& status) {
  v1::Operation outcome = std::move(operations_.front().outcome);
  operations_.pop_front();
  if (!status.ok()) *outcome.mutable_failure() = ToFailure(status);
  NoteOperation(step, std::move(outcome));
}

void Job::NoteOperation(Step& step, v1::Operation outcome) {
  outcome.set_at_ms(step.wall);
  step.Log(outcome.has_failure() ? LogLevel::kWarning : LogLevel::kInfo,
           fmt::format("{}: {}", outcome.description(), outcome.has_failure() ? outcome.failure().message() : "done"),
           id());
  auto& over = *record_.mutable_status()->mutable_operations();
  if (over.size() >= kOperationsShown) over.DeleteSubrange(0, 1);
  over.Add(std::move(outcome));
  ++unsaved_operations_;
  unsaved_ = true;
  ++revision_;
}

void Job::OnSavepointDirectoryMade(Step& step, const Status& status) {
  PendingOperation* operation = OperationAt(Request::kSavepoint, PendingOperation::Stage::kCheckingPlace);
  if (operation == nullptr) return;
  if (!status.ok()) return EndOperation(step, status);
  operation->stage = PendingOperation::Stage::kWaiting;
  operation->deadline = SaturatingAdd(step.now, config_.checkpoints.timeout);
}

// Its checkpoint will not be committed by all tasks, so a later one must serve.
void Job::PostponeSavepoint(Millis now) {
  PendingOperation* operation = OperationAt(Request::kSavepoint, PendingOperation::Stage::kUnderWay);
  if (operation == nullptr || !operation->outcome.savepoint().empty()) return;
  operation->stage = PendingOperation::Stage::kWaiting;
  operation->deadline = SaturatingAdd(now, config_.checkpoints.timeout);
}

void Job::CopySavepoint(Step& step, PendingOperation& operation) {
  constexpr size_t kShownOfIds = 12;
  const std::string& directory = operation.request.savepoint().directory();
  WriteSavepoint write{.path = fmt::format("{}{}savepoint-{}-{}-{}", directory, directory.ends_with('/') ? "" : "/",
                                           id().substr(0, kShownOfIds / 2), trigger_.checkpoint(),
                                           operation.request.id().substr(0, kShownOfIds)),
                       .checkpoint = trigger_.checkpoint()};
  *write.savepoint.mutable_graph() = *graph_;
  write.savepoint.set_key_groups(config_.key_groups);
  write.savepoint.set_parallelism(placement_.size());
  write.savepoint.set_drained(record_.drained());
  operation.outcome.set_savepoint(write.path);
  Await(step, Awaited::kSavepoint, std::move(write));
  Enter(Phase::kWritingSavepoint);
}

// A stop is over only with the job. If its savepoint cannot be written, the job goes on.
void Job::OnSavepointWritten(Step& step, const Status& status) {
  PendingOperation& operation = operations_.front();
  if (status.ok() && operation.request.savepoint().stop()) {
    superseded_ = true;
    return Conclude(step, state_after_commit_.value_or(v1::JobStatus::STOPPED));
  }
  if (!status.ok()) operation.outcome.clear_savepoint();
  EndOperation(step, status);
  if (phase_ == Phase::kWritingSavepoint) AfterCommit(step);
}

void Job::Install(JobVersion version) {
  *record_.mutable_request() = std::move(version.request);
  config_ = std::move(version.config);
  graph_ = std::make_shared<v1::JobGraph>(record_.request().graph());
  record_.mutable_status()->set_name(graph_->name());
  restart_policy_ = RestartPolicy(config_.restarts);
  autoscaler_ = Autoscaler(config_.scaling);
  grow_at_ = kMaxTime;
  metrics_ = {};
  phase_deadline_ = kMinTime;
  unsaved_ = true;
  GiveUpSlots();
}

void Job::BeginTrial(PendingOperation& operation) {
  trial_ = Trial{.version = {record_.request(), config_},
                 .retained = {record_.retained().begin(), record_.retained().end()},
                 .committed = committed_,
                 .target_slots = target_slots_};
  record_.clear_retained();
  unsaved_libraries_ = TakeLibraries(*operation.version.request.mutable_graph());
  Install(std::move(operation.version));
  target_slots_ = config_.parallelism;
  operation.stage = PendingOperation::Stage::kUnderWay;
}

void Job::GoBack(Step& step, const Status& cause) {
  Trial trial = *std::exchange(trial_, std::nullopt);
  Install(std::move(trial.version));
  record_.mutable_retained()->Assign(trial.retained.begin(), trial.retained.end());
  target_slots_ = trial.target_slots;
  committed_ = trial.committed;
  if (record_.status().attempt() > 0 && !outcome_) record_.mutable_status()->set_state(v1::JobStatus::RESTARTING);
  EndOperation(step, outcome_ ? cause : Annotate(cause, "the new job did not start, so the old one goes on"));
}

}  // namespace weir
