#include "coordinator/job/operations.h"

#include <algorithm>

#include "common/base/options/option_list.h"
#include "common/net/channel.h"

namespace weir {
namespace {

using Request = v1::OperationRequest;

constexpr size_t kMostPending = 16;
constexpr int kOutcomesShown = 20;
constexpr size_t kOlderOutcomesKept = 200;

std::string DescriptionOf(const Request& request) {
  if (request.has_upgrade()) return "upgrade";
  if (request.has_rescale()) return "rescale";
  if (!request.savepoint().stop()) return "savepoint";
  return request.savepoint().drain() ? "drain and stop" : "stop";
}

std::string SavepointPath(const Request& request, std::string_view job_id, uint64_t checkpoint) {
  constexpr size_t kShownOfJobId = 6;
  constexpr size_t kShownOfOperationId = 12;
  const std::string& directory = request.savepoint().directory();
  return fmt::format("{}{}savepoint-{}-{}-{}", directory, directory.ends_with('/') ? "" : "/",
                     job_id.substr(0, kShownOfJobId), checkpoint, request.id().substr(0, kShownOfOperationId));
}

}  // namespace

Operations::Operations(Ledger& ledger, Ending& ending, SlotClaim& slots, Supervisor& supervisor,
                       const Checkpointer& checkpointer)
    : ledger_(ledger), ending_(ending), slots_(slots), supervisor_(supervisor), checkpointer_(checkpointer) {}

Status Operations::CheckOpenFor(const Request& request) const {
  const std::string& job = ledger_.id();
  if (ending_.ended()) {
    return FailedPrecondition("job {} has ended as {}{}", job, v1::JobStatus::State_Name(ledger_.status().state()),
                              ledger_.status().resumable() ? ": `weir resume` takes it on" : "");
  }
  // A drain that the coordinator before had begun can still be completed.
  const bool stopping = (ending_.stop_requested() || ledger_.record().drained()) && !request.savepoint().drain();
  return ending_.decided() || stopping ? FailedPrecondition("job {} is ending", job) : OkStatus();
}

bool Operations::full() const { return queue_.size() >= kMostPending; }

bool Operations::changes_job() const {
  return std::ranges::any_of(queue_, [](const Pending& pending) { return !pending.request.has_savepoint(); });
}

void Operations::Add(Request request, NextVersion next_version) {
  if (request.has_upgrade()) request.mutable_upgrade()->clear_graph();
  if (request.has_savepoint() && request.savepoint().directory().empty()) {
    request.mutable_savepoint()->set_directory(ledger_.config().savepoint_dir);
  }
  v1::Operation outcome;
  outcome.set_id(request.id());
  outcome.set_description(DescriptionOf(request));
  queue_.push_back(
      {.request = std::move(request), .next_version = std::move(next_version), .outcome = std::move(outcome)});
}

void Operations::OnResumed(Step& step, const std::string& id) {
  v1::Operation outcome;
  outcome.set_id(id);
  outcome.set_description("resume");
  RecordOutcome(step, std::move(outcome));
}

const v1::Operation* Operations::FindOutcome(const std::string& id) const {
  const auto find_in = [&](const auto& outcomes) {
    const auto found = std::ranges::find(outcomes, id, &v1::Operation::id);
    return found == outcomes.end() ? nullptr : &*found;
  };
  const v1::Operation* shown = find_in(ledger_.status().operations());
  return shown != nullptr ? shown : find_in(older_outcomes_);
}

bool Operations::Knows(const std::string& id) const {
  return FindOutcome(id) != nullptr ||
         std::ranges::any_of(queue_, [&](const Pending& pending) { return pending.request.id() == id; });
}

const v1::Operation* Operations::OutcomeOf(const std::string& id) const {
  if (!ending_.ended()) {
    // An operation that ends with the job is told of only once the job's end is.
    if (ending_.recorded()) return nullptr;
    const auto recorded = recorded_at_.find(id);
    if (recorded != recorded_at_.end() && !ledger_.IsSaved(recorded->second)) return nullptr;
  }
  return FindOutcome(id);
}

void Operations::Advance(Step& step) {
  FollowCheckpoints(step);
  if (backfill_) FollowBackfill(step);
  if (IsAt(Stage::kCorrecting)) FollowCorrections(step);
  if (queue_.empty() || ending_.decided()) return;
  if (IsAt(Stage::kQueued)) Begin(step);
  if (IsAt(Stage::kAwaitingCommit) && checkpointer_.committed() && ledger_.settled()) CopySavepoint(step);
  if (IsAt(Stage::kAwaitingPause) && supervisor_.execution() == nullptr && ledger_.settled()) BeginTrial();
  if (IsAt(Stage::kMoving) && checkpointer_.active() && !slots_.must_move() &&
      !supervisor_.execution()->winding_down()) {
    return End(step, OkStatus());
  }
  if (step.now >= TimeOutAt()) TimeOut(step);
}

Millis Operations::NextDeadline() const {
  const Millis look_at = IsAt(Stage::kCorrecting) ? queue_.front().look_at : kMaxTime;
  return std::min({TimeOutAt(), look_at, backfill_ ? backfill_->NextDeadline() : kMaxTime});
}

Millis Operations::TimeOutAt() const {
  if (queue_.empty() || !queue_.front().deadline || ending_.decided()) return kMaxTime;
  return std::min(*queue_.front().deadline, slots_.starved_at());
}

void Operations::FollowCheckpoints(Step& step) {
  if (IsAt(Stage::kOnTrial) && !ledger_.trial()) {
    if (!backfill_) return End(step, OkStatus());
    queue_.front().stage = Stage::kCorrecting;
    queue_.front().deadline.reset();
    queue_.front().correcting_since = step.now;
    ledger_.NoteChange();
  }
  if (!IsAt(Stage::kAwaitingCommit)) return;
  if (!checkpointer_.failure().ok()) return End(step, checkpointer_.failure());
  // Its checkpoint will not be committed by all tasks, so a later one must serve.
  if (!supervisor_.all_running()) WaitIn(Stage::kAwaitingTrigger, step.now);
}

void Operations::FollowBackfill(Step& step) {
  const auto rebuilding = std::ranges::find(queue_, Stage::kRebuilding, &Pending::stage);
  const auto stops = [](const Pending& pending) { return pending.request.savepoint().stop(); };
  if (ending_.decided()) {
    backfill_->Close(ending_.TooLate());
  } else if (rebuilding == queue_.end()) {
    if (!IsAt(Stage::kAwaitingPause) && !IsAt(Stage::kOnTrial)) backfill_->Close();
  } else if (ending_.stop_requested() || std::ranges::any_of(queue_, stops)) {
    backfill_->Close(FailedPrecondition("the job is being stopped"));
  } else if (IsAt(Stage::kRebuilding) && !backfill_->holds_job() && queue_.size() > 1 &&
             queue_[1].request.has_savepoint()) {
    // It may take hours, which a savepoint need not wait for.
    std::swap(queue_[0], queue_[1]);
  }
  backfill_->Advance(step, /*may_pause=*/IsAt(Stage::kRebuilding));
  if (backfill_->closed() && (IsAt(Stage::kRebuilding) || rebuilding == queue_.end() || ending_.decided())) {
    const Status failure = backfill_->failure();
    backfill_.reset();
    ledger_.NoteChange();
    if (!IsAt(Stage::kRebuilding)) return;
    const bool goes_on = !ending_.decided() && !ending_.stop_requested() && std::ranges::none_of(queue_, stops);
    End(step, Annotate(failure, goes_on ? "the backfill failed, so the old job goes on" : "the backfill was given up"));
  } else if (IsAt(Stage::kRebuilding) && backfill_->rebuilt()) {
    WaitIn(Stage::kAwaitingPause, step.now);
  }
}

// The upgrade stands, so whatever else is asked of the job need not wait for its sinks.
void Operations::FollowCorrections(Step& step) {
  constexpr Millis kLeastPause = 100;
  Pending& operation = queue_.front();
  if (backfill_) return;
  if (!checkpointer_.owes_rows() || queue_.size() > 1 || ending_.decided()) return End(step, OkStatus());
  if (step.now >= operation.look_at) {
    operation.look_at = kMaxTime;
  } else if (!ledger_.record().retained().empty() && ledger_.newest_checkpoint() > operation.looked_at) {
    operation.looked_at = ledger_.newest_checkpoint();
    operation.look_at = step.now + std::max(kLeastPause, (step.now - operation.correcting_since) / 4);
  }
}

std::string Operations::BackfillProgress() const {
  if (IsAt(Stage::kCorrecting) || checkpointer_.owes_rows()) return "writing corrections";
  return backfill_ ? backfill_->Progress() : "";
}

void Operations::Begin(Step& step) {
  Pending& operation = queue_.front();
  if (operation.request.has_upgrade() && ledger_.record().has_resumed_graph()) {
    // The job has yet to take its state over from the graph before.
    if (!operation.deadline) WaitIn(Stage::kQueued, step.now);
  } else if (!operation.request.has_savepoint()) {
    if (!backfill_) BeginChange(step);
  } else if (ledger_.settled()) {
    ledger_.Await(step, Ledger::Awaited::kSavepointDirectory,
                  MakeSavepointDirectory{operation.request.savepoint().directory()});
    operation.stage = Stage::kMakingDirectory;
  }
}

void Operations::BeginChange(Step& step) {
  Pending& operation = queue_.front();
  StatusOr<std::optional<JobVersion>> version = std::exchange(operation.next_version, nullptr)();
  if (!version.ok() || !version->has_value()) {
    operation.outcome.set_refused(!version.ok());
    operation.outcome.set_unchanged(version.ok());
    return End(step, version.status());
  }
  operation.version = **std::move(version);
  if (operation.version.backfill) {
    operation.outcome.set_description("upgrade with a backfill");
    operation.stage = Stage::kRebuilding;
    operation.deadline.reset();
    backfill_.emplace(ledger_, slots_, checkpointer_, operation.version, step.now);
    return;
  }
  if (operation.request.has_upgrade()) return WaitIn(Stage::kAwaitingPause, step.now);
  const uint32_t slots = operation.version.config.parallelism;
  operation.outcome.set_description(fmt::format("rescale from {} to {}", slots_.target(), slots));
  ledger_.SetParallelism(operation.version.request.parallelism(), slots);
  slots_.SetTarget(slots);
  WaitIn(Stage::kMoving, step.now);
}

void Operations::WaitIn(Stage stage, Millis now) {
  queue_.front().stage = stage;
  queue_.front().deadline = SaturatingAdd(now, ledger_.config().checkpoints.timeout);
}

CheckpointDemand Operations::Demand() const {
  if (IsAt(Stage::kRebuilding)) return backfill_ ? backfill_->Demand() : CheckpointDemand();
  if (IsAt(Stage::kCorrecting)) return {.soon = queue_.front().look_at == kMaxTime};
  if (IsAt(Stage::kAwaitingPause)) return {.move = true};
  if (IsAt(Stage::kAwaitingCommit) || IsAt(Stage::kCopying)) return {.hold = true};
  if (!IsAt(Stage::kAwaitingTrigger) || !supervisor_.all_running()) return {};
  const Request::TakeSavepoint& savepoint = queue_.front().request.savepoint();
  return {.savepoint = true, .stop = savepoint.stop(), .drain = savepoint.drain()};
}

void Operations::OnSavepointDirectoryMade(Step& step, const Status& status) {
  if (!IsAt(Stage::kMakingDirectory)) return;
  if (!status.ok()) return End(step, status);
  WaitIn(Stage::kAwaitingTrigger, step.now);
}

void Operations::OnSavepointTriggered() {
  queue_.front().stage = Stage::kAwaitingCommit;
  queue_.front().deadline.reset();
}

void Operations::CopySavepoint(Step& step) {
  Pending& operation = queue_.front();
  const uint64_t checkpoint = checkpointer_.latest_id();
  WriteSavepoint write{.path = SavepointPath(operation.request, ledger_.id(), checkpoint), .checkpoint = checkpoint};
  *write.savepoint.mutable_graph() = *ledger_.graph();
  write.savepoint.set_key_groups(ledger_.config().key_groups);
  write.savepoint.set_parallelism(slots_.placement().size());
  write.savepoint.set_drained(ledger_.record().drained());
  operation.outcome.set_savepoint(write.path);
  operation.stage = Stage::kCopying;
  ledger_.Await(step, Ledger::Awaited::kSavepoint, std::move(write));
}

// If the savepoint of a stop cannot be written, the job goes on.
void Operations::OnSavepointCopied(Step& step, const Status& status) {
  Pending& operation = queue_.front();
  if (status.ok() && operation.request.savepoint().stop()) {
    operation.stage = Stage::kAwaitingEnd;
    return ending_.DecideAtSavepoint(checkpointer_.final_state(), operation.outcome.savepoint());
  }
  if (!status.ok()) operation.outcome.clear_savepoint();
  End(step, status);
}

void Operations::BeginTrial() {
  Pending& operation = queue_.front();
  operation.stage = Stage::kOnTrial;
  operation.slots_before = slots_.target();
  ledger_.BeginTrial(std::move(operation.version), backfill_ ? backfill_->rebuilt() : std::nullopt);
  slots_.OnNewVersion(ledger_.config().parallelism);
  supervisor_.OnNewVersion();
}

void Operations::GoBack(Step& step, const Status& cause) {
  ledger_.GoBack();
  slots_.OnNewVersion(queue_.front().slots_before);
  supervisor_.OnNewVersion();
  if (ending_.decided()) return End(step, cause);
  if (ledger_.status().attempt() > 0) ledger_.Report().set_state(v1::JobStatus::RESTARTING);
  End(step, Annotate(cause, "the new job did not start, so the old one goes on"));
}

void Operations::GoBackFromRescale(Step& step, const Status& cause) {
  v1::Operation move;
  move.set_description(slots_.GoBack(step.now));
  supervisor_.OnNewVersion();
  ledger_.Report().set_state(v1::JobStatus::RESTARTING);
  const Status failure =
      Annotate(cause, fmt::format("the job did not start, so it goes on at parallelism {}", slots_.target()));
  if (IsAt(Stage::kMoving)) return End(step, failure);
  *move.mutable_failure() = ToFailure(failure);
  RecordOutcome(step, std::move(move));
}

void Operations::OnRunning(Step& step, Millis pause) {
  if (!queue_.empty() && !queue_.front().request.has_savepoint()) queue_.front().outcome.set_pause_ms(pause);
  const std::optional<std::string> description = slots_.TakeCompletedMove();
  if (!description) return;
  v1::Operation move;
  move.set_description(*description);
  move.set_pause_ms(pause);
  RecordOutcome(step, std::move(move));
}

void Operations::TimeOut(Step& step) {
  // The new parallelism stands even if the job must wait for it.
  if (IsAt(Stage::kMoving)) return End(step, OkStatus());
  const Status cause = step.now >= slots_.starved_at()
                           ? Unavailable("the job is {}; start more workers, or rescale it", slots_.shortage())
                           : Unavailable("the job was not ready within {} ms ({})",
                                         ledger_.config().checkpoints.timeout, opt::kCheckpointTimeout.key);
  if (!IsAt(Stage::kOnTrial)) return End(step, cause);
  if (supervisor_.execution() == nullptr) return GoBack(step, cause);
  queue_.front().deadline.reset();
  supervisor_.Fail(step, {cause});
}

void Operations::Close(Step& step) {
  const Status too_late = ending_.TooLate();
  if (IsAt(Stage::kOnTrial)) GoBack(step, too_late);
  while (!queue_.empty()) End(step, IsAt(Stage::kAwaitingEnd) ? OkStatus() : too_late);
}

void Operations::End(Step& step, const Status& status) {
  v1::Operation outcome = std::move(queue_.front().outcome);
  queue_.pop_front();
  if (!status.ok()) *outcome.mutable_failure() = ToFailure(status);
  RecordOutcome(step, std::move(outcome));
}

void Operations::RecordOutcome(Step& step, v1::Operation outcome) {
  outcome.set_at_ms(step.wall);
  const bool failed = outcome.has_failure();
  ledger_.Log(step, failed ? LogLevel::kWarning : LogLevel::kInfo,
              fmt::format("{}: {}", outcome.description(), failed ? outcome.failure().message() : "done"));
  auto& outcomes = *ledger_.Amend().mutable_status()->mutable_operations();
  std::erase_if(recorded_at_, [&](const auto& entry) { return ledger_.IsSaved(entry.second); });
  recorded_at_[outcome.id()] = ledger_.revision();
  if (outcomes.size() >= kOutcomesShown) {
    if (older_outcomes_.size() == kOlderOutcomesKept) older_outcomes_.pop_front();
    older_outcomes_.push_back(std::move(outcomes[0]));
    outcomes.DeleteSubrange(0, 1);
  }
  outcomes.Add(std::move(outcome));
}

}  // namespace weir
