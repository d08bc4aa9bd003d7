// What the state structures share, and what their backend asks of them.
#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/data/key_groups.h"
#include "common/data/type.h"
#include "worker/state/state_layout.h"

namespace weir {

class ChangeSet;
struct DiskEntry;
class DiskStore;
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
  kAppend,  // Put without reading, which spares fetching them from disk.
};

// A table in memory, in front of its runs on disk.
class StateTable {
 public:
  // `clock` is set for a table that has its own.
  StateTable(uint8_t id, Millis ttl, std::optional<Millis> clock, DiskStore& disk);
  StateTable(const StateTable&) = delete;
  StateTable& operator=(const StateTable&) = delete;
  virtual ~StateTable() = default;

  virtual size_t memory_bytes() const = 0;
  virtual size_t memory_entries() const = 0;
  // Its memory, of which what was used again before the last eviction counts for less.
  size_t cold_bytes() const {
    return static_cast<size_t>(static_cast<double>(memory_bytes()) * (1 - (0.8 * warm_share_)));
  }
  bool is_all_in_memory() const { return complete_; }
  // Entries that expire by this time are gone.
  Millis now() const { return now_; }
  // A TTL goes by the time of the latest call of this. Each lookup makes one.
  void ReadClock() {
    if (ttl_ != 0) now_ = std::max(now_, WallMillis());
  }
  // Frees what was looked up or erased and holds nothing, and from time to time what has expired.
  virtual void Tidy() = 0;
  // Adds the changes since the last call.
  virtual void WriteChanges(ChangeSet& changes) = 0;
  // Forgets all but the entries that are used most, up to so many bytes. They move to new memory, and the old is freed
  // at once. REQUIRES: all changes have been written.
  virtual void Evict(size_t kept_bytes) = 0;
  // Reads all that is on disk, so that misses need not ask there. REQUIRES: nothing is in memory.
  virtual Status Preload() = 0;

 protected:
  Millis NewExpiry() const { return ttl_ == 0 ? kMaxTime : now_ + ttl_; }
  // The part of Tidy that values and maps share. It frees the blocks that were lent to changes, if those have all been
  // written, and tells the disk the time.
  void KeepUpWithDisk(Slab& slab);
  // True twice in each TTL.
  bool TtlSweepIsDue();
  // Visits the live entries on disk, in order.
  Status ReadAll(absl::FunctionRef<void(const DiskEntry&)> visit);

  const uint8_t id_;
  const Millis ttl_;
  DiskStore& disk_;
  // Memory holds every entry, so a miss is final.
  bool complete_;
  Millis now_;
  // Of the entries at the last eviction.
  double warm_share_ = 0;

 private:
  Millis next_sweep_ = kMinTime;
  // The time that the disk was last told, and the SteadyMillis() at which it may be told again.
  Millis told_ = kMinTime;
  Millis next_telling_ = kMinTime;
};

}  // namespace weir
