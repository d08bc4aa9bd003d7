// Judges the failures of a job and of its pipelines, which share one allowance.
#pragma once

#include <string>
#include <vector>

#include "coordinator/job/ledger.h"
#include "coordinator/job/restart_cycle.h"
#include "coordinator/job/restart_policy.h"

namespace weir {

class RestartJudge {
 public:
  // If `fail_fast`, no failure is forgiven before the first deployment, as a submitter is there to be told.
  RestartJudge(Ledger& ledger, bool fail_fast)
      : ledger_(ledger), policy_(ledger.config().restarts), fail_fast_(fail_fast) {}

  // How long to wait before the restart, or the error with which the job must fail.
  StatusOr<Millis> Judge(Step& step, const TaskFailure& failure);
  // If `cause` says that the newest checkpoint is damaged, and the job may do so, takes that out of the record.
  bool FallBack(Step& step, const Status& cause);

  void OnDeployed() { fail_fast_ = false; }
  void OnCheckpointCompleted() { policy_.OnCheckpointCompleted(); }
  void OnNewVersion() { policy_ = RestartPolicy(ledger_.config().restarts); }

 private:
  // As RestartPolicy::OnFailure.
  StatusOr<Millis> CountAgainstLimits(Millis now, bool crashed);

  Ledger& ledger_;
  RestartPolicy policy_;
  // When the job has crashed workers, of late.
  std::vector<Millis> crashes_;
  bool fail_fast_;
};

// Tells the log and the job's status of a restart.
void ReportRestart(Step& step, Ledger& ledger, const std::string& cause);

}  // namespace weir
