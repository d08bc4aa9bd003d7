#include "worker/memory_governor.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "common/base/cancel.h"

namespace weir {
namespace {

constexpr Millis kInterval = 25;
constexpr Millis kIntervalWithoutJobs = 250;

int64_t ResidentBytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

// Batches come and go all the time, and each page that went back to the system in between would cost a fault. But each
// thread has an arena, so what one keeps must be small beside the budget.
void KeepFreedMemory(int64_t total, bool is_over) {
  constexpr int64_t kMostWhileOver = 512 << 10;
  // NOLINTBEGIN(concurrency-mt-unsafe): it is unsafe only before the first allocation.
  mallopt(M_MMAP_THRESHOLD, static_cast<int>(std::min<int64_t>(total / 64, is_over ? kMostWhileOver : 4 << 20)));
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(std::min<int64_t>(total / 32, is_over ? kMostWhileOver : 16 << 20)));
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace

MemoryGovernor::MemoryGovernor(const MemoryBudget& budget)
    : budget_(budget),
      state_(budget.state, budget.indexes),
      account_({.total = budget.total,
                .for_jobs = budget.total - budget.reserve,
                .with_state = budget.peak - budget.reserve},
               [this] { return table_bytes() + state_.indexes; }),
      thread_([this](const std::stop_token& stop) { Govern(stop); }) {
  KeepFreedMemory(budget.total, /*is_over=*/false);
}

void MemoryGovernor::ReturnFreedMemory() { malloc_trim(0); }

void MemoryGovernor::Govern(const std::stop_token& stop) {
  while (PauseFor(account_.Review(/*wakes_all=*/state_.room() < 0) ? kInterval : kIntervalWithoutJobs, stop)) {
    // With no room at all, every batch would be spilled.
    const int64_t least = std::min(state_.limit, budget_.total / 16);
    const int64_t room = std::min(account_.left_for_state() - state_.indexes, MeasureRoomForTables());
    const int64_t pressure = state_.limit - std::clamp(room, least, state_.limit);
    state_.used += pressure - pressure_;
    pressure_ = pressure;
  }
}

int64_t MemoryGovernor::MeasureRoomForTables() {
  int64_t resident = ResidentBytes();
  const bool is_over = resident > budget_.total - (budget_.total / (is_over_ ? 16 : 64));
  if (is_over != std::exchange(is_over_, is_over)) KeepFreedMemory(budget_.total, is_over);
  if (const Millis now = SteadyMillis(); resident > budget_.total / 8 * 7 && now >= next_trim_) {
    ReturnFreedMemory();
    // A large heap takes long to go through, and its arenas are locked meanwhile.
    next_trim_ = now + std::max(8 * kInterval, 20 * (SteadyMillis() - now));
    resident = ResidentBytes();
  }
  const int64_t counted = account_.used_bytes();
  // It rises slowly, or what one spill takes for a moment would set off the next.
  unaccounted_ = std::min(resident - counted, std::max(unaccounted_, budget_.reserve) + (budget_.total / 128));
  const int64_t others = counted - table_bytes() + unaccounted_ + account_.wanted_bytes();
  // A spill copies a table's changes before it frees anything.
  return std::min(budget_.total - others, (budget_.peak - others) / 7 * 4);
}

}  // namespace weir
