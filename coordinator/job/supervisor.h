// Keeps a job's tasks running on its slots: deploys them, and after a failure restarts one pipeline or all of them.
// An attempt begins only after each worker of the one before has released it or left the cluster.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "coordinator/cluster/slot_claim.h"
#include "coordinator/diagnosis/job_metrics.h"
#include "coordinator/diagnosis/job_totals.h"
#include "coordinator/job/ending.h"
#include "coordinator/job/execution.h"
#include "coordinator/job/ledger.h"
#include "coordinator/job/restart_cycle.h"
#include "coordinator/job/restart_judge.h"
#include "coordinator/job/result_relay.h"

namespace weir {

class Supervisor {
 public:
  // What has just happened to the whole job's tasks.
  enum class Milestone : uint8_t { kNone, kDeployed, kRunning };

  // `fail_fast` is as for RestartJudge.
  Supervisor(Ledger& ledger, Ending& ending, SlotClaim& slots, bool fail_fast);

  // Null but from a deployment until all its tasks are released.
  Execution* execution() { return execution_ ? &*execution_ : nullptr; }
  const Execution* execution() const { return execution_ ? &*execution_ : nullptr; }
  // Whether tasks are deployed, and have not been told to end.
  bool has_tasks() const { return execution_ && execution_->phase() != Execution::Phase::kReleasing; }
  // Whether they have all started, and are to go on. Single pipelines may be restarting.
  bool running() const { return execution_ && execution_->phase() == Execution::Phase::kRunning && !ending_.decided(); }
  // Likewise, with none restarting.
  bool all_running() const { return running() && execution_->all_running(); }
  const JobMetrics& metrics() const { return metrics_; }
  ResultRelay& results() { return results_; }

  Milestone Advance(Step& step);
  Millis NextDeadline() const;
  void OnPlanned(Step& step, StorageResult plan);

  // Gives the pipeline that the event is about, or null if it is stale.
  const PipelineRun* OnTaskEvent(Step& step, const v1::TaskEvent& event);
  // REQUIRES: the attempt has not been released.
  void OnEnumerated(Step& step, const SourceId& source, const StatusOr<Handout>& handout);
  void OnMetrics(const v1::AttemptMetrics& metrics);
  void OnReleased(const std::string& worker, const v1::AttemptMetrics& metrics);
  void OnWorkerLost(Step& step, const std::string& worker, const TaskFailure& failure);
  // A checkpoint is being written, is listed in the record that is about to be saved, and is complete.
  void OnCheckpointTaken(uint64_t id);
  void OnCheckpointListed(Step& step);
  void OnCheckpointCompleted(uint64_t id);

  // Ends all tasks and gives up the slots. Unless the job is ending, it then starts again. REQUIRES: has_tasks().
  void Release(Step& step);
  // Likewise for a failure. If the tasks are ending already, it may only replace the cause.
  void Fail(Step& step, const TaskFailure& failure);
  // Why the latest attempt has failed, once it is gone. Call it before each Advance, and Restart or end the job.
  std::optional<TaskFailure> TakeFailure();
  // Gives the error with which the job is to fail, if the restart strategy forbids it.
  Status Restart(Step& step, const TaskFailure& failure);

  // The ledger has another version of the job, or it has gone back from a rescale. These two REQUIRE that there is no
  // execution().
  void OnNewVersion();
  // Frees the job's slots, and tells workers to drop their copies of its state.
  void Close(Step& step);

  // Adds the operators' metrics and totals, and any pipeline that is down.
  void Describe(v1::JobStatus& status) const;

 private:
  Milestone AdvanceToDeployment(Step& step);
  void Deploy(Step& step, const Launch& launch);
  void GiveUpSlots();
  // Brings the totals up to date with the tasks' metrics, which must come before those are forgotten.
  void UpdateTotals(Step& step);
  void ForgetMetrics();
  // OK if `cycle` may go on. `subject` begins the report of the restart.
  Status BackOff(Step& step, RestartCycle& cycle, const TaskFailure& failure, std::string_view subject);

  // Not once the tasks are about to end anyway.
  bool restarts_pipelines() const { return has_tasks() && !execution_->winding_down() && !ending_.decided(); }
  bool CanRestartAlone(const TaskFailure& failure) const;
  void FailPipeline(Step& step, PipelineRun& run, const TaskFailure& failure);
  void AdvancePipeline(Step& step, PipelineRun& run);

  Ledger& ledger_;
  Ending& ending_;
  SlotClaim& slots_;
  RestartCycle cycle_;
  RestartJudge judge_;
  std::optional<Execution> execution_;
  // Workers that may hold local copies of the job's state.
  std::set<std::string> hosts_;
  JobMetrics metrics_;
  JobTotals totals_;
  // There are metrics that the totals lack. Workers' heartbeats are many, so these wait until the time has come.
  bool has_new_metrics_ = false;
  Millis update_totals_at_ = kMinTime;
  // Of the latest Advance.
  Millis wall_ = 0;
  ResultRelay results_;
};

}  // namespace weir
