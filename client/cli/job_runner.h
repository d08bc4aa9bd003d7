// Takes one job from its submission to its end.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/cli/coordinator_client.h"
#include "client/cli/interrupts.h"
#include "client/cli/render/result_printer.h"
#include "sql/script.h"

namespace weir {

struct JobRunnerConfig {
  std::vector<std::string> coordinators;
  OutputFormat format = OutputFormat::kTable;
  // The cluster is in this process, so its print sinks share the output.
  bool embedded = false;
  // A later process resumes the jobs, so none is ever cancelled: that would delete its checkpoints.
  bool resumable = false;
  // Jobs belong to the cluster. Their results are dropped, and an interrupt leaves them running.
  bool detached = false;
};

class JobRunner {
 public:
  JobRunner(JobRunnerConfig config, Console& console, Interrupts& interrupts);

  // REQUIRES: the step has a job.
  StatusOr<v1::JobStatus> Submit(const ScriptStep& step, const std::string& job_id);

  // Prints the job's results and reports on it until it has ended, and gives its last status. After a
  // signal, a job with anything to keep is stopped with a last checkpoint, and another is cancelled.
  StatusOr<v1::JobStatus> Attend(const ScriptStep& step, const v1::JobStatus& submitted);

  // Prints the answer of a step that needs no job.
  Status PrintAnswer(const ScriptStep& step);

 private:
  bool PrintsResults(const ScriptStep& step) const { return step.result_type && !config_.detached; }
  // Not OK if the job is left as it is.
  Status EndEarly(const ScriptStep& step, const std::string& job_id, bool signalled, const std::stop_token& stop);

  JobRunnerConfig config_;
  Console& console_;
  Interrupts& interrupts_;
  CoordinatorClient client_;
};

}  // namespace weir
