// Keeps a worker's resident memory within `worker.memory`.
#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <thread>

#include "worker/memory/memory_account.h"
#include "worker/memory/memory_budget.h"
#include "worker/state/state_config.h"

namespace weir {

// Owns the account and the budget of state, and balances the two on a thread of its own. State gives way to what jobs
// hold, and to all else that the process is measured to take, such as what C libraries allocate and the gaps in the
// heap. It also tunes the process's allocator. Thread-safe.
class MemoryGovernor {
 public:
  explicit MemoryGovernor(const MemoryBudget& budget);

  MemoryAccount& account() { return account_; }
  StateBudget& state() { return state_; }
  // What the tables of state hold.
  int64_t table_bytes() const { return state_.used - pressure_; }

  // The allocator would otherwise keep what a job has freed, in each of its threads' arenas.
  static void ReturnFreedMemory();

 private:
  void Govern(const std::stop_token& stop);
  // What tables may hold, going by the resident memory.
  int64_t MeasureRoomForTables();

  const MemoryBudget budget_;
  StateBudget state_;
  // What has been added to `state_.used`, so that tables give way.
  std::atomic<int64_t> pressure_ = 0;
  MemoryAccount account_;
  // What the process is measured to take beyond the account.
  int64_t unaccounted_ = 0;
  // The process has reached the budget, so the allocator keeps little of what is freed.
  bool is_over_ = false;
  Millis next_trim_ = 0;
  std::jthread thread_;
};

}  // namespace weir
