#include "tests/coordinator/simulated_worker.h"

#include "common/base/bytes.h"
#include "common/data/key_groups.h"
#include "common/data/slot_map.h"
#include "common/net/channel.h"
#include "tests/coordinator/requests.h"

namespace weir {

SimulatedWorker::SimulatedWorker(SimulatedWorld& world, std::string id, uint32_t slots, Sender send)
    : world_(world), id_(std::move(id)), slots_(slots), send_(std::move(send)) {}

SimulatedWorker::Deployment* SimulatedWorker::Find(const v1::Attempt& attempt) {
  const auto found = deployments_.find({attempt.job_id(), attempt.pipeline()});
  return found != deployments_.end() && found->second.attempt.number() == attempt.number() ? &found->second : nullptr;
}

bool SimulatedWorker::RunsRivalOf(const v1::Attempt& attempt) const {
  const auto found = deployments_.find({attempt.job_id(), attempt.pipeline()});
  return found != deployments_.end() && found->second.attempt.number() != attempt.number();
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
    Complete(message.complete(), member);
  } else if (message.has_release()) {
    const v1::Attempt& attempt = message.release().attempt();
    if (Find(attempt) != nullptr) deployments_.erase({attempt.job_id(), attempt.pipeline()});
    v1::WorkerMessage answer;
    *answer.mutable_released()->mutable_attempt() = attempt;
    send_(answer);
  }
}

void SimulatedWorker::Deploy(const v1::Deploy& deploy, bool member) {
  const v1::Attempt& attempt = deploy.attempt();
  Deployment& deployment = deployments_[{attempt.job_id(), attempt.pipeline()}] =
      Deployment{.attempt = attempt, .state_dir = deploy.checkpoint_dir() + "/state/"};
  deployment.slots = std::ranges::count(deploy.slots(), id_, &v1::Deploy::Slot::worker_id);
  const SlotMap places(deploy.graph(), attempt.pipeline(), deploy.slots_size());
  for (const v1::Operator& op : deploy.graph().operators()) {
    const uint32_t subtasks = places.subtasks(op.vertex());
    for (uint32_t subtask = 0; subtask < subtasks; ++subtask) {
      if (deploy.slots(places.SlotOf(op.vertex(), subtask)).worker_id() != id_) continue;
      const KeyGroupRange own = KeyGroupRange::Of(subtask, kSimulatedKeyGroups, subtasks);
      for (ShardKey key(op.uid(), own.first); key.second < own.end; ++key.second) {
        deployment.tasks[{op.vertex(), subtask}].shards[key] = Restore(deployment, key, deploy.restore(), member);
      }
      v1::WorkerMessage message = EventOf(attempt, op.vertex(), subtask);
      message.mutable_task_event()->mutable_running();
      send_(message);
    }
  }
  // The pipelines of a job share its slots.
  std::map<std::string, uint32_t> by_job;
  for (const auto& [key, other] : deployments_) by_job[key.first] = other.slots;
  uint32_t used = 0;
  for (const auto& [job_id, slots] : by_job) used += slots;
  world_.Require(!member || used <= slots_, "no slot is given out twice");
}

SimulatedWorker::Shard SimulatedWorker::Restore(const Deployment& deployment, const ShardKey& key,
                                                const v1::CheckpointMetadata& checkpoint, bool member) {
  const std::string& job_id = deployment.attempt.job_id();
  const std::string own_items = fmt::format("{} ", key.second);
  Shard shard;
  int states = 0;
  for (const v1::SubtaskState& state : checkpoint.states()) {
    if (state.operator_uid() != key.first) continue;
    for (const std::string& item : state.items()) {
      if (item.starts_with(own_items)) Commit(job_id, key, std::stoull(item.substr(own_items.size())), member);
    }
    if (!KeyGroupRange{state.first_key_group(), state.end_key_group()}.Contains(key.second)) continue;
    ++states;
    shard.row = shard.prepared_row = state.sequence();
    for (const v1::StateFile& file : state.files()) {
      world_.Require(!member || world_.disk.files.contains(deployment.state_dir + file.stored_name()),
                     "a restore finds its files");
      shard.files.push_back(file.stored_name());
    }
  }
  SimulatedOutput& output = world_.outputs[job_id][key];
  world_.Require(states <= 1, "a checkpoint has one state for each shard");
  world_.Require(!member || shard.row == output.rows, "a shard goes on where its output ends");
  std::erase_if(output.hidden, [&](const auto& part) { return part.second.attempt < deployment.attempt.number(); });
  return shard;
}

void SimulatedWorker::Snapshot(Deployment& deployment, TaskKey key, const v1::TriggerCheckpoint& trigger) {
  Task& task = deployment.tasks.at(key);
  const uint64_t id = trigger.checkpoint();
  if (trigger.last()) task.reading = false;
  for (auto& [shard_key, shard] : task.shards) {
    if (shard.row == shard.prepared_row) continue;
    world_.outputs[deployment.attempt.job_id()][shard_key].hidden[id] = {deployment.attempt.number(),
                                                                         shard.prepared_row, shard.row};
    shard.pending.insert(id);
    shard.prepared_row = shard.row;
  }
  v1::WorkerMessage message = EventOf(deployment.attempt, key.first, key.second);
  v1::TaskEvent& event = *message.mutable_task_event();
  if (world_.Fault(40)) {
    event.mutable_decline()->set_checkpoint(id);
    *event.mutable_decline()->mutable_failure() = ToFailure(Unavailable("an upload failed"));
    return send_(message);
  }
  event.mutable_ack()->set_checkpoint(id);
  for (auto& [shard_key, shard] : task.shards) {
    Upload(deployment, shard_key, shard, trigger, *event.mutable_ack()->add_states());
  }
  send_(message);
}

void SimulatedWorker::Upload(const Deployment& deployment, const ShardKey& key, Shard& shard,
                             const v1::TriggerCheckpoint& trigger, v1::SubtaskState& state) {
  state.set_operator_uid(key.first);
  state.set_first_key_group(key.second);
  state.set_end_key_group(key.second + 1);
  state.set_sequence(shard.row);
  for (const uint64_t pending : shard.pending) state.add_items(fmt::format("{} {}", key.second, pending));
  // Files are the slowest part of the simulation, so only one shard of an operator has any.
  if (key.second != 0) return;

  std::vector<std::string>& files = shard.files;
  std::erase_if(files, [&](const std::string& /*name*/) { return world_.OneIn(3); });
  files.push_back(fmt::format("{}-{}", trigger.checkpoint(), key.first));
  world_.Require(world_.disk.files.emplace(deployment.state_dir + files.back(), "").second, "no name is used twice");
  for (const std::string& name : files) {
    v1::StateFile& file = *state.add_files();
    file.set_stored_name(name);
    file.set_checksum(HashBytes(""));
  }
}

void SimulatedWorker::Complete(const v1::CheckpointComplete& complete, bool member) {
  Deployment* deployment = Find(complete.attempt());
  if (deployment == nullptr) return;
  const std::string& job_id = complete.attempt().job_id();
  world_.Require(world_.stored_checkpoints[job_id].contains(complete.checkpoint()), "no commit without a checkpoint");
  for (auto& [key, task] : deployment->tasks) {
    for (auto& [shard_key, shard] : task.shards) {
      while (!shard.pending.empty() && *shard.pending.begin() <= complete.checkpoint()) {
        Commit(job_id, shard_key, shard.pending.extract(shard.pending.begin()).value(), member);
      }
    }
    v1::WorkerMessage answer = EventOf(complete.attempt(), key.first, key.second);
    answer.mutable_task_event()->set_committed(complete.checkpoint());
    send_(answer);
  }
}

void SimulatedWorker::Commit(const std::string& job_id, const ShardKey& key, uint64_t checkpoint, bool member) {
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
      bool ended = true;
      for (auto& [shard_key, shard] : task.shards) {
        shard.row = std::min(kRowsPerShard, shard.row + 1 + (world_.random() % 3));
        ended &= shard.row == kRowsPerShard;
      }
      const bool fails = world_.Fault(100);
      if (!fails && !ended) continue;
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
