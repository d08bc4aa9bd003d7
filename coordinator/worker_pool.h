// The workers of the cluster: whether they are alive, and where a job's slots should go.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// The worker of each of a job's slots.
using Placement = std::vector<v1::Deploy::Slot>;
// Slots that jobs hold, by worker id.
using SlotUsage = std::map<std::string, uint32_t>;

// For messages: the id, and where to find the process.
std::string DescribeWorker(const v1::Hello& hello);

class WorkerPool {
 public:
  explicit WorkerPool(Millis heartbeat_timeout) : timeout_(heartbeat_timeout) {}

  // InvalidArgument if the id is empty or taken, or the worker has no slots.
  Status Add(const v1::Hello& hello, Millis now);
  void Remove(const std::string& id) { workers_.erase(id); }
  // Null if the worker is not in the pool.
  const v1::Hello* Find(const std::string& id) const;

  // Any message is a sign of life. REQUIRES: the worker is in the pool.
  void OnMessage(const std::string& id, const v1::WorkerMessage& message, Millis now);
  // Those that have said nothing for the timeout.
  std::vector<std::string> Silent(Millis now) const;
  Millis NextDeadline() const;

  uint64_t FreeSlots(const SlotUsage& usage) const;
  // Keeps a slot where it was in `previous`, near its state files, and spreads the others.
  // REQUIRES: count <= FreeSlots(usage).
  Placement Place(uint32_t count, const Placement& previous, SlotUsage usage) const;

  v1::ListWorkersResponse List(const SlotUsage& usage, Millis now) const;

 private:
  struct Member {
    v1::Hello hello;
    v1::Heartbeat heartbeat;
    Millis last_heard = 0;
  };

  uint32_t FreeOn(const std::string& id, const SlotUsage& usage) const;

  Millis timeout_;
  std::map<std::string, Member> workers_;
};

}  // namespace weir
