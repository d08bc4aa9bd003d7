#pragma once

#include <absl/container/btree_map.h>

#include <string>
#include <string_view>
#include <vector>

#include "worker/state/memory/entry_table.h"
#include "worker/state/state_table.h"

namespace weir {

// A set of (time, key), taken out in order of time. The time may be of any clock.
class TimerState final : public StateTable {
 public:
  TimerState(uint8_t id, Millis ttl, std::optional<Millis> clock, DiskStore& disk);

  // Adding a timer that is there, or removing one that is not, does nothing.
  void Add(Millis time, KeyGroup group, std::string_view key);
  void Remove(Millis time, KeyGroup group, std::string_view key);

  // Takes out up to `limit` of the earliest timers at or before `now`, and replaces `keys` and
  // `times` with them. They come back empty only if none is due.
  Status TakeDue(Millis now, size_t limit, Keys& keys, std::vector<Millis>& times);
  // No timer is earlier than this. kMaxTime if there is none.
  Millis earliest() const {
    return queues_.empty() ? disk_earliest_ : std::min(queues_.begin()->first, disk_earliest_);
  }

  size_t memory_bytes() const override;
  size_t memory_entries() const override { return table_.size(); }
  void Tidy() override {}
  void WriteChanges(ChangeSet& changes) override;
  void Evict(size_t kept_bytes) override;
  Status Preload() override { return OkStatus(); }

 private:
  // The entries of one time, in the order in which they were added, linked by their payloads.
  struct Queue {
    TableEntry* first = nullptr;
    TableEntry* last = nullptr;
  };

  TableEntry* EntryOf(Millis time, KeyGroup group, std::string_view key);
  void Schedule(Millis time, TableEntry* entry);
  void FreeIfUnused(TableEntry* entry);
  Status LoadDue(Millis now);
  // All timers on disk before this key have fired or were removed.
  std::string FirstLiveOnDisk() const;

  EntryTable table_;
  DirtyList<TableEntry> dirty_;
  // A removed timer stays here until its time comes.
  absl::btree_map<Millis, Queue> queues_;
  // The disk's timers from this key on, which have this time or a later one, have not been read.
  std::string disk_cursor_;
  Millis disk_earliest_;
  std::string scratch_;
};

}  // namespace weir
