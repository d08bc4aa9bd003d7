#include "coordinator/cluster/worker_pool.h"

#include <tuple>

#include "common/base/strings.h"

namespace weir {

std::string DescribeWorker(const v1::Hello& hello) {
  return fmt::format("worker {} (pid {}{}{})", hello.worker_id(), hello.pid(),
                     hello.data_address().empty() ? "" : " at ", hello.data_address());
}

Status WorkerPool::Add(const v1::Hello& hello, Millis now) {
  if (hello.worker_id().empty() || hello.slots() == 0) return InvalidArgument("a worker needs an id and a slot");
  if (!workers_.try_emplace(hello.worker_id(), Member{.hello = hello, .last_heard = now}).second) {
    return InvalidArgument("the worker id {} is taken", Quoted(hello.worker_id()));
  }
  by_last_heard_.emplace(now, hello.worker_id());
  total_slots_ += hello.slots();
  free_slots_ += hello.slots();
  return OkStatus();
}

const v1::Hello* WorkerPool::Find(const std::string& id) const {
  const auto found = workers_.find(id);
  return found == workers_.end() ? nullptr : &found->second.hello;
}

void WorkerPool::StopCounting(Member& member) {
  free_slots_ -= member.free();
  if (!member.draining) total_slots_ -= member.hello.slots();
  member.draining = true;
}

void WorkerPool::Remove(const std::string& id) {
  Member& member = workers_.at(id);
  StopCounting(member);
  by_last_heard_.erase({member.last_heard, id});
  workers_.erase(id);
}

bool WorkerPool::Drain(const std::string& id) {
  Member& member = workers_.at(id);
  if (member.draining) return false;
  StopCounting(member);
  if (member.taken == 0) drained_.push_back(id);
  return true;
}

void WorkerPool::OnMessage(const std::string& id, const v1::WorkerMessage& message, Millis now) {
  Member& member = workers_.at(id);
  by_last_heard_.erase({member.last_heard, id});
  by_last_heard_.emplace(now, id);
  member.last_heard = now;
  if (message.has_heartbeat()) {
    v1::Heartbeat whole = message.heartbeat();
    whole.clear_attempts();
    // A cleared message keeps its memory, and a copy of it has none.
    member.heartbeat = whole;
  }
}

std::vector<std::string> WorkerPool::Silent(Millis now) const {
  std::vector<std::string> silent;
  for (const auto& [last_heard, id] : by_last_heard_) {
    if (now - last_heard < timeout_) break;
    silent.push_back(id);
  }
  return silent;
}

Millis WorkerPool::NextDeadline() const {
  return by_last_heard_.empty() ? kMaxTime : SaturatingAdd(by_last_heard_.begin()->first, timeout_);
}

Placement WorkerPool::Take(const std::string& job_id, uint32_t count, const Placement& previous) {
  WEIR_CHECK(count <= free_slots_);
  Placement placement(count);
  const auto take = [&](v1::Deploy::Slot& slot, Member& member) {
    slot.set_worker_id(member.hello.worker_id());
    slot.set_data_address(member.hello.data_address());
    ++member.taken;
    ++member.taken_by_job[job_id];
    --free_slots_;
  };
  // At another parallelism, a slot has other key groups, so its old place is no better.
  for (uint32_t i = 0; previous.size() == count && i < count; ++i) {
    const auto old = workers_.find(previous[i].worker_id());
    if (old != workers_.end() && old->second.free() > 0) take(placement[i], old->second);
  }
  // The first is the best: a worker with few of this job's slots, and then with many that are free.
  std::map<std::tuple<uint32_t, int64_t, std::string_view>, Member*> candidates;
  const auto offer = [&](Member& member) {
    const uint32_t own = member.taken_by_job.contains(job_id) ? member.taken_by_job.at(job_id) : 0;
    if (member.free() > 0) candidates[{own, -int64_t{member.free()}, member.hello.worker_id()}] = &member;
  };
  for (auto& [id, member] : workers_) offer(member);
  for (v1::Deploy::Slot& slot : placement) {
    if (!slot.worker_id().empty()) continue;
    Member& best = *candidates.extract(candidates.begin()).mapped();
    take(slot, best);
    offer(best);
  }
  return placement;
}

void WorkerPool::GiveBack(const std::string& job_id, const Placement& placement) {
  for (const v1::Deploy::Slot& slot : placement) {
    const auto found = workers_.find(slot.worker_id());
    if (found == workers_.end()) continue;
    Member& member = found->second;
    const auto own = member.taken_by_job.extract(job_id);
    if (!own) continue;
    member.taken -= own.mapped();
    if (!member.draining) {
      free_slots_ += own.mapped();
    } else if (member.taken == 0) {
      drained_.push_back(slot.worker_id());
    }
  }
}

v1::ListWorkersResponse WorkerPool::List(Millis now) const {
  v1::ListWorkersResponse response;
  for (const auto& [id, member] : workers_) {
    v1::WorkerStatus& status = *response.add_workers();
    *status.mutable_hello() = member.hello;
    *status.mutable_heartbeat() = member.heartbeat;
    status.set_free_slots(member.free());
    status.set_silent_for_ms(now - member.last_heard);
    status.set_draining(member.draining);
  }
  return response;
}

}  // namespace weir
