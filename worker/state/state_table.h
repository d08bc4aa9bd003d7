// What the state structures share, and what their backend asks of them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/data/key_groups.h"
#include "common/data/type.h"
#include "worker/state/state_layout.h"

namespace weir {

class DiskStore;
class Run;
class Slab;

struct TableDescriptor {
  // Unique in its operator.
  std::string name;
  // A ROW of what its entries are found and ordered by.
  Type key_type;
  // Both are stored with the state, and a restore into a table with other keys or contents is refused.
  StateLayout layout;
  // If not 0, an entry goes some time after it has been unchanged for this long. It applies to restored entries too.
  Millis ttl = 0;

  // Turns a stored value into one of this layout.
  using Converter = std::function<Status(std::string_view stored, std::string& value)>;
  // If set, it decides on a restore into other types or names: it refuses that, or gives a converter,
  // which is then run on every value. A null converter leaves them as they are.
  std::function<StatusOr<Converter>(const TableDescriptor& stored)> migrate;

  // For values without a TTL: the operator gives each its expiry, and tells the time. See ValueState::ExpireUpTo.
  bool own_clock = false;
};

// What the caller of a lookup is going to do with its results.
enum class Access : uint8_t {
  kRead,    // Read them, and change only those that exist.
  kWrite,   // Read and change them.
  kAppend,  // Put without reading, which spares fetching them from RocksDB.
};

// A table in memory, in front of its share of a RocksDB instance.
class StateTable {
 public:
  StateTable(uint8_t id, Millis ttl, DiskStore& disk, bool on_disk)
      : id_(id), ttl_(ttl), disk_(disk), complete_(!on_disk) {}
  StateTable(const StateTable&) = delete;
  StateTable& operator=(const StateTable&) = delete;
  virtual ~StateTable() = default;

  virtual size_t memory_bytes() const = 0;
  virtual size_t memory_entries() const = 0;
  bool is_all_in_memory() const { return complete_; }
  // Frees what was looked up or erased and holds nothing, and from time to time what has expired.
  virtual void Tidy() = 0;
  // Adds the changes since the last call to `run`.
  virtual void WriteChanges(Run& run) = 0;
  // Forgets everything. REQUIRES: the changes have been handed to the disk, and no queued run borrows from it.
  virtual void Evict() = 0;
  // Reads what is on disk, until it takes `most_bytes`. If all fits, misses need not ask the disk.
  // REQUIRES: nothing is in memory.
  virtual Status Preload(size_t most_bytes) = 0;

 protected:
  // Expiry goes by the time of the latest call of this.
  void ReadClock() {
    if (ttl_ != 0) now_ = WallMillis();
  }
  Millis NewExpiry() const { return ttl_ == 0 ? kMaxTime : now_ + ttl_; }
  // Frees the blocks that were lent to runs, if those have all been written.
  void FreeDeferred(Slab& slab);
  // True twice in each TTL.
  bool SweepIsDue() {
    ReadClock();
    if (ttl_ == 0 || now_ < next_sweep_) return false;
    next_sweep_ = now_ + (ttl_ / 2) + 1;
    return true;
  }

  const uint8_t id_;
  const Millis ttl_;
  DiskStore& disk_;
  // Memory holds every entry, so a miss is final.
  bool complete_;
  Millis now_ = kMinTime;

 private:
  Millis next_sweep_ = kMinTime;
};

}  // namespace weir
