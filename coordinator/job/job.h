// The life of one job. Job only conducts: it hands each event to the part that it concerns, and Advance then lets the
// parts do what has become due, until none has anything left. Each part owns its data, and knows only those above it:
//
//   Ledger         the record, its saving, and the requests to storage
//   Ending         whether and how the job ends
//   SlotClaim      the slots that it wants and holds, and autoscaling
//   Supervisor     its tasks: deployment, failures and restarts
//   Checkpointer   checkpoints, from trigger to commit
//   Operations     savepoints, rescales and upgrades, with their backfills
//
// None has I/O, a thread or a clock (see step.h). Not thread-safe: the Shell's lock guards every job.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "coordinator/checkpoint/checkpointer.h"
#include "coordinator/cluster/slot_claim.h"
#include "coordinator/job/ending.h"
#include "coordinator/job/ledger.h"
#include "coordinator/job/operations.h"
#include "coordinator/job/supervisor.h"

namespace weir {

class Job {
 public:
  enum class Origin : uint8_t {
    // A new job, or one that is resumed. The record need only hold the request.
    kSubmitted,
    // Found in storage. It goes on unless it had ended.
    kRecovered,
    // Found in storage, and STOPPED unless it had ended.
    kSuspended,
  };

  Job(Step& step, v1::JobRecord record, JobConfig config, Origin origin);
  // The parts refer to each other.
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // Call after any event, also one that was given to a part, and at NextDeadline().
  void Advance(Step& step);
  Millis NextDeadline() const;

  // From clients.
  void Cancel() { ending_.Decide(v1::JobStatus::CANCELED); }
  void Stop();
  void OnClientAttached() { ending_.OnClientAttached(); }
  void OnClientGone(Millis now) { ending_.OnClientGone(now); }
  Operations& operations() { return operations_; }
  const Operations& operations() const { return operations_; }
  ResultRelay& results() { return supervisor_.results(); }

  // For the scheduler.
  SlotClaim& slots() { return slots_; }
  const SlotClaim& slots() const { return slots_; }

  // Null unless a backfill of the job runs one.
  std::shared_ptr<Job> shadow() const { return operations_.shadow(); }
  // For that backfill. The first makes the job a shadow, and gives it its next round. REQUIRES: any before is over.
  void Replay(Step& step, std::shared_ptr<const Round> round);
  // Its newest checkpoint is at the end of that round.
  bool has_replayed() const { return checkpointer_.paused(); }

  // From workers.
  void OnTaskEvent(Step& step, const v1::TaskEvent& event);
  void OnMetrics(const v1::AttemptMetrics& metrics) { supervisor_.OnMetrics(metrics); }
  void OnReleased(const std::string& worker, const v1::AttemptMetrics& metrics);
  // If a job's code `crashed` it, the restart costs the other jobs nothing.
  void OnWorkerLost(Step& step, const std::string& worker, const Status& cause, bool crashed);
  void OnWorkerDraining(const std::string& worker);
  // Workers that have taken too long to end the job's tasks, and must leave the cluster.
  std::vector<std::string> StuckWorkers(Millis now) const;

  // Answers the one awaited StorageRequest that can be outstanding.
  void OnStored(Step& step, StorageResult result);
  // Answers an EnumeratorTurn.
  void OnEnumerated(Step& step, const SourceId& source, const StatusOr<Handout>& handout) {
    supervisor_.OnEnumerated(step, source, handout);
  }

  // Lags and findings are as of `wall`, as they change with no event.
  v1::JobStatus Describe(Millis wall = WallMillis()) const;
  // Rises whenever Describe() changes in more than metrics.
  uint64_t revision() const { return ledger_.revision(); }
  const std::string& id() const { return ledger_.id(); }
  const v1::JobRecord& record() const { return ledger_.record(); }
  const JobConfig& config() const { return ledger_.config(); }
  // Whether the job has been stored, or has failed for want of that.
  bool accepted() const { return ledger_.ever_stored() || ended(); }
  // Its end is decided, but not yet to be told.
  bool ending() const { return ending_.decided() && !ended(); }
  bool ended() const { return ending_.ended(); }

 private:
  void AdvanceParts(Step& step);
  CheckpointDemand Demand() const;
  void OnAttemptFailed(Step& step, const TaskFailure& failure);
  void AutoscaleIfDue(Millis now);
  void RecordEnd(Step& step);
  void OnSaved(Step& step, const Status& status);

  Ledger ledger_;
  Ending ending_{ledger_};
  SlotClaim slots_{ledger_, ending_};
  Supervisor supervisor_;
  Checkpointer checkpointer_{ledger_, ending_, slots_, supervisor_};
  Operations operations_{ledger_, ending_, slots_, supervisor_, checkpointer_};
};

}  // namespace weir
