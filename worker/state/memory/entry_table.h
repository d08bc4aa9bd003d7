// The hash table under every state structure.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/clock.h"
#include "worker/state/keys.h"
#include "worker/state/memory/heat.h"
#include "worker/state/memory/slab.h"

namespace weir {

// What memory knows of one entry of a table.
struct StateRecord {
  static constexpr uint32_t kClean = UINT32_MAX;

  Millis expires_at = kMaxTime;
  // Its place in the DirtyList, if it has changed since it was last written.
  uint32_t dirty_index = kClean;
  uint32_t key_size = 0;
  uint32_t value_size = 0;
  bool present = false;
  // The disk may hold a version of it, so that erasing it must write a deletion.
  bool stored = false;
  // A ChangeSet may hold a view of its value, whose block must then stay as it is: see Slab::FreeLater.
  bool lent = false;
  uint8_t heat = 0;

  void Warm() {
    if (heat < kMostHeat) ++heat;
  }
  bool dirty() const { return dirty_index != kClean; }
};

// A record's key follows it, and so may lie in the next line of the cache.
inline void PrefetchWithKey(const StateRecord* record) {
  __builtin_prefetch(record);
  __builtin_prefetch(reinterpret_cast<const char*>(record) + 64);
}

// The records that the next spill or checkpoint must write.
template <typename Record>
class DirtyList {
 public:
  // Call it after each change. A record that is gone and was never stored needs no write at all.
  void Update(Record* record) {
    const bool needs_write = record->present || record->stored;
    if (needs_write && !record->dirty()) {
      record->dirty_index = records_.size();
      records_.push_back(record);
    } else if (!needs_write && record->dirty()) {
      records_[record->dirty_index] = records_.back();
      records_.back()->dirty_index = record->dirty_index;
      records_.pop_back();
      record->dirty_index = StateRecord::kClean;
    }
  }

  // Calls write(record, whether it was stored) for each, after marking it as written.
  template <typename Write>
  void Drain(Write write) {
    constexpr size_t kAhead = 16;
    for (size_t i = 0; i < records_.size(); ++i) {
      if (i + (2 * kAhead) < records_.size()) PrefetchWithKey(records_[i + (2 * kAhead)]);
      if constexpr (requires { records_[i]->owner; }) {
        if (i + kAhead < records_.size()) PrefetchWithKey(records_[i + kAhead]->owner);
      }
      Record* record = records_[i];
      record->dirty_index = StateRecord::kClean;
      write(record, std::exchange(record->stored, record->present));
    }
    records_.clear();
  }

  size_t size() const { return records_.size(); }
  size_t allocated_bytes() const { return records_.capacity() * sizeof(void*); }

 private:
  PageVector<Record*> records_;
};

// A key, whose bytes follow the struct, and what it maps to.
struct TableEntry : StateRecord {
  // On a list of its structure, and so not to be freed.
  bool listed = false;
  KeyGroup group = 0;
  uint32_t hash = 0;
  union {
    void* payload = nullptr;
    // A value that fits here needs no block of its own.
    char small_value[sizeof(void*)];
  };

  std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_size}; }
};

// Open addressing with linear probing. Entries stay in place until they are removed.
class EntryTable {
 public:
  // About what an entry takes beside its key and its value.
  static constexpr size_t kOverhead = sizeof(TableEntry) + 32;

  EntryTable() : slots_(kFirstCapacity) {}

  // Null if there is none.
  TableEntry* Find(std::string_view key, uint32_t hash) const {
    for (size_t i = hash & mask();; i = (i + 1) & mask()) {
      const Slot& slot = slots_[i];
      if (slot.entry == nullptr || (slot.hash == hash && SameBytes(slot.entry->key(), key))) return slot.entry;
    }
  }
  // REQUIRES: the key is not in the table.
  TableEntry* Insert(std::string_view key, uint32_t hash, KeyGroup group);
  void Remove(TableEntry* entry);
  // Removes those of `entries` for which `goes` gives true. It must not insert or remove.
  template <typename Predicate>
  void RemoveIf(std::span<TableEntry* const> entries, Predicate goes) {
    constexpr size_t kAhead = 8;
    for (size_t i = 0; i < entries.size(); ++i) {
      if (i + (2 * kAhead) < entries.size()) __builtin_prefetch(entries[i + (2 * kAhead)]);
      if (!goes(entries[i])) continue;
      if (i + kAhead < entries.size()) PrefetchSlot(entries[i + kAhead]->hash);
      Remove(entries[i]);
    }
  }
  // Makes room for so many entries in all.
  void Reserve(size_t count);

  // Calls visit(i, Find(keys[i])) in order, while fetching the memory of later keys. It may insert.
  template <typename Visit>
  void Probe(const Keys& keys, Visit visit) {
    // Each stride of keys takes three turns: its slots are fetched, then the entries that those point to, and then it
    // is visited. In one turn, three neighbouring strides are each at another of these steps.
    constexpr size_t kStride = 32;
    const size_t strides = (keys.size() + kStride - 1) / kStride;
    const auto for_stride = [&](size_t stride, auto step) {
      const size_t end = std::min((stride + 1) * kStride, keys.size());
      for (size_t i = stride * kStride; i < end; ++i) step(i);
    };
    for (size_t turn = 0; turn < strides + 2; ++turn) {
      for_stride(turn, [&](size_t i) { PrefetchSlot(keys.hash(i)); });
      if (turn >= 1) for_stride(turn - 1, [&](size_t i) { PrefetchEntry(keys.hash(i)); });
      if (turn >= 2) for_stride(turn - 2, [&](size_t i) { visit(i, Find(keys[i], keys.hash(i))); });
    }
  }

  // `visit` must not insert or remove.
  template <typename Visit>
  void ForEach(Visit visit) {
    constexpr size_t kAhead = 32;
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (const TableEntry* ahead = slots_[(i + kAhead) & mask()].entry) __builtin_prefetch(&ahead->heat);
      if (slots_[i].entry != nullptr) visit(slots_[i].entry);
    }
  }

  Slab& slab() { return slab_; }
  size_t size() const { return size_; }
  size_t allocated_bytes() const { return slab_.allocated_bytes() + ((slots_.size() - kFirstCapacity) * sizeof(Slot)); }

 private:
  static constexpr size_t kFirstCapacity = 16;

  struct [[gnu::packed]] Slot {
    TableEntry* entry = nullptr;
    uint32_t hash = 0;
  };

  size_t mask() const { return slots_.size() - 1; }
  void Place(Slot slot);

  void PrefetchSlot(uint32_t hash) const { __builtin_prefetch(&slots_[hash & mask()]); }
  void PrefetchEntry(uint32_t hash) const {
    for (size_t i = hash & mask(); slots_[i].entry != nullptr; i = (i + 1) & mask()) {
      if (slots_[i].hash == hash) return PrefetchWithKey(slots_[i].entry);
    }
  }

  Slab slab_;
  PageVector<Slot> slots_;
  size_t size_ = 0;
};

}  // namespace weir
