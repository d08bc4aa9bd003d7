// Carries out the savepoints, rescales and upgrades that clients ask of a job, one after another, and keeps their
// outcomes in its record. Those that are pending are not stored, so a client repeats its request to a new coordinator.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "coordinator/backfill/backfill.h"
#include "coordinator/checkpoint/checkpointer.h"
#include "coordinator/cluster/slot_claim.h"
#include "coordinator/job/ending.h"
#include "coordinator/job/ledger.h"
#include "coordinator/job/supervisor.h"

namespace weir {

class Operations {
 public:
  Operations(Ledger& ledger, Ending& ending, SlotClaim& slots, Supervisor& supervisor,
             const Checkpointer& checkpointer);

  // Works out what a rescale or an upgrade makes of the job as it then is: nothing if the job would stay the same.
  using NextVersion = std::function<StatusOr<std::optional<JobVersion>>()>;

  // For clients.
  // FailedPrecondition, with the reason, if the job will never take the operation.
  Status CheckOpenFor(const v1::OperationRequest& request) const;
  // No more can be added until one is over.
  bool full() const;
  // Whether a rescale or an upgrade is pending, so that the job may not stay as it is.
  bool changes_job() const;
  // `next_version` is called when its turn comes. It is null for a savepoint. REQUIRES: it is open, and not full().
  void Add(v1::OperationRequest request, NextVersion next_version);
  // For a job that the operation `id` has just resumed.
  void OnResumed(Step& step, const std::string& id);
  // Whether it is pending, or among the latest that are over.
  bool Knows(const std::string& id) const;
  // Null until the operation is over, and that is stored. Valid until the job's next event.
  const v1::Operation* OutcomeOf(const std::string& id) const;

  // For the job.
  bool empty() const { return queue_.empty(); }
  void Advance(Step& step);
  Millis NextDeadline() const;
  CheckpointDemand Demand() const;
  void OnSavepointTriggered();
  void OnSavepointDirectoryMade(Step& step, const Status& status);
  void OnSavepointCopied(Step& step, const Status& status);
  // Whether a backfill has a shadow or files, so that the job cannot end yet.
  bool backfills() const { return backfill_.has_value(); }
  std::shared_ptr<Job> shadow() const { return backfill_ ? backfill_->shadow() : nullptr; }
  std::string BackfillProgress() const;
  void OnRoundRead(Step& step, StorageResult result) { backfill_->OnRoundRead(step, std::move(result)); }
  // An attempt runs, after a move that took `pause`.
  void OnRunning(Step& step, Millis pause);
  // Fails the upgrade that is on trial, and makes the job what it was before. REQUIRES: its tasks are gone.
  void GoBack(Step& step, const Status& cause);
  // Likewise for a parallelism that is on trial, whoever chose it.
  void GoBackFromRescale(Step& step, const Status& cause);
  // The job ends, and with it all that are pending. REQUIRES: its tasks are gone, and no savepoint is being copied.
  void Close(Step& step);

 private:
  // Each kind goes from kQueued through its own stages, in this order.
  enum class Stage : uint8_t {
    kQueued,
    // A savepoint.
    kMakingDirectory,
    kAwaitingTrigger,
    kAwaitingCommit,
    kCopying,
    kAwaitingEnd,  // Only for a stop, which is over with the job.
    // A rescale.
    kMoving,
    // An upgrade. It has the first and the last only with a backfill.
    kRebuilding,
    kAwaitingPause,
    kOnTrial,
    kCorrecting,
  };
  struct Pending {
    v1::OperationRequest request;
    NextVersion next_version;
    // From its turn on.
    JobVersion version;
    Stage stage = Stage::kQueued;
    // Set while it waits for the job to be ready.
    std::optional<Millis> deadline;
    v1::Operation outcome;
    // For an upgrade to go back to.
    uint32_t slots_before = 0;
    // While it corrects sinks: since when, and when a checkpoint is to tell again whether they are done. It then
    // waits for one after `looked_at`.
    Millis correcting_since = 0;
    Millis look_at = kMaxTime;
    uint64_t looked_at = 0;
  };

  bool IsAt(Stage stage) const { return !queue_.empty() && queue_.front().stage == stage; }
  // These act on the first in line.
  void FollowCheckpoints(Step& step);
  void FollowBackfill(Step& step);
  void FollowCorrections(Step& step);
  void Begin(Step& step);
  void BeginChange(Step& step);
  void WaitIn(Stage stage, Millis now);
  void CopySavepoint(Step& step);
  void BeginTrial();
  Millis TimeOutAt() const;
  void TimeOut(Step& step);
  void End(Step& step, const Status& status);

  const v1::Operation* FindOutcome(const std::string& id) const;
  void RecordOutcome(Step& step, v1::Operation outcome);

  Ledger& ledger_;
  Ending& ending_;
  SlotClaim& slots_;
  Supervisor& supervisor_;
  const Checkpointer& checkpointer_;
  std::deque<Pending> queue_;
  // It is there until its files are gone, which may be after its upgrade is over.
  std::optional<Backfill> backfill_;
  // Those that the record no longer shows, for clients that have yet to look.
  std::deque<v1::Operation> older_outcomes_;
  // By id, the ledger's revision at which an outcome was recorded. Those that are saved may be missing.
  std::map<std::string, uint64_t> recorded_at_;
};

}  // namespace weir
