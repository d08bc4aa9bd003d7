#include "coordinator/cluster/cluster.h"

#include <algorithm>
#include <map>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/plugin/library_store.h"
#include "common/storage/file_system.h"
#include "coordinator/cluster/job_names.h"
#include "coordinator/cluster/scheduling.h"
#include "coordinator/evolution/job_versions.h"

namespace weir {
namespace {

// A request has no uids but those that its client chose.
bool IsRepeatOf(const v1::JobStatus& known, const v1::JobGraph& graph) {
  return std::ranges::equal(known.operators(), graph.operators(), [](const auto& has, const v1::Operator& op) {
    return op.uid().empty() ? has.name() == op.name() : has.uid() == op.uid();
  });
}

// Whether `other` has gone on from where `job` ended, and was not given up.
bool Succeeds(const Job& other, const Job& job) {
  const v1::JobStatus& status = other.record().status();
  const bool came_to_nothing =
      status.state() == v1::JobStatus::CANCELED || (other.ended() && status.checkpoints().completed() == 0);
  if (came_to_nothing || status.submitted_at_ms() < job.record().status().ended_at_ms()) return false;
  const std::string& stop = job.record().stop_savepoint();
  return (other.config().savepoint + '/').starts_with((stop.empty() ? job.config().checkpoint_dir : stop) + '/');
}

Status CheckResumable(const Job& job, JobQueue jobs) {
  const v1::JobStatus& status = job.record().status();
  if (!job.ended()) return FailedPrecondition("job {} has not ended: `weir upgrade` changes it", job.id());
  if (!status.resumable()) {
    return FailedPrecondition("job {} has ended as {}, and has left nothing to go on from", job.id(),
                              v1::JobStatus::State_Name(status.state()));
  }
  const auto successor = std::ranges::find_if(jobs, [&](const auto& other) { return Succeeds(*other, job); });
  if (successor == jobs.end()) return OkStatus();
  return FailedPrecondition(
      "job {} has gone on from where job {} ended, so both would write the same rows: cancel that one first, or if "
      "they "
      "write elsewhere, submit this one with --from-savepoint too",
      (*successor)->id(), job.id());
}

Status CheckSavepoint(const v1::OperationRequest::TakeSavepoint& savepoint) {
  if (savepoint.drain() && !savepoint.stop()) return InvalidArgument("only a job that stops can be drained");
  if (savepoint.directory().empty()) return OkStatus();
  const Status usable = FileSystem::For(savepoint.directory()).status();
  return usable.ok() ? OkStatus() : InvalidArgument("{}", Message(usable));
}

}  // namespace

Cluster::Cluster(ClusterConfig config) : config_(std::move(config)), workers_(config_.heartbeat_timeout) {}

Status Cluster::Recover(Step& step, std::vector<v1::JobRecord> records, bool resume) {
  constexpr Millis kWorkersReturn = 10'000;
  if (!records.empty()) workers_return_until_ = step.now + kWorkersReturn;
  std::ranges::sort(records, {}, [](const v1::JobRecord& record) { return record.status().submitted_at_ms(); });
  for (v1::JobRecord& record : records) {
    StatusOr<JobConfig> config = ConfigOf(record.request(), config_.checkpoint_dir);
    if (!config.ok()) return Annotate(config.status(), "the stored job " + record.request().job_id());
    jobs_.push_back(std::make_shared<Job>(step, std::move(record), *std::move(config),
                                          resume ? Job::Origin::kRecovered : Job::Origin::kSuspended));
  }
  Advance(step);
  return OkStatus();
}

Status Cluster::Submit(Step& step, const v1::SubmitRequest& request) {
  WEIR_ASSIGN_OR_RETURN(v1::SubmitRequest admitted, Admit(request, config_.options));
  WEIR_RETURN_IF_ERROR(CheckLibraries(admitted.graph()));
  v1::JobRecord record;
  const std::shared_ptr<Job> known = Lookup(request.job_id());
  if (!known) {
    *record.mutable_request() = std::move(admitted);
  } else if (request.resume() && known->ended() && known->record().status().resumable()) {
    WEIR_ASSIGN_OR_RETURN(record, Resumed(known->record(), std::move(admitted), config_.checkpoint_dir));
  } else if (IsRepeatOf(known->record().status(), request.graph())) {
    return OkStatus();
  } else {
    return FailedPrecondition("job {} was started from another query, whose state does not fit this one",
                              request.job_id());
  }
  WEIR_RETURN_IF_ERROR(Add(step, std::move(record), known).status());
  Advance(step);
  return OkStatus();
}

StatusOr<std::shared_ptr<Job>> Cluster::Add(Step& step, v1::JobRecord record, const std::shared_ptr<Job>& ended) {
  WEIR_ASSIGN_OR_RETURN(JobConfig config, ConfigOf(record.request(), config_.checkpoint_dir));
  WEIR_RETURN_IF_ERROR(CheckNameIsFree(jobs_, record.request()));
  const size_t unfinished = jobs_.size() - std::ranges::count_if(jobs_, &Job::ended);
  if (unfinished >= config_.max_unfinished_jobs) {
    return absl::ResourceExhaustedError(
        fmt::format("{} jobs run or wait already: cancel some, or raise {}", unfinished, opt::kMaxJobs.key));
  }
  std::erase(jobs_, ended);
  return jobs_.emplace_back(std::make_shared<Job>(step, std::move(record), std::move(config), Job::Origin::kSubmitted));
}

Status Cluster::Resume(Step& step, const std::shared_ptr<Job>& job, const v1::OperationRequest& request) {
  const v1::JobRecord& before = job->record();
  WEIR_RETURN_IF_ERROR(CheckResumable(*job, jobs_));
  WEIR_RETURN_IF_ERROR(CheckLibraries(request.resume().graph()));
  WEIR_ASSIGN_OR_RETURN(v1::SubmitRequest edited,
                        ResumeRequest(before, request.resume(), config_.options, config_.checkpoint_dir));
  WEIR_ASSIGN_OR_RETURN(v1::JobRecord record, Resumed(before, std::move(edited), config_.checkpoint_dir));
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Job> resumed, Add(step, std::move(record), job));
  resumed->operations().OnResumed(step, request.id());
  Advance(step);
  return OkStatus();
}

Status Cluster::Cancel(Step& step, const std::string& job_id) {
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, Find(job_id));
  job->Cancel();
  Advance(step);
  return OkStatus();
}

Status Cluster::Stop(Step& step, const std::string& job_id) {
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, Find(job_id));
  job->Stop();
  Advance(step);
  return OkStatus();
}

Status Cluster::Operate(Step& step, const v1::OperationRequest& request) {
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, Find(request.job_id()));
  WEIR_RETURN_IF_ERROR(CheckId("operation", request.id()));
  if (job->operations().Knows(request.id())) return OkStatus();
  if (request.has_resume()) return Resume(step, job, request);
  Operations& operations = job->operations();
  WEIR_RETURN_IF_ERROR(operations.CheckOpenFor(request));
  if (operations.full()) return absl::ResourceExhaustedError("too many operations wait for their turn");
  Operations::NextVersion next_version;
  if (request.has_savepoint()) {
    WEIR_RETURN_IF_ERROR(CheckSavepoint(request.savepoint()));
  } else {
    WEIR_RETURN_IF_ERROR(CheckLibraries(request.upgrade().graph()));
    if (!operations.changes_job()) WEIR_RETURN_IF_ERROR(VersionAfter(*job, request).status());
    next_version = [this, &owner = *job, request] { return VersionAfter(owner, request); };
  }
  operations.Add(request, std::move(next_version));
  Advance(step);
  return OkStatus();
}

StatusOr<std::optional<JobVersion>> Cluster::VersionAfter(const Job& job, const v1::OperationRequest& request) const {
  const v1::SubmitRequest& now = job.record().request();
  JobVersion version;
  if (request.has_rescale()) {
    WEIR_ASSIGN_OR_RETURN(version, Rescaled(now, request.rescale().parallelism(), config_.checkpoint_dir));
  } else if (request.has_upgrade()) {
    WEIR_ASSIGN_OR_RETURN(version, Upgraded(job.record(), request.upgrade(), config_.options, config_.checkpoint_dir));
    if (request.upgrade().declarative() && RunsTheSame(now, version)) return std::nullopt;
    if (version.request.graph().name() != now.graph().name())
      WEIR_RETURN_IF_ERROR(CheckNameIsFree(jobs_, version.request));
    // Slots are counted once it runs again.
    if (job.ended()) return version;
  } else {
    return InvalidArgument("the operation is unknown to this coordinator");
  }
  // A shadow of its own will have gone when the operation's turn comes.
  if (job.shadow()) return version;
  WEIR_RETURN_IF_ERROR(CheckSlotsFor(job, version.config, workers_, WithShadows()));
  if (version.backfill && !workers_return_until_)
    WEIR_RETURN_IF_ERROR(CheckSlotForBackfill(job, workers_, WithShadows()));
  return version;
}

bool Cluster::IsUpToDate(const Job& job, const v1::OperationRequest::Upgrade& upgrade) const {
  const v1::SubmitRequest& now = job.record().request();
  if (job.ended())
    return job.record().status().state() == v1::JobStatus::FINISHED && Repeats(now.graph(), upgrade.graph());
  if (job.operations().changes_job() || !job.operations().CheckOpenFor({}).ok()) return false;
  const StatusOr<JobVersion> version = Upgraded(job.record(), upgrade, config_.options, config_.checkpoint_dir);
  return version.ok() && RunsTheSame(now, *version);
}

Status Cluster::OnWorkerHello(Step& step, const v1::Hello& hello) {
  WEIR_RETURN_IF_ERROR(workers_.Add(hello, step.now));
  step.Log(LogLevel::kInfo, fmt::format("{} joined with {} slot(s)", DescribeWorker(hello), hello.slots()));
  v1::CoordinatorMessage message;
  message.mutable_welcome()->set_heartbeat_interval_ms(config_.heartbeat_interval);
  message.mutable_welcome()->set_heartbeat_timeout_ms(config_.heartbeat_timeout);
  step.actions.emplace_back(SendToWorker{hello.worker_id(), std::move(message)});
  Advance(step);
  return OkStatus();
}

void Cluster::OnWorkerMessage(Step& step, const std::string& worker, const v1::WorkerMessage& message) {
  if (workers_.Find(worker) == nullptr) return;
  workers_.OnMessage(worker, message, step.now);
  if (message.has_heartbeat()) {
    v1::CoordinatorMessage pong;
    pong.mutable_pong();
    step.actions.emplace_back(SendToWorker{worker, std::move(pong)});
    for (const v1::AttemptMetrics& metrics : message.heartbeat().attempts()) {
      if (const auto job = Addressee(metrics.attempt().job_id())) job->OnMetrics(metrics);
    }
  } else if (message.has_task_event()) {
    const v1::TaskEvent& event = message.task_event();
    const std::string& job_id = event.attempt().job_id();
    if (const auto job = Addressee(job_id)) job->OnTaskEvent(step, event);
    if (event.has_crashed()) Evict(step, worker, fmt::format("job {} crashed it", job_id), /*crashed=*/true);
  } else if (message.has_released()) {
    if (const auto job = Addressee(message.released().attempt().job_id())) job->OnReleased(worker, message.released());
  } else if (message.has_drain()) {
    Drain(step, worker);
  }
  Advance(step);
}

void Cluster::OnWorkerGone(Step& step, const std::string& worker) {
  Evict(step, worker, "its connection was closed");
  Advance(step);
}

void Cluster::OnStored(Step& step, const std::string& job_id, StorageResult result) {
  // A job awaits nothing once it has ended, and only then can it be forgotten or replaced.
  const std::shared_ptr<Job> job = Addressee(job_id);
  WEIR_CHECK(job != nullptr);
  job->OnStored(step, std::move(result));
  Advance(step);
}

void Cluster::OnEnumerated(Step& step, const SourceId& source, const StatusOr<Handout>& handout) {
  const std::shared_ptr<Job> job = Addressee(source.attempt.job_id());
  WEIR_CHECK(job != nullptr);
  job->OnEnumerated(step, source, handout);
  Advance(step);
}

void Cluster::Advance(Step& step) {
  if (workers_return_until_ && step.now >= *workers_return_until_) workers_return_until_.reset();
  for (const std::string& worker : workers_.Silent(step.now)) {
    Evict(step, worker, fmt::format("it sent no heartbeat for {} ms", config_.heartbeat_timeout));
  }
  for (const std::shared_ptr<Job>& job : WithShadows()) {
    for (const std::string& worker : job->StuckWorkers(step.now)) {
      Evict(step, worker, fmt::format("it did not end the tasks of job {}", job->id()));
    }
  }
  Schedule(step, workers_, WithShadows());
  for (std::string& worker : workers_.TakeDrained()) {
    SendToWorker drained{.worker = std::move(worker)};
    drained.message.mutable_drained();
    step.actions.emplace_back(std::move(drained));
  }
  TrimHistory(step, /*resumable=*/false);
  TrimHistory(step, /*resumable=*/true);
}

Millis Cluster::NextDeadline() const {
  Millis deadline = workers_.NextDeadline();
  for (const std::shared_ptr<Job>& job : WithShadows()) deadline = std::min(deadline, job->NextDeadline());
  return deadline;
}

std::shared_ptr<Job> Cluster::Lookup(const std::string& job_id) const {
  const auto found = std::ranges::find(jobs_, job_id, &Job::id);
  return found == jobs_.end() ? nullptr : *found;
}

std::shared_ptr<Job> Cluster::Addressee(const std::string& job_id) const {
  for (const std::shared_ptr<Job>& job : jobs_) {
    if (job->id() == job_id) return job;
    if (std::shared_ptr<Job> shadow = job->shadow(); shadow && shadow->id() == job_id) return shadow;
  }
  return nullptr;
}

std::vector<std::shared_ptr<Job>> Cluster::WithShadows() const {
  std::vector<std::shared_ptr<Job>> all = jobs_;
  for (const std::shared_ptr<Job>& job : jobs_) {
    if (std::shared_ptr<Job> shadow = job->shadow()) all.push_back(std::move(shadow));
  }
  return all;
}

StatusOr<std::shared_ptr<Job>> Cluster::Find(const std::string& reference) const {
  return JobReferredTo(jobs_, reference);
}

v1::ListJobsResponse Cluster::ListJobs() const {
  v1::ListJobsResponse response;
  for (const std::shared_ptr<Job>& job : jobs_) {
    v1::JobStatus& status = *response.add_jobs() = job->Describe();
    status.clear_operators();
    status.clear_tally();
    status.mutable_checkpoints()->clear_history();
  }
  return response;
}

void Cluster::Drain(Step& step, const std::string& worker) {
  if (!workers_.Drain(worker)) return;
  step.Log(LogLevel::kInfo, fmt::format("{} is draining", DescribeWorker(*workers_.Find(worker))));
  for (const std::shared_ptr<Job>& job : WithShadows()) job->OnWorkerDraining(worker);
}

void Cluster::Evict(Step& step, const std::string& worker, const std::string& reason, bool crashed) {
  const v1::Hello* hello = workers_.Find(worker);
  if (hello == nullptr) return;
  const Status cause = Unavailable("{} was lost: {}", DescribeWorker(*hello), reason);
  step.Log(LogLevel::kInfo, std::string(Message(cause)));
  step.actions.emplace_back(DisconnectWorker{worker});
  workers_.Remove(worker);
  for (const std::shared_ptr<Job>& job : WithShadows()) job->OnWorkerLost(step, worker, cause, crashed);
}

void Cluster::TrimHistory(Step& step, bool resumable) {
  if (jobs_.size() <= config_.history) return;
  std::vector<std::shared_ptr<Job>> ended;
  for (const std::shared_ptr<Job>& job : jobs_) {
    if (job->ended() && job->record().status().resumable() == resumable) ended.push_back(job);
  }
  if (ended.size() <= config_.history) return;
  // `weir apply` would start a job anew whose name is forgotten, so those go last.
  std::map<const Job*, std::pair<bool, Millis>> order;
  for (const auto& job : ended) order[job.get()] = {HoldsName(jobs_, *job), job->record().status().ended_at_ms()};
  std::ranges::sort(ended, {}, [&](const auto& job) { return order.at(job.get()); });
  ended.resize(ended.size() - config_.history);
  for (const std::shared_ptr<Job>& job : ended) {
    step.actions.emplace_back(StorageRequest{job->id(), job->config().checkpoint_dir, ForgetJob{}, false});
    std::erase(jobs_, job);
  }
}

}  // namespace weir
