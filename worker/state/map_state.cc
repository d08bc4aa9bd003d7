#include "worker/state/map_state.h"

#include <algorithm>

#include "worker/state/disk/disk_store.h"
#include "worker/state/disk/lookup.h"

namespace weir {
namespace {

// A walk over a whole map visits each item once, and that is no reason to keep any.
constexpr uint8_t kLeastHeatToKeep = 2;

StateMap& MapOf(const TableEntry* entry) { return *static_cast<StateMap*>(entry->payload); }

size_t ItemSize(size_t key_size, size_t value_size) { return sizeof(MapItem) + key_size + value_size; }

// With its place in the tree, and for the first of a map, the map.
size_t FootprintOf(const MapItem& item, bool is_first) {
  const size_t map = EntryTable::kOverhead + item.owner->key_size + (2 * sizeof(StateMap));
  return ItemSize(item.key_size, item.value_size) + (2 * sizeof(void*)) + (is_first ? map : 0);
}

}  // namespace

MapState::MapState(uint8_t id, Millis ttl, std::optional<Millis> clock, DiskStore& disk)
    : StateTable(id, ttl, clock, disk), much_bytes_(std::clamp<int64_t>(disk.budget().limit / 16, 1 << 10, 16 << 20)) {}

KeyPrefix MapState::PrefixOf(const TableEntry& map) { return KeyPrefix::OfMap(map.group, map.hash, map.key_size); }

bool MapState::Succeeds(const Status& status) {
  disk_.Fail(status);
  return status.ok();
}

Status MapState::Find(const Keys& keys, Access access, std::vector<StateMap*>& found) {
  constexpr size_t kMapsInAPass = 1024;
  ReadClock();
  found.resize(keys.size());
  // An entry leads to its map, and that to an item, with which whatever comes next starts. With a loop for each step,
  // the cache misses of different keys overlap.
  table_.Probe(keys, [&](size_t i, TableEntry* entry) {
    if (entry != nullptr) {
      entry->Warm();
      found[i] = &MapOf(entry);
      __builtin_prefetch(found[i]);
      __builtin_prefetch(&found[i]->gaps_);
    } else {
      found[i] = complete_ && access == Access::kRead ? &absent_ : &AddMap(keys[i], keys.hash(i), keys.group(i));
    }
  });
  misses_.clear();
  for (StateMap* map : found) {
    if (map->next_expiry_ <= now_) DropExpired(*map);
    if (access != Access::kAppend && !map->is_whole() && !std::exchange(map->was_tried_, true)) misses_.push_back(map);
  }
  for (const StateMap* map : found) {
    if (map->items_.empty()) continue;
    // The size of a key and its bytes are often in two lines of the cache.
    const MapItem* const last = *map->items_.rbegin();
    __builtin_prefetch(&last->key_size);
    __builtin_prefetch(last + 1);
  }
  for (std::span rest(misses_); !rest.empty();) {
    const std::span<StateMap*> some = rest.first(std::min(rest.size(), kMapsInAPass));
    rest = rest.subspan(some.size());
    if (some.data() == misses_.data() || !has_read_much()) {
      WEIR_RETURN_IF_ERROR(ReadSmallMaps(some));
    } else {
      for (StateMap* map : some) map->was_tried_ = false;
    }
  }
  return OkStatus();
}

Status MapState::ReadSmallMaps(std::span<StateMap* const> maps) {
  Lookup lookup(maps.size());
  for (const StateMap* map : maps) lookup.Add({PrefixOf(*map->entry_).view(), map->entry_->key()});
  std::vector<uint8_t> passed_over;
  const auto fill_in = [&](uint32_t i, const DiskEntry& stored) {
    FillIn(*maps[i], MapItemKey::Parse(stored.key).item, &stored);
  };
  WEIR_RETURN_IF_ERROR(lookup.FindSmallMaps(*disk_.Read(id_), much_bytes_, fill_in, passed_over));
  for (size_t i = 0; i < maps.size(); ++i) {
    if (passed_over[i] == 0) CloseAllGaps(*maps[i]);
  }
  return OkStatus();
}

Status MapState::FetchItems(std::span<StateMap* const> maps, const ByteRows& keys) {
  Lookup lookup(0);
  std::vector<uint32_t> sought;
  for (size_t i = 0; i < maps.size(); ++i) {
    const StateMap& map = *maps[i];
    if (map.is_whole()) continue;
    const Place place = map.items_.lower_bound(keys[i]);
    if (!map.HasGapBefore(place) || (place != map.items_.end() && (*place)->key() == keys[i])) continue;
    lookup.Add({PrefixOf(*map.entry_).view(), map.entry_->key(), keys[i]});
    sought.push_back(i);
  }
  if (sought.empty()) return OkStatus();
  WEIR_RETURN_IF_ERROR(lookup.FindEntries(*disk_.Read(id_), [&](uint32_t i, const DiskEntry& stored) {
    const uint32_t which = std::exchange(sought[i], kNullRow);
    FillIn(*maps[which], keys[which], &stored);
  }));
  for (const uint32_t i : sought) {
    if (i != kNullRow) FillIn(*maps[i], keys[i], nullptr);
  }
  return OkStatus();
}

void MapState::FillIn(StateMap& map, std::string_view key, const DiskEntry* stored) {
  const Place place = map.items_.lower_bound(key);
  if (!map.HasGapBefore(place) || (place != map.items_.end() && (*place)->key() == key)) return;
  const bool is_live = stored != nullptr && stored->IsLive(now_);
  map.Link(place, is_live ? NewStoredItem(map, key, stored->value.bytes, stored->value.expires_at) : NewMark(map, key));
}

void MapState::CloseAllGaps(StateMap& map) {
  for (MapItem* item : map.items_) item->follows_gap = false;
  map.ends_in_gap_ = false;
  map.gaps_ = 0;
  for (Place place = map.items_.begin(); place != map.items_.end();)
    place = (*place)->present ? std::next(place) : UnlinkIfNeedless(map, place);
}

StateMap& MapState::AddMap(std::string_view key, uint32_t hash, KeyGroup group) {
  TableEntry* entry = table_.Insert(key, hash, group);
  auto* map = new (table_.slab().Allocate(sizeof(StateMap))) StateMap(this, &table_.slab(), entry);
  map->ends_in_gap_ = !complete_;
  map->gaps_ = complete_ ? 0 : 1;
  entry->payload = map;
  ListAsUnused(entry);
  return *map;
}

MapItem* MapState::NewItem(StateMap& map, std::string_view key, std::string_view value, Millis expires_at) {
  const size_t size = ItemSize(key.size(), value.size());
  auto* item = new (table_.slab().Allocate(size)) MapItem;
  item->expires_at = expires_at;
  item->key_size = key.size();
  item->value_size = value.size();
  item->present = true;
  item->owner = map.entry_;
  ++item_count_;
  if (!map.is_whole()) read_bytes_ += size;
  CopyBytes(value, CopyBytes(key, reinterpret_cast<char*>(item + 1)));
  map.next_expiry_ = std::min(map.next_expiry_, expires_at);
  return item;
}

MapItem* MapState::NewStoredItem(StateMap& map, std::string_view key, std::string_view value, Millis expires_at) {
  MapItem* item = NewItem(map, key, value, expires_at);
  item->stored = true;
  return item;
}

MapItem* MapState::NewMark(StateMap& map, std::string_view key) {
  MapItem* mark = NewItem(map, key, {}, kMaxTime);
  mark->present = false;
  return mark;
}

void MapState::FreeItem(MapItem* item) {
  --item_count_;
  const size_t size = ItemSize(item->key_size, item->value_size);
  item->lent ? table_.slab().FreeLater(item, size) : table_.slab().Free(item, size);
}

StateMap::Iterator MapState::Insert(StateMap& map, std::string_view key, std::string_view value, bool is_new) {
  WEIR_CHECK(&map != &absent_);
  MapItem* item = NewItem(map, key, value, NewExpiry());
  const Place place = map.items_.insert(map.items_.end(), item);
  if (*place != item) {
    // The keys are equal, so the order of the set holds.
    MapItem* old = std::exchange(const_cast<MapItem*&>(*place), item);
    item->stored = std::exchange(old->stored, false);
    item->follows_gap = old->follows_gap;
    item->heat = old->heat;
    old->present = false;
    dirty_.Update(old);
    FreeItem(old);
  } else {
    ++map.version_;
    if (!map.is_whole() && map.HasGapBefore(std::next(place))) {
      map.SetGapBefore(place, true);
      item->stored = !is_new;
    }
  }
  dirty_.Update(item);
  return map.At(place);
}

// The item has left the tree. It lives on only as a deletion to be written.
void MapState::Retire(StateMap& map, MapItem* item) {
  item->present = false;
  item->linked = false;
  dirty_.Update(item);
  if (item->dirty()) {
    ++map.deletions_;
  } else {
    FreeItem(item);
  }
}

// It is needed where a gap begins or ends, and within one as long as the disk has what it hides.
MapState::Place MapState::UnlinkIfNeedless(StateMap& map, Place mark) {
  MapItem* const item = *mark;
  if (!map.is_whole()) {
    const Place next = std::next(mark);
    if (item->follows_gap != map.HasGapBefore(next) || (item->follows_gap && item->stored)) return next;
    map.SetGapBefore(mark, false);
  }
  ++map.version_;
  const Place next = map.items_.erase(mark);
  Retire(map, item);
  if (map.items_.empty()) ListAsUnused(map.entry_);
  return next;
}

MapState::Place MapState::EraseAt(StateMap& map, Place place) {
  (*place)->present = false;
  dirty_.Update(*place);
  return UnlinkIfNeedless(map, place);
}

StateMap::Iterator MapState::Erase(StateMap& map, StateMap::Iterator item) {
  if (map.is_whole()) return map.At(EraseAt(map, item.place()));
  // Erasing it first could join the gap before it to the one after.
  const StateMap::Iterator next = std::next(item);
  EraseAt(map, item.place());
  return next;
}

void MapState::Erase(StateMap& map, std::string_view key) {
  const Place place = map.items_.lower_bound(key);
  if (place != map.items_.end() && (*place)->key() == key) {
    if ((*place)->present) EraseAt(map, place);
  } else if (map.HasGapBefore(place)) {
    MapItem* const mark = *map.Link(place, NewMark(map, key));
    mark->stored = true;
    dirty_.Update(mark);
  }
}

void MapState::Clear(StateMap& map) {
  for (StateMap::Iterator item = map.end(); !map.is_whole() && (item = map.begin()) != map.end();) {
    while (item != map.end()) item = Erase(map, item);
  }
  if (!map.is_whole() || map.items_.empty()) return;
  for (MapItem* item : map.items_) Retire(map, item);
  map.items_.clear();
  ++map.version_;
  ListAsUnused(map.entry_);
}

// What is on disk under the key of an expired item has expired too, and so needs no deletion.
void MapState::DropExpired(StateMap& map) {
  Millis earliest = kMaxTime;
  for (Place place = map.items_.begin(); place != map.items_.end();) {
    MapItem& item = **place;
    if (item.present && item.expires_at <= now_) {
      item.stored = false;
      place = EraseAt(map, place);
    } else {
      if (item.present) earliest = std::min(earliest, item.expires_at);
      ++place;
    }
  }
  // The slack keeps a large map, in which something always expires, from being walked for each batch.
  map.next_expiry_ = std::max(earliest, now_ + (ttl_ / 16) + 1);
}

void MapState::ListAsUnused(TableEntry* entry) {
  if (!std::exchange(entry->listed, true)) unused_.push_back(entry);
}

size_t MapState::memory_bytes() const { return table_.allocated_bytes() + dirty_.allocated_bytes(); }

void MapState::Tidy() {
  read_bytes_ = 0;
  KeepUpWithDisk(table_.slab());
  if (TtlSweepIsDue()) {
    table_.ForEach([&](const TableEntry* entry) {
      if (MapOf(entry).next_expiry_ <= now_) DropExpired(MapOf(entry));
    });
  }
  table_.RemoveIf(unused_, [&](TableEntry* entry) {
    entry->listed = false;
    StateMap& map = MapOf(entry);
    if (!map.items_.empty() || map.deletions_ != 0) return false;
    map.~StateMap();
    table_.slab().Free(&map, sizeof(StateMap));
    return true;
  });
  unused_.clear();
}

void MapState::WriteChanges(ChangeSet& changes) {
  changes.Reserve(dirty_.size());
  dirty_.Drain([&](MapItem* item, bool was_stored) {
    TableEntry* owner = item->owner;
    const KeyPrefix prefix = PrefixOf(*owner);
    if (item->present) {
      item->lent = changes.Borrows(item->value());
      return changes.Put({prefix.view(), owner->key(), item->key()}, {item->value(), item->expires_at}, was_stored);
    }
    changes.Delete({prefix.view(), owner->key(), item->key()});
    if (item->linked) return;
    FreeItem(item);
    if (--MapOf(owner).deletions_ == 0) ListAsUnused(owner);
  });
}

void MapState::Evict(size_t kept_bytes) {
  EntryTable old = std::exchange(table_, {});
  const size_t old_items = std::exchange(item_count_, 0);
  dirty_ = {};
  unused_.clear();
  complete_ = false;

  HottestRecords hottest;
  std::vector<const StateMap*> warm;
  size_t warm_items = 0;
  old.ForEach([&](const TableEntry* entry) {
    if (entry->heat == 0) return;
    const StateMap& map = MapOf(entry);
    bool is_first = true;
    for (MapItem* item : map.items_) {
      // The head of a queue spares the next walk all the deletions before it.
      if (!map.is_whole() && item == *map.items_.begin() && !item->follows_gap) item->heat = kMostHeat;
      if (item->heat < kLeastHeatToKeep) continue;
      hottest.Count(item->heat, FootprintOf(*item, std::exchange(is_first, false)));
      ++warm_items;
    }
    if (!is_first) warm.push_back(&map);
  });
  warm_share_ = static_cast<double>(warm_items) / static_cast<double>(old_items + 1);
  hottest.Close(kept_bytes);
  table_.Reserve(std::min(warm.size(), kept_bytes / (EntryTable::kOverhead + sizeof(StateMap))));
  for (const StateMap* map : warm) KeepHottest(*map, hottest);
  read_bytes_ = 0;
}

void MapState::KeepHottest(const StateMap& old, HottestRecords& hottest) {
  StateMap* map = nullptr;
  bool is_first = true;
  bool has_gap = false;
  for (const MapItem* item : old.items_) {
    has_gap |= item->follows_gap;
    if (item->heat < kLeastHeatToKeep ||
        !hottest.Admit(item->heat, FootprintOf(*item, std::exchange(is_first, false)))) {
      has_gap |= item->present;
      continue;
    }
    if (map == nullptr) map = &AddMap(old.entry_->key(), old.entry_->hash, old.entry_->group);
    MapItem* const kept =
        item->present ? NewStoredItem(*map, item->key(), item->value(), item->expires_at) : NewMark(*map, item->key());
    kept->heat = item->heat / 2;
    map->SetGapBefore(map->Link(map->items_.end(), kept), std::exchange(has_gap, false));
  }
  if (map == nullptr) return;
  map->SetGapBefore(map->items_.end(), has_gap || old.ends_in_gap_);
  map->entry_->heat = old.entry_->heat / 2;
  for (Place place = map->items_.begin(); place != map->items_.end();)
    place = (*place)->present ? std::next(place) : UnlinkIfNeedless(*map, place);
}

Status MapState::Preload() {
  complete_ = true;
  StateMap* map = nullptr;
  return ReadAll([&](const DiskEntry& stored) {
    const MapItemKey key = MapItemKey::Parse(stored.key);
    if (map == nullptr || map->entry_->key() != key.map)
      map = &AddMap(key.map, HashOf(stored.key), GroupOf(TableKind::kMaps, stored.key));
    map->Link(map->items_.end(), NewStoredItem(*map, key.item, stored.value.bytes, stored.value.expires_at));
  });
}

}  // namespace weir
