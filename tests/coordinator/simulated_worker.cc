#include "tests/coordinator/simulated_worker.h"

#include "common/rpc/channel.h"
#include "tests/coordinator/requests.h"

namespace weir {

SimulatedWorker::SimulatedWorker(SimulatedWorld& world, std::string id, uint32_t slots, Sender send)
    : world_(world), id_(std::move(id)), slots_(slots), send_(std::move(send)) {}

SimulatedWorker::Deployment* SimulatedWorker::Find(const v1::Attempt& attempt) {
  return Runs(attempt.job_id(), attempt.number()) ? &deployments_.at(attempt.job_id()) : nullptr;
}

bool SimulatedWorker::Runs(const std::string& job_id, uint32_t attempt) const {
  const auto found = deployments_.find(job_id);
  return found != deployments_.end() && found->second.attempt.number() == attempt;
}

void SimulatedWorker::Receive(const v1::CoordinatorMessage& message, bool member) {
  if (message.has_deploy()) {
    Deploy(message.deploy(), member);
  } else if (message.has_trigger()) {
    Deployment* deployment = Find(message.trigger().attempt());
    if (deployment == nullptr || message.trigger().checkpoint() <= deployment->latest_trigger) return;
    deployment->latest_trigger = message.trigger().checkpoint();
    for (const auto& [key, task] : deployment->tasks) Snapshot(*deployment, key, message.trigger());
  } else if (message.has_complete()) {
    const v1::CheckpointComplete& complete = message.complete();
    Deployment* deployment = Find(complete.attempt());
    if (deployment == nullptr) return;
    const std::string& job_id = complete.attempt().job_id();
    world_.Require(world_.stored_checkpoints[job_id].contains(complete.checkpoint()), "no commit without a checkpoint");
    for (auto& [key, task] : deployment->tasks) {
      while (!task.pending.empty() && *task.pending.begin() <= complete.checkpoint()) {
        Commit(job_id, key, task.pending.extract(task.pending.begin()).value(), member);
      }
      v1::WorkerMessage answer = EventOf(complete.attempt(), key.first, key.second);
      answer.mutable_task_event()->set_committed(complete.checkpoint());
      send_(answer);
    }
  } else if (message.has_release()) {
    if (Find(message.release().attempt()) != nullptr) deployments_.erase(message.release().attempt().job_id());
    v1::WorkerMessage answer;
    *answer.mutable_released()->mutable_attempt() = message.release().attempt();
    send_(answer);
  }
}

void SimulatedWorker::Deploy(const v1::Deploy& deploy, bool member) {
  Deployment& deployment = deployments_[deploy.attempt().job_id()] =
      Deployment{.attempt = deploy.attempt(), .state_dir = deploy.checkpoint_dir() + "/state/"};
  for (int slot = 0; slot < deploy.slots_size(); ++slot) {
    if (deploy.slots(slot).worker_id() != id_) continue;
    ++deployment.slots;
    if (slot == 0) Restore(deployment, {0, 0}, deploy.restore(), member);
    Restore(deployment, {1, slot}, deploy.restore(), member);
  }
  uint32_t used = 0;
  for (const auto& [job_id, other] : deployments_) used += other.slots;
  world_.Require(used <= slots_, "no slot is given out twice");
}

void SimulatedWorker::Restore(Deployment& deployment, TaskKey key, const v1::CheckpointMetadata& checkpoint,
                              bool member) {
  const std::string& job_id = deployment.attempt.job_id();
  Task& task = deployment.tasks[key];
  int states = 0;
  for (const v1::SubtaskState& state : checkpoint.states()) {
    if (state.operator_uid() != std::to_string(key.first) || state.subtask() != key.second) continue;
    ++states;
    task.row = task.prepared_row = state.sequence();
    for (const v1::StateFile& file : state.files()) {
      world_.Require(!member || world_.disk.files.contains(deployment.state_dir + file.stored_name()),
                     "a restore finds its files");
      task.files[checkpoint.id()].push_back(file.stored_name());
    }
    for (const std::string& item : state.items()) Commit(job_id, key, std::stoull(item), member);
  }
  world_.Require(states == (checkpoint.id() == 0 ? 0 : 1), "a checkpoint has one state for each task");
  std::erase_if(world_.outputs[job_id][key].hidden,
                [&](const auto& part) { return part.second.attempt < deployment.attempt.number(); });
  v1::WorkerMessage message = EventOf(deployment.attempt, key.first, key.second);
  message.mutable_task_event()->mutable_running();
  send_(message);
}

void SimulatedWorker::Snapshot(Deployment& deployment, TaskKey key, const v1::TriggerCheckpoint& trigger) {
  Task& task = deployment.tasks.at(key);
  const uint64_t id = trigger.checkpoint();
  if (trigger.last()) task.reading = false;
  if (task.row > task.prepared_row) {
    world_.outputs[deployment.attempt.job_id()][key].hidden[id] = {deployment.attempt.number(), task.prepared_row,
                                                                   task.row};
    task.pending.insert(id);
    task.prepared_row = task.row;
  }
  v1::WorkerMessage message = EventOf(deployment.attempt, key.first, key.second);
  if (world_.Fault(40)) {
    message.mutable_task_event()->mutable_decline()->set_checkpoint(id);
    *message.mutable_task_event()->mutable_decline()->mutable_failure() = ToFailure(Unavailable("an upload failed"));
    return send_(message);
  }

  std::vector<std::string> files = task.files[trigger.last_completed()];
  std::erase_if(files, [&](const std::string& /*name*/) { return world_.OneIn(3); });
  files.push_back(fmt::format("{}-{}.{}", id, key.first, key.second));
  world_.Require(world_.disk.files.emplace(deployment.state_dir + files.back(), "").second, "no name is used twice");

  message.mutable_task_event()->mutable_ack()->set_checkpoint(id);
  v1::SubtaskState& state = *message.mutable_task_event()->mutable_ack()->add_states();
  state.set_operator_uid(std::to_string(key.first));
  state.set_subtask(key.second);
  state.set_sequence(task.row);
  for (const std::string& name : files) state.add_files()->set_stored_name(name);
  for (const uint64_t pending : task.pending) state.add_items(std::to_string(pending));
  task.files[id] = std::move(files);
  send_(message);
}

void SimulatedWorker::Commit(const std::string& job_id, TaskKey key, uint64_t checkpoint, bool member) {
  SimulatedOutput& output = world_.outputs[job_id][key];
  const auto part = output.hidden.extract(checkpoint);
  if (!part) return world_.Require(!member || output.committed.contains(checkpoint), "no prepared row is lost");
  world_.Require(part.mapped().first_row == output.rows, "each row is committed exactly once");
  output.rows = part.mapped().end_row;
  output.committed.insert(checkpoint);
}

void SimulatedWorker::Work() {
  for (auto& [job_id, deployment] : deployments_) {
    for (auto& [key, task] : deployment.tasks) {
      if (!task.reading) continue;
      task.row = std::min(kRowsPerTask, task.row + 1 + (world_.random() % 3));
      const bool fails = world_.Fault(100);
      if (!fails && task.row < kRowsPerTask) continue;
      task.reading = false;
      v1::WorkerMessage message = EventOf(deployment.attempt, key.first, key.second);
      if (fails) {
        *message.mutable_task_event()->mutable_failed() = ToFailure(Unavailable("a connection broke"));
      } else {
        message.mutable_task_event()->mutable_finished();
      }
      send_(message);
    }
  }
  v1::WorkerMessage heartbeat;
  heartbeat.mutable_heartbeat();
  send_(heartbeat);
}

}  // namespace weir
