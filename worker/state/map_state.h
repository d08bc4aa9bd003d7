#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "worker/state/memory/entry_table.h"
#include "worker/state/state_map.h"
#include "worker/state/state_table.h"

namespace weir {

class KeyPrefix;

// An ordered map for each key. Each item is stored, read, evicted and expired on its own, so a map may be far larger
// than memory.
class MapState final : public StateTable {
 public:
  MapState(uint8_t id, Millis ttl, std::optional<Millis> clock, DiskStore& disk);

  // Replaces `found` with the map of each key. Equal keys have the same one. It lasts until
  // StateBackend::Maintain. Except under kAppend, the maps that are small are read whole, in one pass.
  Status Find(const Keys& keys, Access access, std::vector<StateMap*>& found);
  // Reads the item keys[i] of maps[i], for all in one pass, so that StateMap::Find of them reads nothing.
  Status FetchItems(std::span<StateMap* const> maps, const ByteRows& keys);
  // So much has been read since StateBackend::Maintain, or put into maps that are not whole, that the caller should
  // make way for that before it goes on.
  bool has_read_much() const { return read_bytes_ > much_bytes_; }

  // Adds or replaces an item. The views may point into the one that it replaces. A key that is
  // greater than all others, such as a sequence number, costs no search.
  StateMap::Iterator Put(StateMap& map, std::string_view key, std::string_view value) {
    return Insert(map, key, value, /*is_new=*/false);
  }
  // The same, and cheaper on disk. REQUIRES: the map has no such key, as when that holds a new sequence number.
  StateMap::Iterator Add(StateMap& map, std::string_view key, std::string_view value) {
    return Insert(map, key, value, /*is_new=*/true);
  }
  // Erases the item if there is one. Like Put and Add, it never reads.
  void Erase(StateMap& map, std::string_view key);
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
  void WriteChanges(ChangeSet& changes) override;
  void Evict(size_t kept_bytes) override;
  Status Preload() override;

 private:
  friend StateMap;
  using Place = StateMap::Place;

  static KeyPrefix PrefixOf(const TableEntry& map);
  // For reads that have no way to give an error, which then fails the backend.
  bool Succeeds(const Status& status);

  StateMap& AddMap(std::string_view key, uint32_t hash, KeyGroup group);
  MapItem* NewItem(StateMap& map, std::string_view key, std::string_view value, Millis expires_at);
  MapItem* NewStoredItem(StateMap& map, std::string_view key, std::string_view value, Millis expires_at);
  // An item that is not present.
  MapItem* NewMark(StateMap& map, std::string_view key);
  void FreeItem(MapItem* item);
  StateMap::Iterator Insert(StateMap& map, std::string_view key, std::string_view value, bool is_new);
  // These two give the place after it.
  Place EraseAt(StateMap& map, Place place);
  Place UnlinkIfNeedless(StateMap& map, Place mark);
  void Retire(StateMap& map, MapItem* item);

  Status ReadSmallMaps(std::span<StateMap* const> maps);
  // Puts what the disk has under this key into the gap where it belongs, if there is one. Null is nothing.
  void FillIn(StateMap& map, std::string_view key, const DiskEntry* stored);
  void CloseAllGaps(StateMap& map);
  void DropExpired(StateMap& map);
  void KeepHottest(const StateMap& old, HottestRecords& hottest);
  void ListAsUnused(TableEntry* entry);

  EntryTable table_;
  size_t item_count_ = 0;
  DirtyList<MapItem> dirty_;
  size_t read_bytes_ = 0;
  const size_t much_bytes_;
  // Maps that may be empty by the time of the next Tidy.
  std::vector<TableEntry*> unused_;
  std::vector<StateMap*> misses_;
  StateMap absent_{nullptr, nullptr, nullptr};
};

}  // namespace weir
