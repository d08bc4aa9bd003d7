// The root of the coordinator's state machines: routes events to jobs, and gives them slots.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/options/options.h"
#include "coordinator/cluster/worker_pool.h"
#include "coordinator/job/job.h"
#include "coordinator/job/step.h"

namespace weir {

struct ClusterConfig {
  Millis heartbeat_interval = 1000;
  Millis heartbeat_timeout = 10'000;
  // For jobs that name no other place.
  std::string checkpoint_dir;
  // The defaults of job options.
  Options options;
  // This many ended jobs are remembered, and as many again that can be resumed.
  size_t history = 100;
  size_t max_unfinished_jobs = SIZE_MAX;
};

// Owns the jobs and the pool of workers. Not thread-safe: the Shell's lock guards it, and the jobs that it hands out.
// Every method that takes a Step also does whatever has become due. A request that is refused changes nothing.
class Cluster {
 public:
  explicit Cluster(ClusterConfig config);

  // Takes over what an earlier coordinator stored. Unless `resume`, unfinished jobs are STOPPED.
  Status Recover(Step& step, std::vector<v1::JobRecord> records, bool resume);

  // As the calls of weir.v1.Coordinator, but they return at once.
  Status Submit(Step& step, const v1::SubmitRequest& request);
  Status Cancel(Step& step, const std::string& job_id);
  Status Stop(Step& step, const std::string& job_id);
  // ResourceExhausted while the job's operations are full().
  Status Operate(Step& step, const v1::OperationRequest& request);

  Status OnWorkerHello(Step& step, const v1::Hello& hello);
  // These two ignore a worker that has left.
  void OnWorkerMessage(Step& step, const std::string& worker, const v1::WorkerMessage& message);
  void OnWorkerGone(Step& step, const std::string& worker);

  void OnStored(Step& step, const std::string& job_id, StorageResult result);
  void OnEnumerated(Step& step, const SourceId& source, const StatusOr<Handout>& handout);

  // Call at NextDeadline(), and after using a job directly.
  void Advance(Step& step);
  Millis NextDeadline() const;

  // By its id, its name, or the beginning of its id. A job that is resumed or forgotten stays ended for those who hold
  // it.
  StatusOr<std::shared_ptr<Job>> Find(const std::string& reference) const;
  // By its whole id alone. Null if there is none.
  std::shared_ptr<Job> Lookup(const std::string& job_id) const;
  // The same for what workers and storage say, which may also be about the shadow of a backfill.
  std::shared_ptr<Job> Addressee(const std::string& job_id) const;
  // As Operations::NextVersion.
  StatusOr<std::optional<JobVersion>> VersionAfter(const Job& job, const v1::OperationRequest& request) const;
  // Whether a declarative upgrade would leave the job as it is, or only repeat what it has finished.
  bool IsUpToDate(const Job& job, const v1::OperationRequest::Upgrade& upgrade) const;
  v1::ListJobsResponse ListJobs() const;
  // Oldest first.
  const std::vector<std::shared_ptr<Job>>& jobs() const { return jobs_; }
  v1::ListWorkersResponse ListWorkers(Millis now) const { return workers_.List(now); }

 private:
  // In place of `ended`, unless that is null.
  StatusOr<std::shared_ptr<Job>> Add(Step& step, v1::JobRecord record, const std::shared_ptr<Job>& ended);
  Status Resume(Step& step, const std::shared_ptr<Job>& job, const v1::OperationRequest& request);
  // The jobs, and after them their shadows.
  std::vector<std::shared_ptr<Job>> WithShadows() const;
  void Drain(Step& step, const std::string& worker);
  void Evict(Step& step, const std::string& worker, const std::string& reason, bool crashed = false);
  void TrimHistory(Step& step, bool resumable);

  ClusterConfig config_;
  WorkerPool workers_;
  // Set while the workers of the coordinator before may yet join, so that free slots tell nothing.
  std::optional<Millis> workers_return_until_;
  // Oldest first, which is also their order in the queue for slots.
  std::vector<std::shared_ptr<Job>> jobs_;
};

}  // namespace weir
