// Takes a job's checkpoints, one at a time. The way of each:
//   trigger   every running task is told, and answers with its state's files
//   write     the answers are stored as the checkpoint's metadata
//   publish   the record lists it and is saved, which makes it complete
//   commit    the tasks are told, so that sinks commit, and older files are swept
// The commit is waited for only by a savepoint, and by a last checkpoint, after which the job ends or moves.
#pragma once

#include <cstdint>
#include <optional>

#include "coordinator/checkpoint/checkpoint_tracker.h"
#include "coordinator/cluster/slot_claim.h"
#include "coordinator/job/ending.h"
#include "coordinator/job/ledger.h"
#include "coordinator/job/supervisor.h"

namespace weir {

// What an operation needs of the checkpoints.
struct CheckpointDemand {
  // One now, in which all pipelines take part. It may be the job's last, before which the job may be drained.
  bool savepoint = false;
  bool stop = false;
  bool drain = false;
  // A last one, after which the job starts anew.
  bool move = false;
  // The latest is needed as it is, so the job must not go on from its commit.
  bool hold = false;
  // With `move`: the job stays paused() for as long as this is asked.
  bool pause = false;
  // An ordinary one, ahead of the interval.
  bool soon = false;
};

class Checkpointer {
 public:
  Checkpointer(Ledger& ledger, Ending& ending, const SlotClaim& slots, Supervisor& supervisor);

  // The milestones of each attempt. The second gives how long a move has kept the job from running.
  void OnDeployed();
  Millis OnRunning(Millis now);
  void OnTaskEvent(Step& step, const PipelineRun& run, const v1::TaskEvent& event);
  void OnWritten(Step& step, const Status& status);

  // Call it first after each event: no other part may find the ledger settled while a checkpoint awaits that.
  void PublishIfSaved(Step& step);
  // True if it has triggered the savepoint that was demanded.
  bool Advance(Step& step, const CheckpointDemand& demand);
  Millis NextDeadline() const;
  // The job's end is being recorded, and nothing more is published.
  void Close() { shown_until_published_.reset(); }

  // Whether the job runs, and is not waiting for a commit.
  bool active() const { return supervisor_.running() && !commit_deadline_; }
  // These are about the latest checkpoint that was triggered.
  uint64_t latest_id() const { return trigger_.checkpoint(); }
  // OK unless it has failed.
  const Status& failure() const { return failure_; }
  // Whether its commit was waited for, and is done.
  bool committed() const;
  // Whether it is moreover a last one of all pipelines, in which no operator has anything left to emit, and the job's
  // tasks are still there.
  bool paused() const;
  // Whether the latest that was written holds corrections.
  bool owes_rows() const { return owes_rows_; }
  // What the job becomes if that checkpoint is its end.
  Ending::State final_state() const { return final_state_.value_or(v1::JobStatus::STOPPED); }

  void Describe(v1::JobStatus& status) const;

 private:
  Execution& execution() const { return *supervisor_.execution(); }
  bool TriggerIfDue(Step& step, const CheckpointDemand& demand);
  bool IsReadyToPause();
  bool IsOutdated() const;
  void Write(Step& step);
  void AwaitCommit(Step& step, bool hold);
  void TimeOut(Step& step);
  // `task` is the one to blame, if any is.
  void Fail(Step& step, const Status& cause, std::optional<TaskKey> task = std::nullopt);

  Ledger& ledger_;
  Ending& ending_;
  const SlotClaim& slots_;
  Supervisor& supervisor_;

  // Of the attempt.
  CheckpointTracker tracker_;
  // Checkpoints that have gone ahead of a move's last one.
  int warm_ups_ = 0;

  // Of the latest checkpoint.
  v1::TriggerCheckpoint trigger_;
  Status failure_;
  // Nothing if the job is to go on after it, or only to move.
  std::optional<Ending::State> final_state_;
  // When every task had answered.
  Millis answered_at_ = 0;
  // Set while the record lists it, but is not known to be saved.
  std::optional<v1::CheckpointStatus> shown_until_published_;
  // Set while its commit is waited for.
  std::optional<Millis> commit_deadline_;

  bool owes_rows_ = false;
  int last_checkpoint_failures_ = 0;
  // When a move stopped the job's rows.
  std::optional<Millis> paused_at_;
};

}  // namespace weir
