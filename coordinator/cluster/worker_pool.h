// The workers of the cluster: whether they are alive, which slots are taken, and where a job's should go.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// The worker of each of a job's slots.
using Placement = std::vector<v1::Deploy::Slot>;

// For messages: the id, and where to find the process.
std::string DescribeWorker(const v1::Hello& hello);

// Nothing that happens for each message takes time in proportion to the number of workers.
class WorkerPool {
 public:
  explicit WorkerPool(Millis heartbeat_timeout) : timeout_(heartbeat_timeout) {}

  // InvalidArgument if the id is empty or taken, or the worker has no slots.
  Status Add(const v1::Hello& hello, Millis now);
  // Null if the worker is not in the pool.
  const v1::Hello* Find(const std::string& id) const;

  // These three require that the worker is in the pool.
  void Remove(const std::string& id);
  // Its slots no longer count. False if it was draining already.
  bool Drain(const std::string& id);
  // Any message is a sign of life.
  void OnMessage(const std::string& id, const v1::WorkerMessage& message, Millis now);

  // Those that have said nothing for the timeout.
  std::vector<std::string> Silent(Millis now) const;
  Millis NextDeadline() const;
  // The draining workers whose slots have all become free since the last call.
  std::vector<std::string> TakeDrained() { return std::exchange(drained_, {}); }

  // Of the workers that are not draining.
  uint64_t total_slots() const { return total_slots_; }
  uint64_t free_slots() const { return free_slots_; }
  // Keeps a slot where it was in `previous`, near its state files, and spreads the others.
  // REQUIRES: count <= free_slots().
  Placement Take(const std::string& job_id, uint32_t count, const Placement& previous);
  void GiveBack(const std::string& job_id, const Placement& placement);

  v1::ListWorkersResponse List(Millis now) const;

 private:
  struct Member {
    v1::Hello hello;
    v1::Heartbeat heartbeat;
    Millis last_heard = 0;
    uint32_t taken = 0;
    std::map<std::string, uint32_t> taken_by_job;
    bool draining = false;

    uint32_t free() const { return draining ? 0 : hello.slots() - taken; }
  };

  void StopCounting(Member& member);

  Millis timeout_;
  std::map<std::string, Member> workers_;
  std::set<std::pair<Millis, std::string>> by_last_heard_;
  std::vector<std::string> drained_;
  uint64_t total_slots_ = 0;
  uint64_t free_slots_ = 0;
};

}  // namespace weir
