#include "coordinator/server/shell.h"

#include <chrono>

#include "common/base/cancel.h"

namespace weir {
namespace {

Status ShuttingDown() { return Unavailable("the coordinator is shutting down"); }

// Whether the request should no longer wait for a server. Records and savepoints matter whatever becomes of the job.
bool IsOvertaken(const StorageRequest::Operation& operation, const v1::JobStatus& job) {
  if (std::holds_alternative<SaveJob>(operation) || std::holds_alternative<WriteSavepoint>(operation)) return false;
  if (std::holds_alternative<DiscardBackfill>(operation)) return false;
  return job.state() == v1::JobStatus::CANCELLING || job.state() == v1::JobStatus::CANCELED ||
         (job.ended() && !std::holds_alternative<DiscardCheckpoints>(operation));
}

}  // namespace

Status Shell::Access::Apply(const std::function<Status(Step&)>& event) {
  shell_.mutex_.AssumeHeld();
  if (shell_.closed_) return ShuttingDown();
  if (!shell_.mandate_.holds()) return Unavailable("the coordinator no longer leads");
  Step step{.now = Now(), .wall = WallMillis()};
  Status status = event(step);
  for (Action& action : step.actions) shell_.Perform(std::move(action));
  shell_.CancelOvertaken();
  if (cluster().NextDeadline() < shell_.timer_sleeps_until_) shell_.timer_wake_.notify_one();
  Notify();
  return status;
}

Status Shell::Access::Await(const std::function<bool()>& done, const std::function<bool()>& abandoned) {
  shell_.mutex_.AssumeHeld();
  while (!done()) {
    if (shell_.closed_) return ShuttingDown();
    if (abandoned()) return Cancelled("the caller has gone");
    shell_.changed_.wait_for(lock_, std::chrono::seconds(1));
  }
  return OkStatus();
}

Shell::Shell(const ClusterConfig& config, JobStorage storage, Mandate mandate)
    : storage_(std::move(storage)),
      mandate_(std::move(mandate)),
      cluster_(config),
      // A pause takes a quarter of the time by which a heartbeat may be late.
      clock_((config.heartbeat_timeout - config.heartbeat_interval) / 4, SteadyMillis()),
      timer_([this] { KeepTime(); }) {}

Shell::~Shell() {
  Close();
  timer_.join();
}

void Shell::Close() {
  const MutexLock lock(mutex_);
  closed_ = true;
  CancelOvertaken();
  changed_.notify_all();
  timer_wake_.notify_one();
}

void Shell::Perform(Action action) {
  if (auto* send = std::get_if<SendToWorker>(&action)) {
    send->message.set_epoch(mandate_.epoch);
    if (const auto link = links_.find(send->worker); link != links_.end()) link->second->Send(std::move(*send));
  } else if (const auto* disconnect = std::get_if<DisconnectWorker>(&action)) {
    if (const auto link = links_.extract(disconnect->worker)) link.mapped()->Close();
  } else if (const auto* log = std::get_if<WriteLog>(&action)) {
    const LogScope scope(log->job);
    Logger{log->level}("{}", log->text);
  } else if (auto* turn = std::get_if<EnumeratorTurn>(&action)) {
    enumerators_.Start(std::move(*turn));
  } else if (auto* retirement = std::get_if<RetireEnumerator>(&action)) {
    enumerators_.Start(std::move(*retirement));
  } else {
    auto request = std::make_shared<const StorageRequest>(std::get<StorageRequest>(std::move(action)));
    storage_lanes_.Post(request->job_id, [this, request] { Store(*request); });
  }
}

void Shell::CancelOvertaken() {
  for (auto& [request, stop] : storing_) {
    const std::shared_ptr<Job> job = cluster_.Addressee(request->job_id);
    if (closed_ || (job && IsOvertaken(request->operation, job->record().status()))) stop.request_stop();
  }
}

StorageResult Shell::RunUntilOvertaken(const StorageRequest& request) {
  MutexLock lock(mutex_);
  const CancelScope scope(storing_[&request].get_token());
  CancelOvertaken();
  lock.Unlock();
  StorageResult result = storage_.Run(request);
  lock.Lock();
  storing_.erase(&request);
  return result;
}

void Shell::Store(const StorageRequest& request) {
  const LogScope scope(request.job_id);
  StorageResult result = RunUntilOvertaken(request);
  if (!request.awaited) {
    if (!result.ok()) LogWarning("cannot clean up: {}", Message(result.status()));
    return;
  }
  Access(*this)
      .Apply([&](Step& step) {
        mutex_.AssumeHeld();
        cluster_.OnStored(step, request.job_id, std::move(result));
        return OkStatus();
      })
      .IgnoreError();
}

void Shell::OnEnumerated(const EnumeratorTurn& turn, const StatusOr<Handout>& handout) {
  Access access(*this);
  if (turn.stop.stop_requested()) return;
  const auto tell = [&](Step& step) {
    access.cluster().OnEnumerated(step, turn.source, handout);
    return OkStatus();
  };
  access.Apply(tell).IgnoreError();
}

void Shell::KeepTime() {
  Access access(*this);
  mutex_.AssumeHeld();
  const auto advance = [&](Step& step) {
    access.cluster().Advance(step);
    return OkStatus();
  };
  while (!closed_) {
    if (cluster_.NextDeadline() <= access.Now()) access.Apply(advance).IgnoreError();
    timer_sleeps_until_ = cluster_.NextDeadline();
    if (timer_sleeps_until_ == kMaxTime) {
      timer_wake_.wait(access.lock_);
    } else {
      const Millis now = access.Now();
      const Millis wait = std::min(std::max(timer_sleeps_until_, now + 1) - now, clock_.period());
      timer_wake_.wait_for(access.lock_, std::chrono::milliseconds(wait));
    }
  }
}

}  // namespace weir
