// Turns the totals that tasks report into the rates and sums of a job's status.
#pragma once

#include <map>
#include <vector>

#include "coordinator/checkpoint/checkpoint_tracker.h"
#include "coordinator/cluster/autoscaler.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// Whether rows flow, so that rates and shares of time are of the present.
inline bool Runs(const v1::JobStatus& status) {
  return status.state() == v1::JobStatus::RUNNING || status.state() == v1::JobStatus::STOPPING;
}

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
  // Replaces status.operators, and how the job's reading goes. Rates are 0 unless `status` says that it runs.
  void Describe(const v1::JobGraph& graph, v1::JobStatus& status) const;

 private:
  // A task's totals at one moment, as far as rates need them.
  struct Mark {
    struct Operator {
      uint64_t rows_in = 0;
      uint64_t rows_out = 0;
      uint64_t own_us = 0;
      uint64_t state_entries = 0;
    };
    static Mark Of(const v1::TaskMetrics& totals);

    uint64_t elapsed_us = 0;
    uint64_t idle_us = 0;
    uint64_t backpressured_us = 0;
    std::vector<Operator> operators;
  };

  struct Sample {
    // Where the window of rates begins. Null for the task's start.
    const Mark* WindowStart() const;
    double StateGrowth(int position) const;
    void Describe(int position, bool runs, v1::SubtaskStatus& subtask) const;

    v1::TaskMetrics totals;
    // Between the last two reports.
    double backpressured = 0;
    double busy = 0;
    // Some seconds apart, oldest first.
    std::vector<Mark> marks;
  };

  std::map<TaskKey, Sample> tasks_;
};

}  // namespace weir
