// Rebuilds the state that an edit lacks, while the job goes on. A hidden job, the *shadow*, reads the sources' history
// in rounds, each exactly up to one of the job's checkpoints, so it is never ahead. Once a round is short, the job
// pauses at a checkpoint for a last one, after which an upgrade can take the shadow's state.
//
// The shadow has checkpoints, and restarts from them, but it has no stored record: a new coordinator begins again. A
// state machine, like the job that owns it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "coordinator/checkpoint/checkpointer.h"
#include "coordinator/job/ledger.h"

namespace weir {

class Job;

class Backfill {
 public:
  // The references are to the parts of the job. `version` is what that is to become, and has a plan.
  Backfill(Ledger& ledger, const SlotClaim& slots, const Checkpointer& checkpointer, const JobVersion& version,
           Millis now);

  // For a job that was found in storage: removes what a backfill of the coordinator before has left.
  static void RemoveRemains(Step& step, Ledger& ledger);

  // The job pauses only if it `may_pause`.
  void Advance(Step& step, bool may_pause);
  [[nodiscard]] Millis NextDeadline() const;
  [[nodiscard]] CheckpointDemand Demand() const;
  // Answers the ledger's request.
  void OnRoundRead(Step& step, StorageResult result);

  // Whether the job is pausing or has paused for it.
  [[nodiscard]] bool holds_job() const { return last_ && phase_ < Phase::kClosing; }
  // Set once the shadow stands exactly where the job has paused. It then gives up its slots, and keeps its files.
  [[nodiscard]] const std::optional<RebuiltState>& rebuilt() const { return rebuilt_; }
  // Ends the shadow, and removes its files. The first `failure` stands.
  void Close(Status failure = OkStatus());
  [[nodiscard]] bool closed() const { return phase_ == Phase::kClosed; }
  [[nodiscard]] const Status& failure() const { return failure_; }

  // Null until it is needed. The cluster routes its events, and gives it slots.
  [[nodiscard]] const std::shared_ptr<Job>& shadow() const { return shadow_; }
  // For JobStatus.backfill.
  [[nodiscard]] std::string Progress() const;

 private:
  // Each round goes through the first three.
  enum class Phase : uint8_t { kAwaitingCheckpoint, kReadingCheckpoint, kReplaying, kRebuilt, kClosing, kClosed };

  void AskForCheckpoint(bool last);
  void ReadCheckpointIfTaken(Step& step);
  void StartShadow(Step& step, std::shared_ptr<const Round> round);
  void WatchShadow(Step& step);
  void OnRoundOver(Step& step, bool may_pause);
  [[nodiscard]] Millis PauseEnd() const;
  void Enter(Phase phase);

  Ledger& ledger_;
  const SlotClaim& slots_;
  const Checkpointer& checkpointer_;
  const std::shared_ptr<const BackfillPlan> plan_;
  // The shadow's.
  JobConfig config_;
  std::shared_ptr<Job> shadow_;
  Phase phase_ = Phase::kAwaitingCheckpoint;
  // While it waits for the job's first checkpoint, or for slots.
  Millis give_up_at_;

  uint32_t round_ = 0;
  bool last_ = false;
  // The job's checkpoints: the newest that is too old for the next round, and the one to which the latest round leads,
  // with the attempt that took it.
  uint64_t asked_after_ = 0;
  uint64_t goal_ = 0;
  uint32_t goal_attempt_ = 0;
  // Of the shadow, as the round began.
  uint32_t restarts_ = 0;
  Millis round_began_at_ = 0;
  Millis previous_round_time_ = kMaxTime;
  int rounds_without_gain_ = 0;

  std::optional<RebuiltState> rebuilt_;
  Status failure_;
};

}  // namespace weir
