// A Cluster whose workers and storage a test plays by hand.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "common/net/channel.h"
#include "coordinator/checkpoint/job_storage.h"
#include "coordinator/cluster/cluster.h"
#include "tests/coordinator/memory_file_system.h"
#include "tests/coordinator/requests.h"
#include "tests/support/test_support.h"

namespace weir {

// Storage answers at once unless it is held. Workers say only what the test makes them say.
class Rig {
 public:
  using Edit = std::function<void(v1::TaskEvent&)>;

  explicit Rig(ClusterConfig config = {.heartbeat_timeout = kMaxTime}) : config_(std::move(config)) {
    config_.checkpoint_dir = "/c";
    RestartCoordinator();
  }

  void RestartCoordinator(bool resume = true) {
    cluster_.emplace(config_);
    requests_.clear();
    EXPECT_OK(Do([&](Step& step) { return cluster_->Recover(step, Must(storage_.LoadJobs()), resume); }));
  }

  Status Submit(const v1::SubmitRequest& request) {
    return Do([&](Step& step) { return cluster_->Submit(step, request); });
  }
  Status Cancel() {
    return Do([&](Step& step) { return cluster_->Cancel(step, "job"); });
  }
  Status Stop() {
    return Do([&](Step& step) { return cluster_->Stop(step, "job"); });
  }
  // Its id is "op1" the first time, and so on.
  Status Operate(v1::OperationRequest request) {
    request.set_job_id("job");
    request.set_id(fmt::format("op{}", ++operations_));
    return Do([&](Step& step) { return cluster_->Operate(step, request); });
  }
  void Join(const std::string& worker, uint32_t slots) {
    EXPECT_OK(Do([&](Step& step) { return cluster_->OnWorkerHello(step, HelloFrom(worker, slots)); }));
  }
  void Kill(const std::string& worker) {
    Tell([&](Step& step) { cluster_->OnWorkerGone(step, worker); });
  }
  void Say(const std::string& worker, const v1::WorkerMessage& message) {
    Tell([&](Step& step) { cluster_->OnWorkerMessage(step, worker, message); });
  }
  void Pass(Millis time) {
    now_ += time;
    Tell([&](Step& step) { cluster_->Advance(step); });
  }

  // These act for the tasks of the latest deployment.
  void TaskSays(uint32_t vertex, uint32_t subtask, const Edit& edit) {
    v1::WorkerMessage message = EventOf(deploy.attempt(), vertex, subtask);
    edit(*message.mutable_task_event());
    Say(deploy.slots(subtask).worker_id(), message);
  }
  void AllSay(const Edit& edit) {
    TaskSays(0, 0, edit);
    for (int subtask = 0; subtask < deploy.slots_size(); ++subtask) TaskSays(1, subtask, edit);
  }
  void AllRun() { AllSay(&v1::TaskEvent::mutable_running); }
  void AllFinish() { AllSay(&v1::TaskEvent::mutable_finished); }
  void AllAck() {
    AllSay([id = trigger.checkpoint()](v1::TaskEvent& event) { event.mutable_ack()->set_checkpoint(id); });
  }
  void AllCommit() {
    AllSay([&](v1::TaskEvent& event) { event.set_committed(trigger.checkpoint()); });
  }
  void TakeCheckpoint() {
    TaskSays(0, 0, &v1::TaskEvent::mutable_request);
    AllAck();
  }
  void Fail(const Status& cause) {
    TaskSays(0, 0, [&](v1::TaskEvent& event) { *event.mutable_failed() = ToFailure(cause); });
  }
  void Decline(const Status& cause) {
    TaskSays(0, 0, [&](v1::TaskEvent& event) {
      event.mutable_decline()->set_checkpoint(trigger.checkpoint());
      *event.mutable_decline()->mutable_failure() = ToFailure(cause);
    });
  }
  void AllRelease() {
    const v1::Deploy released = deploy;
    v1::WorkerMessage message;
    *message.mutable_released()->mutable_attempt() = released.attempt();
    for (const v1::Deploy::Slot& slot : released.slots()) Say(slot.worker_id(), message);
  }

  v1::JobStatus status(const std::string& id = "job") const { return Must(cluster_->Find(id))->Describe(); }
  Cluster& cluster() { return *cluster_; }

  MemoryFileSystem disk;
  bool hold_storage = false;
  // The latest that were sent.
  v1::Deploy deploy;
  v1::TriggerCheckpoint trigger;
  v1::Release release;
  // All that were sent.
  std::vector<uint64_t> completions;
  std::vector<std::string> disconnected;
  std::vector<std::string> drained;

 private:
  Status Do(const std::function<Status(Step&)>& event) {
    Status status;
    Tell([&](Step& step) { status = event(step); });
    return status;
  }

  void Tell(const std::function<void(Step&)>& event) {
    Step step{.now = now_, .wall = now_ + 1};
    event(step);
    for (const Action& action : step.actions) {
      if (const auto* request = std::get_if<StorageRequest>(&action)) requests_.push_back(*request);
      if (const auto* disconnect = std::get_if<DisconnectWorker>(&action)) disconnected.push_back(disconnect->worker);
      const auto* send = std::get_if<SendToWorker>(&action);
      if (send == nullptr) continue;
      if (send->message.has_deploy()) deploy = SendToWorker(*send).Assemble().deploy();
      if (send->message.has_trigger()) trigger = send->message.trigger();
      if (send->message.has_release()) release = send->message.release();
      if (send->message.has_drained()) drained.push_back(send->worker);
      if (send->message.has_complete()) completions.push_back(send->message.complete().checkpoint());
    }
    while (!hold_storage && !requests_.empty()) {
      const StorageRequest request = std::move(requests_.front());
      requests_.pop_front();
      const StorageResult result = storage_.Run(request);
      if (request.awaited) Tell([&](Step& next) { cluster_->OnStored(next, request.job_id, result); });
    }
  }

  ClusterConfig config_;
  JobStorage storage_{"/jobs", [this](std::string_view /*path*/) { return &disk; }};
  std::optional<Cluster> cluster_;
  std::deque<StorageRequest> requests_;
  Millis now_ = 0;
  int operations_ = 0;
};

}  // namespace weir
