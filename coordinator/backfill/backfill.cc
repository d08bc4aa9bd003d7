#include "coordinator/backfill/backfill.h"

#include <algorithm>

#include "common/base/options/option_list.h"
#include "common/base/quantities.h"
#include "common/data/vertices.h"
#include "common/net/channel.h"
#include "coordinator/backfill/backfill_plan.h"
#include "coordinator/job/job.h"

namespace weir {
namespace {

// The job pauses for about as long as the round before the last has taken.
constexpr Millis kShortRound = 3000;
// It also pauses after a round of this length, if further ones would hardly be shorter.
constexpr Millis kBearableRound = 30'000;
// A last round that takes longer is stuck, as when a server is away.
constexpr Millis kLongestPause = 4 * kBearableRound;
// Of long rounds in a row that are hardly shorter, as the job may only be working off a backlog.
constexpr int kMostRoundsWithoutGain = 3;
// Nobody waits for the shadow's checkpoints, which only bound what a failure costs.
constexpr Millis kLeastCheckpointInterval = 5000;

JobConfig ShadowConfig(const JobVersion& version) {
  JobConfig config = version.config;
  config.parallelism = 1;
  for (const v1::Vertex& vertex : version.backfill->shadow.vertices())
    config.parallelism = std::max(config.parallelism, SubtasksOf(vertex, version.config.parallelism));
  config.drill_parallelism = 0;
  // It takes what other jobs leave.
  config.scaling = {
      .mode = ScalingConfig::Mode::kReactive, .most = config.parallelism, .slot_stabilization = kShortRound};
  config.checkpoint_dir = BackfillDirectory(config.checkpoint_dir);
  config.savepoint.clear();
  config.checkpoints.interval = std::max(config.checkpoints.interval, kLeastCheckpointInterval);
  config.checkpoints.retained = 1;
  config.checkpoints.restore_older = false;
  config.checkpoints.keep_when_canceled = true;
  return config;
}

}  // namespace

Backfill::Backfill(Ledger& ledger, const SlotClaim& slots, const Checkpointer& checkpointer, const JobVersion& version,
                   Millis now)
    : ledger_(ledger),
      slots_(slots),
      checkpointer_(checkpointer),
      plan_(version.backfill),
      config_(ShadowConfig(version)),
      give_up_at_(SaturatingAdd(now, ledger.config().checkpoints.timeout)) {
  AskForCheckpoint(/*last=*/false);
  // It is stored before the shadow has a file.
  ledger_.Amend().mutable_status()->set_backfill(Progress());
}

void Backfill::RemoveRemains(Step& step, Ledger& ledger) {
  if (ledger.status().backfill().empty()) return;
  ledger.CleanUp(step, DiscardBackfill{});
  ledger.Report().clear_backfill();
}

void Backfill::Advance(Step& step, bool may_pause) {
  if (shadow_) WatchShadow(step);
  if (phase_ < Phase::kRebuilt && step.now >= give_up_at_) {
    Close(Unavailable("{} within {} ms ({})", shadow_ ? "it got no slots" : "the job took no checkpoint",
                      ledger_.config().checkpoints.timeout, opt::kCheckpointTimeout.key));
  }
  const v1::JobStatus& job = ledger_.status();
  if (phase_ < Phase::kRebuilt && round_ > 0 && job.attempt() > goal_attempt_ && job.restored_checkpoint() < goal_)
    Close(Unavailable("the job has gone back to an older checkpoint"));
  if (phase_ == Phase::kAwaitingCheckpoint) ReadCheckpointIfTaken(step);
  if (phase_ == Phase::kReplaying && shadow_->has_replayed()) OnRoundOver(step, may_pause);
  if (phase_ >= Phase::kRebuilt && shadow_) {
    shadow_->Cancel();
    shadow_->Advance(step);
  }
  const bool is_reading = ledger_.awaited() == Ledger::Awaited::kRound;
  if (phase_ != Phase::kClosing || is_reading || (shadow_ && !shadow_->ended())) return;
  RemoveRemains(step, ledger_);
  ledger_.Amend();
  Enter(Phase::kClosed);
}

void Backfill::WatchShadow(Step& step) {
  // The job needs them more.
  SlotClaim& claim = shadow_->slots();
  claim.SetTarget(slots_.shortage().empty() ? std::max(claim.target(), 1U) : 0);
  shadow_->Advance(step);
  if (phase_ >= Phase::kRebuilt) return;
  const v1::JobStatus& shadow = shadow_->record().status();
  if (shadow_->ended()) return Close(FromFailure(shadow.failure()));
  const bool lacks_slots = !claim.shortage().empty();
  give_up_at_ =
      lacks_slots ? std::min(give_up_at_, SaturatingAdd(step.now, ledger_.config().checkpoints.timeout)) : kMaxTime;
  // The job does not wait for a shadow that is in trouble, and has gone on if it was in trouble itself.
  const bool has_gone_on = phase_ > Phase::kAwaitingCheckpoint && !checkpointer_.paused();
  if (last_ && (has_gone_on || lacks_slots || shadow.restarts() != restarts_ || step.now >= PauseEnd())) {
    last_ = false;
    ledger_.NoteChange();
  }
}

Millis Backfill::PauseEnd() const {
  return last_ && phase_ == Phase::kReplaying ? round_began_at_ + kLongestPause : kMaxTime;
}

Millis Backfill::NextDeadline() const {
  return phase_ < Phase::kRebuilt ? std::min(give_up_at_, PauseEnd()) : kMaxTime;
}

CheckpointDemand Backfill::Demand() const {
  if (last_ && phase_ < Phase::kRebuilt) return {.move = true, .pause = true};
  const bool has_one = !ledger_.record().retained().empty() && ledger_.newest_checkpoint() > asked_after_;
  return {.soon = phase_ == Phase::kAwaitingCheckpoint && !has_one};
}

void Backfill::AskForCheckpoint(bool last) {
  last_ = last;
  asked_after_ = ledger_.record().retained().empty() ? 0 : ledger_.newest_checkpoint();
  if (shadow_) restarts_ = shadow_->record().status().restarts();
  Enter(Phase::kAwaitingCheckpoint);
}

void Backfill::ReadCheckpointIfTaken(Step& step) {
  if (!ledger_.settled()) return;
  if (last_ ? !checkpointer_.paused() : !checkpointer_.active() || ledger_.newest_checkpoint() <= asked_after_) return;
  goal_ = ledger_.newest_checkpoint();
  goal_attempt_ = ledger_.status().attempt();
  ledger_.Await(step, Ledger::Awaited::kRound, ReadRound{plan_, ledger_.graph(), goal_, ++round_, last_});
  Enter(Phase::kReadingCheckpoint);
}

void Backfill::OnRoundRead(Step& step, StorageResult result) {
  if (phase_ != Phase::kReadingCheckpoint) return;
  if (!result.ok()) return Close(result.status());
  shadow_ ? shadow_->Replay(step, std::move(result->round)) : StartShadow(step, std::move(result->round));
  round_began_at_ = step.now;
  Enter(Phase::kReplaying);
}

void Backfill::StartShadow(Step& step, std::shared_ptr<const Round> round) {
  v1::JobRecord record;
  // No job that is submitted can have such an id.
  record.mutable_request()->set_job_id(ledger_.id() + ".backfill");
  *record.mutable_request()->mutable_graph() = plan_->shadow;
  shadow_ = std::make_shared<Job>(step, std::move(record), config_, Job::Origin::kSubmitted);
  shadow_->Replay(step, std::move(round));
}

void Backfill::OnRoundOver(Step& step, bool may_pause) {
  if (last_) {
    rebuilt_ = {.plan = plan_, .shadow_id = shadow_->id(), .checkpoint = *shadow_->record().retained().rbegin()};
    return Enter(Phase::kRebuilt);
  }
  const Millis time = step.now - round_began_at_;
  const bool gains = time < std::exchange(previous_round_time_, time) / 5 * 4;
  const bool has_caught_up = time < (gains ? kShortRound : kBearableRound);
  rounds_without_gain_ = gains || has_caught_up ? 0 : rounds_without_gain_ + 1;
  if (rounds_without_gain_ == kMostRoundsWithoutGain) {
    return Close(Unavailable("it does not catch up with the job, which would pause for {}: give it more slots",
                             ElapsedText(time)));
  }
  // Corrections from the backfill before would be lost.
  AskForCheckpoint(has_caught_up && may_pause && !checkpointer_.owes_rows());
}

void Backfill::Close(Status failure) {
  if (phase_ >= Phase::kClosing) return;
  failure_ = std::move(failure);
  Enter(Phase::kClosing);
}

void Backfill::Enter(Phase phase) {
  phase_ = phase;
  ledger_.NoteChange();
}

std::string Backfill::Progress() const {
  if (!shadow_) return "waiting for a checkpoint";
  if (phase_ >= Phase::kClosing) return "ending";
  if (last_) return "switching to the rebuilt state";
  const v1::JobStatus shadow = shadow_->Describe();
  if (!shadow.waiting().empty()) return shadow.waiting();
  uint64_t rows = 0;
  for (int index = 0; index < shadow.operators_size(); ++index) {
    const v1::Operator& op = plan_->shadow.operators(index);
    if (op.has_source() && !op.uid().starts_with(kEarlierVersionPrefix)) rows += shadow.operators(index).rows_out();
  }
  std::string progress = fmt::format("rebuilding state: {} rows read, in round {}", CountText(rows), round_);
  if (shadow.recent_restarts().empty()) return progress;
  return fmt::format("{}, after {} restart(s), the latest as {}", progress, shadow.restarts(),
                     shadow.recent_restarts().rbegin()->cause());
}

}  // namespace weir
