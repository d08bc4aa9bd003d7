// What a worker gives each backend of state.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/data/key_groups.h"

namespace weir {

class Executor;
struct StateTransfers;

// The memory that all backends of a worker share, in bytes. Thread-safe.
struct StateBudget {
  explicit StateBudget(int64_t bytes, int64_t index_bytes = 0) : limit(bytes), index_limit(index_bytes) {}

  // For the tables: `state.memory`.
  const int64_t limit;
  // For the indexes and filters of files, which may also take up to half of `limit` from the tables.
  const int64_t index_limit;
  std::atomic<int64_t> used = 0;
  // The sum of StateTable::cold_bytes, by which backends tell whose turn it is to spill.
  std::atomic<int64_t> cold = 0;
  std::atomic<int64_t> indexes = 0;
  // Of all the files that those describe.
  std::atomic<int64_t> disk_entries = 0;
  std::atomic<int64_t> disk_bytes = 0;
  // Backends that have tables.
  std::atomic<int64_t> users = 0;

  int64_t most_for_indexes() const { return index_limit + (limit / 2); }
  // What the tables may still take. Negative if some must spill.
  int64_t room() const { return limit - used - std::max<int64_t>(indexes - index_limit, 0); }
};

// When a restore copies the files of its checkpoint to the worker's disk, and checks them.
enum class Fetching : uint8_t {
  // The newest few at once, and the others while rows flow.
  kInBackground,
  // All at once, so that any damage fails the restore itself.
  kUpFront,
  // Likewise, but those in a directory are read where they lie. For a reader that takes no checkpoint.
  kInPlace,
};

struct StateConfig {
  StateBudget* budget = nullptr;
  // The task's background thread. Spills and snapshots pass through it in order.
  Executor* writer = nullptr;
  // For this backend's files. It is made when it is first needed.
  std::string instance_dir;
  // The operator's hard links to files of recent checkpoints, which spare a restore the download.
  std::string cache_dir;
  uint32_t subtask = 0;
  // Where checkpoints keep their state files.
  std::string upload_dir;
  KeyGroupRange key_groups;
  // Ends the writes in the background, once no checkpoint will need them.
  std::stop_token abandoned;
  // Shared by the backends of a deployment, which it outlives. Without it, the backend has its own.
  StateTransfers* transfers = nullptr;
  Fetching fetching = Fetching::kInBackground;
  // `drill.fetch-delay`.
  Millis fetch_delay = 0;
  // Fails the task from any thread, for damage that is found in the background.
  std::function<void(Status)> fail = [](const Status& /*cause*/) {};
};

}  // namespace weir
