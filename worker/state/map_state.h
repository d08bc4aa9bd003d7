#pragma once

#include <absl/container/btree_set.h>

#include <string_view>
#include <vector>

#include "worker/state/memory/entry_table.h"
#include "worker/state/state_table.h"

namespace weir {

// One entry of a StateMap. The bytes of its key and its value follow the struct.
struct MapItem : StateRecord {
  TableEntry* owner = nullptr;

  std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_size}; }
  std::string_view value() const { return {key().data() + key_size, value_size}; }
};

// The items of one key, ordered by the bytes of their own keys. MapState changes it. Whatever is not in memory is read
// as it is reached, a chunk at a time. If that fails the map ends early: see StateBackend::status. An item stays in
// place, and iterators to it stay valid, until it is erased or replaced, or StateBackend::Maintain is called.
class StateMap {
  struct ByKey {
    using is_transparent = void;
    // Abseil would search small nodes linearly, at a cache miss for each item.
    using absl_btree_prefer_linear_node_search = std::false_type;
    bool operator()(const MapItem* a, const MapItem* b) const { return a->key() < b->key(); }
    bool operator()(const MapItem* a, std::string_view b) const { return a->key() < b; }
    bool operator()(std::string_view a, const MapItem* b) const { return a < b->key(); }
  };
  using Items = absl::btree_set<MapItem*, ByKey, SlabAllocator<MapItem*>>;

 public:
  // Bidirectional, over pointers to MapItem.
  using Iterator = Items::const_iterator;

  StateMap(Slab* slab, TableEntry* entry) : items_(ByKey(), SlabAllocator<MapItem*>(slab)), entry_(entry) {}

  // Whether all of it is in memory, so that walking it costs no read and no more memory.
  bool is_whole() const { return loaded_; }
  bool empty() const { return items_.empty(); }
  Iterator begin() const { return items_.begin(); }
  Iterator end() const { return items_.end(); }
  Iterator Find(std::string_view key) const { return items_.find(key); }
  Iterator LowerBound(std::string_view key) const { return items_.lower_bound(key); }
  Iterator UpperBound(std::string_view key) const { return items_.upper_bound(key); }

 private:
  friend class MapState;

  Items items_;
  TableEntry* entry_;
  Millis next_expiry_ = kMaxTime;
  // Erased items that wait to be written as deletions.
  uint32_t deletions_ = 0;
  // False while RocksDB may have items that are not here.
  bool loaded_ = true;
};

// An ordered map for each key. Each item is stored, and expires, on its own, so one change to a
// large map writes one entry. A map that is read is read into memory whole.
class MapState final : public StateTable {
 public:
  using StateTable::StateTable;

  // Replaces `found` with the map of each key. Equal keys have the same one. It lasts until
  // StateBackend::Maintain. Except under kAppend, the first items of all maps are read in one pass.
  Status Find(const Keys& keys, Access access, std::vector<StateMap*>& found);
  // Reads the item keys[i] of maps[i], for all in one pass, so that StateMap::Find of them reads nothing.
  Status FetchItems(std::span<StateMap* const> /*maps*/, const ByteRows& /*keys*/) { return OkStatus(); }
  // So much has been read since StateBackend::Maintain that the caller should make way for that before it reads on.
  bool has_read_much() const { return false; }

  // Adds or replaces an item. The views may point into the one that it replaces. A key that is
  // greater than all others, such as a sequence number, costs no search.
  StateMap::Iterator Put(StateMap& map, std::string_view key, std::string_view value);
  // The same, and cheaper on disk. REQUIRES: the map has no such key, as when that holds a new sequence number.
  StateMap::Iterator Add(StateMap& map, std::string_view key, std::string_view value) { return Put(map, key, value); }
  // Erases the item if there is one. Like Put and Add, it never reads.
  void Erase(StateMap& map, std::string_view key) {
    if (const auto item = map.Find(key); item != map.end()) Erase(map, item);
  }
  // Starts the item's TTL again. Those that are renewed between two calls of Find expire together.
  void Renew(StateMap::Iterator item) {
    if (ttl_ == 0) return;
    (*item)->expires_at = NewExpiry();
    dirty_.Update(*item);
  }
  // Gives the item after it.
  StateMap::Iterator Erase(StateMap& map, StateMap::Iterator item);
  // Reads the whole map. EraseMap is for one of any size.
  void Clear(StateMap& map);

  size_t memory_bytes() const override;
  size_t memory_entries() const override { return item_count_; }
  void Tidy() override;
  void WriteChanges(Run& run) override;
  void Evict() override;
  Status Preload(size_t most_bytes) override;

 private:
  StateMap& AddMap(std::string_view key, uint32_t hash, KeyGroup group);
  MapItem* NewItem(StateMap& map, std::string_view key, std::string_view value, Millis expires_at);
  void FreeItem(MapItem* item);
  void Retire(StateMap& map, MapItem* item);
  void AddStoredItem(StateMap& map, std::string_view key, std::string_view value, Millis expires_at);
  Status LoadMisses();
  void DropExpired(StateMap& map);
  void ListAsUnused(TableEntry* entry);

  EntryTable table_;
  size_t item_count_ = 0;
  DirtyList<MapItem> dirty_;
  // Maps that may be empty by the time of the next Tidy.
  std::vector<TableEntry*> unused_;
  std::vector<StateMap*> misses_;
  StateMap absent_{nullptr, nullptr};
};

}  // namespace weir
