#include "coordinator/worker_pool.h"

#include <algorithm>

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
  return OkStatus();
}

const v1::Hello* WorkerPool::Find(const std::string& id) const {
  const auto found = workers_.find(id);
  return found == workers_.end() ? nullptr : &found->second.hello;
}

void WorkerPool::OnMessage(const std::string& id, const v1::WorkerMessage& message, Millis now) {
  Member& member = workers_.at(id);
  member.last_heard = now;
  if (message.has_heartbeat()) {
    member.heartbeat = message.heartbeat();
    member.heartbeat.clear_attempts();
  }
}

std::vector<std::string> WorkerPool::Silent(Millis now) const {
  std::vector<std::string> silent;
  for (const auto& [id, member] : workers_) {
    if (now - member.last_heard >= timeout_) silent.push_back(id);
  }
  return silent;
}

Millis WorkerPool::NextDeadline() const {
  Millis deadline = kMaxTime;
  for (const auto& [id, member] : workers_) deadline = std::min(deadline, SaturatingAdd(member.last_heard, timeout_));
  return deadline;
}

uint32_t WorkerPool::FreeOn(const std::string& id, const SlotUsage& usage) const {
  const v1::Hello* hello = Find(id);
  if (hello == nullptr) return 0;
  const auto used = usage.find(id);
  return hello->slots() - (used == usage.end() ? 0 : used->second);
}

uint64_t WorkerPool::FreeSlots(const SlotUsage& usage) const {
  uint64_t free = 0;
  for (const auto& [id, member] : workers_) free += FreeOn(id, usage);
  return free;
}

Placement WorkerPool::Place(uint32_t count, const Placement& previous, SlotUsage usage) const {
  Placement placement(count);
  SlotUsage own;
  const auto take = [&](v1::Deploy::Slot& slot, const std::string& id) {
    slot.set_worker_id(id);
    slot.set_data_address(Find(id)->data_address());
    ++usage[id];
    ++own[id];
  };
  // At another parallelism, a slot has other key groups, so its old place is no better.
  if (previous.size() == count) {
    for (uint32_t i = 0; i < count; ++i) {
      if (FreeOn(previous[i].worker_id(), usage) > 0) take(placement[i], previous[i].worker_id());
    }
  }
  // The lowest wins: a worker with few of this job's slots, and then with many that are free.
  const auto rank = [&](const std::string& id) { return std::pair(own[id], -int64_t{FreeOn(id, usage)}); };
  for (v1::Deploy::Slot& slot : placement) {
    if (!slot.worker_id().empty()) continue;
    const std::string* best = nullptr;
    for (const auto& [id, member] : workers_) {
      if (FreeOn(id, usage) > 0 && (best == nullptr || rank(id) < rank(*best))) best = &id;
    }
    WEIR_CHECK(best != nullptr);
    take(slot, *best);
  }
  return placement;
}

v1::ListWorkersResponse WorkerPool::List(const SlotUsage& usage, Millis now) const {
  v1::ListWorkersResponse response;
  for (const auto& [id, member] : workers_) {
    v1::WorkerStatus& status = *response.add_workers();
    *status.mutable_hello() = member.hello;
    *status.mutable_heartbeat() = member.heartbeat;
    status.set_free_slots(FreeOn(id, usage));
    status.set_silent_for_ms(now - member.last_heard);
  }
  return response;
}

}  // namespace weir
