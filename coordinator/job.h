// The life of one job. Events only note facts; Advance then does whatever those facts allow.
//
// Exactly-once rests on three rules about the job's stored record:
//  - A checkpoint is complete when the record lists it. Only then do sinks commit and old files go.
//  - Nothing is deployed, triggered or deleted while the record is unsaved or in doubt. So an attempt
//    begins from the checkpoint that any later coordinator would choose, and no number is used twice.
//  - An attempt begins only after each worker of the one before has released it or left the cluster.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/execution.h"
#include "coordinator/job_config.h"
#include "coordinator/job_metrics.h"
#include "coordinator/restart_policy.h"
#include "coordinator/result_relay.h"
#include "coordinator/step.h"
#include "coordinator/worker_pool.h"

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

  // Call after any event, and at NextDeadline().
  void Advance(Step& step);
  Millis NextDeadline() const;

  // From clients.
  void Cancel(Step& step);
  void Stop(Step& step);
  void OnClientAttached() { client_deadline_ = kMaxTime; }
  void OnClientGone(Millis now);

  // From the cluster. A job keeps its slots until their tasks are gone.
  uint32_t wanted_slots() const;
  void Grant(Placement placement);
  void OnTooFewSlots(Step& step, uint64_t free);
  const Placement& placement() const { return placement_; }
  const Placement& previous_placement() const { return previous_placement_; }

  // From workers.
  void OnTaskEvent(Step& step, const v1::TaskEvent& event);
  void OnMetrics(const v1::AttemptMetrics& metrics);
  void OnReleased(const std::string& worker, const v1::AttemptMetrics& metrics);
  // If a job's code `crashed` it, the restart costs the other jobs nothing.
  void OnWorkerLost(Step& step, const std::string& worker, const Status& cause, bool crashed);
  // Workers that have taken too long to end the job's tasks, and must leave the cluster.
  std::vector<std::string> StuckWorkers(Millis now) const;

  // Answers the one awaited StorageRequest that can be outstanding.
  void OnStored(Step& step, StorageResult result);

  v1::JobStatus Describe() const;
  // Rises whenever Describe() changes in more than metrics.
  uint64_t revision() const { return revision_; }
  const std::string& id() const { return record_.request().job_id(); }
  const v1::JobRecord& record() const { return record_; }
  const JobConfig& config() const { return config_; }
  // Whether the job has been stored, or has failed for want of that.
  bool accepted() const { return accepted_ || ended(); }
  bool ended() const { return phase_ == Phase::kEnded; }
  ResultRelay& results() { return results_; }

 private:
  enum class Phase : uint8_t {
    kWaitingForSlots,
    kBackingOff,
    kPreparing,
    kRecordingAttempt,
    kDeploying,
    kRunning,
    kCommitting,  // The last checkpoint is complete.
    kReleasing,
    kRecordingEnd,
    kDiscarding,
    kEnded,
  };
  enum class Awaited : uint8_t { kNothing, kSave, kPrepare, kWrite, kDiscard };
  struct Outcome {
    v1::JobStatus::State state;
    Status cause;
  };
  struct Failure {
    Status cause;
    // Whether it may be the mere echo of another, as a broken connection is.
    bool may_be_echo = false;
    bool while_restoring = false;
    enum class Crash : uint8_t { kNone, kOwn, kOthers };
    Crash crash = Crash::kNone;
  };

  // job.cc: the life cycle.
  void Proceed(Step& step);
  void Enter(Phase phase);
  bool has_tasks() const { return phase_ >= Phase::kDeploying && phase_ <= Phase::kCommitting; }
  void Prepare(Step& step);
  void OnPrepared(Step& step, StorageResult plan);
  void Deploy(Step& step);
  void FailAttempt(Step& step, Failure failure);
  void Conclude(Step& step, v1::JobStatus::State state, Status cause = OkStatus());
  void Release(Step& step);
  void GiveUpSlots();
  void RestartOrFail(Step& step, const Failure& failure);
  StatusOr<Millis> RestartDelay(Millis now, const Failure& failure);
  void NoteRestart(Step& step, const std::string& cause);
  void RecordEnd(Step& step);
  void End(Step& step);

  // job_durability.cc: the record, and checkpoints.
  bool settled() const { return !unsaved_ && awaited_ == Awaited::kNothing; }
  void Await(Step& step, Awaited awaited, StorageRequest::Operation operation);
  void SaveIfDue(Step& step);
  void OnSaved(Step& step, const Status& status);
  void DriveCheckpoints(Step& step);
  void OnWritten(Step& step, const Status& status);
  void OnPublished(Step& step);
  void FailCheckpoint(Step& step, const Status& cause);
  bool FallBack(Step& step, const Status& cause);

  v1::JobRecord record_;
  JobConfig config_;
  std::vector<std::string> unsaved_libraries_;
  std::shared_ptr<const v1::JobGraph> graph_;
  Phase phase_ = Phase::kWaitingForSlots;
  uint64_t revision_ = 1;

  Placement placement_;
  Placement previous_placement_;
  // Workers that may hold local copies of the job's state.
  std::set<std::string> hosts_;
  std::string slot_shortage_;
  // Ends the back-off, or the wait for commits or for releases.
  Millis phase_deadline_ = kMinTime;
  AttemptPlan plan_;
  std::optional<Execution> execution_;
  JobMetrics metrics_;
  ResultRelay results_;
  Millis client_deadline_ = kMaxTime;

  RestartPolicy restart_policy_;
  // When the job has crashed workers, of late.
  std::vector<Millis> crashes_;
  std::optional<Failure> failure_;
  std::optional<Outcome> outcome_;
  v1::JobStatus::State state_while_ending_ = v1::JobStatus::CREATED;
  bool stop_requested_ = false;
  // Until a submitted job is first deployed, its submitter is there to be told of any error.
  bool fail_fast_ = false;

  Awaited awaited_ = Awaited::kNothing;
  bool accepted_ = false;
  bool unsaved_ = false;
  // While saves fail.
  Status save_error_;
  Millis retry_save_at_ = kMinTime;
  Millis give_up_saving_at_ = kMaxTime;

  uint64_t last_triggered_ = 0;
  // What the job becomes once its last checkpoint is committed.
  v1::JobStatus::State state_after_commit_ = v1::JobStatus::FINISHED;
  int last_checkpoint_failures_ = 0;
  // While the newest checkpoint of the record is not known to be saved: what is shown meanwhile.
  std::optional<v1::CheckpointStatus> before_publishing_;
};

}  // namespace weir
