#pragma once

#include <map>

#include "coordinator/autoscaler.h"
#include "coordinator/checkpoint_tracker.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// The latest metrics of one attempt's tasks.
class JobMetrics {
 public:
  // `over` says that the tasks have ended, so that shares of time cover their whole run.
  // True if there is news for the user: a warning, or ten times the dropped rows.
  bool Update(const v1::AttemptMetrics& metrics, bool over);
  // For tasks that start again, and so count from 0.
  void Forget(const TaskSet& tasks);
  JobLoad Load(const v1::JobGraph& graph) const;
  uint64_t StateMemoryBytes() const;
  // Replaces status.operators.
  void Describe(const v1::JobGraph& graph, v1::JobStatus& status) const;

 private:
  struct Sample {
    v1::TaskMetrics totals;
    double backpressured = 0;
    double busy = 0;
  };

  std::map<TaskKey, Sample> tasks_;
};

}  // namespace weir
