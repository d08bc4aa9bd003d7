// The life of one job. Events only note facts; Advance then does whatever those facts allow.
//
// Exactly-once rests on three rules about the job's stored record:
//  - A checkpoint is complete when the record lists it. Only then do sinks commit and old files go.
//  - Nothing is deployed, triggered or deleted while the record is unsaved or in doubt. So an attempt
//    begins from the checkpoint that any later coordinator would choose, and no number is used twice.
//  - An attempt begins only after each worker of the one before has released it or left the cluster.
//
// A rescale, an upgrade and a worker's drain are all a move: a last checkpoint, its commit, and an
// attempt on new slots. An upgraded job is on trial until its first checkpoint. Until then the stored
// record is that of the old job, and nothing of the new one is committed, so going back is a restart.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/cluster/worker_pool.h"
#include "coordinator/diagnosis/job_metrics.h"
#include "coordinator/job/autoscaler.h"
#include "coordinator/job/execution.h"
#include "coordinator/job/job_config.h"
#include "coordinator/job/restart_policy.h"
#include "coordinator/job/result_relay.h"
#include "coordinator/job/step.h"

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
  // Whether the job can take the operation now.
  Status CheckRoomFor(const v1::OperationRequest& request) const;
  // `version` is what a rescale or an upgrade leads to.
  void Operate(v1::OperationRequest request, JobVersion version);
  bool Knows(const std::string& operation_id) const;
  // Null until the operation is over, and that is stored.
  const v1::Operation* OutcomeOf(const std::string& operation_id) const;

  // From the cluster. A job keeps its slots until their tasks are gone.
  uint32_t target_slots() const { return outcome_ || ended() ? 0 : target_slots_; }
  uint32_t wanted_slots() const { return phase_ == Phase::kWaitingForSlots ? target_slots_ : 0; }
  // For a reactive or autoscaled job: the most slots that it could have.
  void OfferSlots(Step& step, uint32_t available);
  void Grant(Placement placement);
  void OnTooFewSlots(Step& step, uint64_t free);
  const Placement& placement() const { return placement_; }
  const Placement& previous_placement() const { return previous_placement_; }
  // Those that it has given up. Call it before the next Grant.
  Placement TakeFreedSlots() { return std::exchange(freed_, {}); }

  // From workers.
  void OnTaskEvent(Step& step, const v1::TaskEvent& event);
  void OnMetrics(const v1::AttemptMetrics& metrics);
  void OnReleased(const std::string& worker, const v1::AttemptMetrics& metrics);
  // If a job's code `crashed` it, the restart costs the other jobs nothing.
  void OnWorkerLost(Step& step, const std::string& worker, const Status& cause, bool crashed);
  void OnWorkerDraining(const std::string& worker);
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
    kCommitting,  // A last checkpoint, or that of a savepoint, is complete.
    kWritingSavepoint,
    kReleasing,
    kRecordingEnd,
    kDiscarding,
    kEnded,
  };
  enum class Awaited : uint8_t {
    kNothing,
    kSave,
    kPrepare,
    kPreparePipeline,
    kWrite,
    kSavepointDirectory,
    kSavepoint,
    kDiscard,
  };
  struct Outcome {
    v1::JobStatus::State state;
    Status cause;
  };
  struct PendingOperation {
    enum class Stage : uint8_t { kQueued, kCheckingPlace, kWaiting, kUnderWay };
    v1::OperationRequest request;
    JobVersion version;
    Stage stage = Stage::kQueued;
    Millis deadline = kMaxTime;
    v1::Operation outcome;
  };
  // The job as it was before an upgrade.
  struct Trial {
    JobVersion version;
    std::vector<uint64_t> retained;
    bool committed = false;
    uint32_t target_slots = 1;
  };

  // job.cc: the life cycle.
  void Proceed(Step& step);
  void Enter(Phase phase);
  bool has_tasks() const { return phase_ >= Phase::kDeploying && phase_ < Phase::kReleasing; }
  bool holds_slot_of(const std::string& worker) const;
  void Prepare(Step& step);
  void OnPrepared(Step& step, StorageResult plan);
  uint32_t NoteAttempt(uint64_t checkpoint);
  void Deploy(Step& step);
  void OnRunning(Step& step);
  void AfterCommit(Step& step);
  void Conclude(Step& step, v1::JobStatus::State state, Status cause = OkStatus());
  void Release(Step& step);
  void GiveUpSlots();
  void RecordEnd(Step& step);
  void End(Step& step);

  // job_failures.cc: restarts of the job, and of single pipelines.
  void FailAttempt(Step& step, TaskFailure failure);
  void RestartOrFail(Step& step, const TaskFailure& failure);
  // Nothing if the job has failed instead.
  std::optional<Millis> RestartDelay(Step& step, const TaskFailure& failure);
  void NoteRestart(Step& step, const std::string& cause);
  bool FallBack(Step& step, const Status& cause);
  void FailPipeline(Step& step, PipelineRun& run, TaskFailure failure);
  bool restarts_pipelines() const;
  void DrivePipeline(Step& step, PipelineRun& run);
  void OnPipelinePrepared(Step& step, StorageResult plan);

  // job_durability.cc: the record, and checkpoints.
  bool settled() const { return !unsaved_ && awaited_ == Awaited::kNothing; }
  void Await(Step& step, Awaited awaited, StorageRequest::Operation operation);
  void SaveIfDue(Step& step);
  void OnSaved(Step& step, const Status& status);
  void DriveCheckpoints(Step& step);
  void TriggerIfDue(Step& step);
  void OnWritten(Step& step, const Status& status);
  void OnPublished(Step& step);
  // `task` is the one to blame, if any is.
  void FailCheckpoint(Step& step, const Status& cause, std::optional<TaskKey> task = std::nullopt);

  // job_operations.cc: savepoints, rescales and upgrades.
  // The first in line, if it is of this kind and at this stage.
  PendingOperation* OperationAt(v1::OperationRequest::KindCase kind, PendingOperation::Stage stage);
  void DriveOperations(Step& step);
  void BeginOperation(Step& step, PendingOperation& operation);
  void EndOperation(Step& step, const Status& status);
  void NoteOperation(Step& step, v1::Operation outcome);
  void OnSavepointDirectoryMade(Step& step, const Status& status);
  void PostponeSavepoint(Millis now);
  void CopySavepoint(Step& step, PendingOperation& operation);
  void OnSavepointWritten(Step& step, const Status& status);
  void Install(JobVersion version);
  void BeginTrial(PendingOperation& operation);
  void GoBack(Step& step, const Status& cause);

  // job_scaling.cc: when the job needs other slots.
  bool must_move() const { return leaving_ || placement_.size() != target_slots_; }
  void Resize(uint32_t slots, std::string_view reason);
  void Autoscale(Step& step);

  v1::JobRecord record_;
  JobConfig config_;
  std::vector<std::string> unsaved_libraries_;
  std::shared_ptr<const v1::JobGraph> graph_;
  Phase phase_ = Phase::kWaitingForSlots;
  uint64_t revision_ = 1;

  uint32_t target_slots_;
  Placement placement_;
  Placement previous_placement_;
  Placement freed_;
  // Workers that may hold local copies of the job's state.
  std::set<std::string> hosts_;
  std::string slot_shortage_;
  // When operations give up on a job that lacks slots.
  Millis starved_at_ = kMaxTime;
  // Ends the back-off, or the wait for commits.
  Millis phase_deadline_ = kMinTime;
  AttemptPlan plan_;
  std::optional<Execution> execution_;
  JobMetrics metrics_;
  ResultRelay results_;
  Millis client_deadline_ = kMaxTime;

  RestartPolicy restart_policy_;
  // When the job has crashed workers, of late.
  std::vector<Millis> crashes_;
  std::optional<TaskFailure> failure_;
  std::optional<Outcome> outcome_;
  v1::JobStatus::State state_while_ending_ = v1::JobStatus::CREATED;
  bool stop_requested_ = false;
  // The job ends at a savepoint, which holds all that its checkpoints do.
  bool superseded_ = false;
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
  v1::TriggerCheckpoint trigger_;
  // When every task had answered it.
  Millis answered_at_ = 0;
  // What the job becomes once its last checkpoint is committed. Nothing if it only moves.
  std::optional<v1::JobStatus::State> state_after_commit_;
  // Whether all output of the newest checkpoint is known to be committed.
  bool committed_ = false;
  int last_checkpoint_failures_ = 0;
  // While the newest checkpoint of the record is not known to be saved: what is shown meanwhile.
  std::optional<v1::CheckpointStatus> before_publishing_;

  std::deque<PendingOperation> operations_;
  // Of the record's last operations, how many are not known to be saved, and how many of those are being saved.
  int unsaved_operations_ = 0;
  int saving_operations_ = 0;
  std::optional<Trial> trial_;

  // One of its workers is draining.
  bool leaving_ = false;
  // A checkpoint has gone ahead of the move's last one.
  bool warmed_up_ = false;
  // Of a move that no client asked for.
  std::string move_description_;
  std::optional<Millis> paused_at_;
  Autoscaler autoscaler_;
  uint32_t available_slots_ = 0;
  // When to take the further slots that are on offer.
  Millis grow_at_ = kMaxTime;
};

}  // namespace weir
