#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "worker/state/memory/entry_table.h"
#include "worker/state/state_table.h"

namespace weir {

// Bytes by key.
class ValueState final : public StateTable {
 public:
  // The place of one key. Equal keys have the same one. It lasts until StateBackend::Maintain.
  class Handle {
   public:
    Handle() = default;
    bool exists() const { return entry_->present; }
    // Empty unless it exists. Lasts until the value changes.
    std::string_view value() const { return {BytesOf(entry_), entry_->value_size}; }

   private:
    friend ValueState;
    explicit Handle(TableEntry* entry) : entry_(entry) {}
    TableEntry* entry_ = nullptr;
  };

  using StateTable::StateTable;

  // Replaces `found` with one handle for each key. Misses are read from disk together.
  Status Find(const Keys& keys, Access access, std::vector<Handle>& found);
  // As under kWrite, but it reads nothing for the keys whose flag is set. REQUIRES: the disk has no value for those.
  Status Find(const Keys& keys, std::span<const uint8_t> is_new, std::vector<Handle>& found);
  // REQUIRES: `value` is not a view of this key's value.
  void Put(Handle handle, std::string_view value) { Put(handle, value, NewExpiry()); }
  // Gives the value's `size` bytes, for the caller to write before its next call of the backend. They hold the old
  // value if that had this size.
  char* Change(Handle handle, size_t size) {
    TableEntry* const entry = handle.entry_;
    if (entry->lent || entry->value_size != size || !entry->present || !entry->dirty()) PrepareChange(entry, size);
    if (ttl_ != 0) entry->expires_at = NewExpiry();
    return BytesOf(entry);
  }
  void Erase(Handle handle);

  // These two are for a table with its own clock. Put as above, with the time at which the value goes. A key's
  // expiry must never fall.
  void Put(Handle handle, std::string_view value, Millis expires_at);
  // Values that expire at or before `time` are gone for every later Find, and their space is freed in time. A restore
  // goes on from the lowest time of the subtasks that it takes over, so values that expired after that, in any of
  // their versions, may be seen again.
  void ExpireUpTo(Millis time) { now_ = std::clamp(time, now_, kMaxTime - 1); }

  size_t memory_bytes() const override;
  size_t memory_entries() const override { return table_.size(); }
  void Tidy() override;
  void WriteChanges(ChangeSet& changes) override;
  void Evict(size_t kept_bytes) override;
  Status Preload() override;

 private:
  static bool IsSmall(size_t size) { return size <= sizeof(TableEntry::small_value); }
  static char* BytesOf(TableEntry* entry) {
    return IsSmall(entry->value_size) ? entry->small_value : static_cast<char*>(entry->payload);
  }
  Status Find(const Keys& keys, Access access, std::span<const uint8_t> is_new, std::vector<Handle>& found);
  Status ReadMisses();
  void ResizeValue(TableEntry* entry, size_t size);
  void MoveValue(TableEntry* entry, size_t size);
  void PrepareChange(TableEntry* entry, size_t size);
  void SetValue(TableEntry* entry, std::string_view value, Millis expires_at);
  void SetStored(TableEntry* entry, std::string_view value, Millis expires_at);
  void Expire(TableEntry* entry);
  bool SweepIsDue();
  void Sweep();
  void ListAsUnused(TableEntry* entry);

  EntryTable table_;
  DirtyList<TableEntry> dirty_;
  // Entries that may hold nothing by the time of the next Tidy.
  std::vector<TableEntry*> unused_;
  std::vector<TableEntry*> misses_;
  TableEntry absent_;
  // No entry in memory expires before this.
  Millis earliest_expiry_ = kMaxTime;
  // What the last sweep left.
  struct {
    size_t entries = 0;
    Millis latest_expiry = kMinTime;
  } swept_;
};

}  // namespace weir
