#include "worker/state/map_state.h"

#include <algorithm>

#include "worker/state/disk/disk_store.h"

namespace weir {
namespace {

StateMap& MapOf(const TableEntry* entry) { return *static_cast<StateMap*>(entry->payload); }

size_t ItemSize(size_t key_size, size_t value_size) { return sizeof(MapItem) + key_size + value_size; }

}  // namespace

Status MapState::Find(const Keys& keys, Access access, std::vector<StateMap*>& found) {
  ReadClock();
  found.resize(keys.size());
  misses_.clear();
  // An entry leads to its map, and that to an item, with which whatever comes next starts. With a loop for each step,
  // the cache misses of different keys overlap.
  table_.Probe(keys, [&](size_t i, TableEntry* entry) {
    if (entry != nullptr) {
      found[i] = &MapOf(entry);
      __builtin_prefetch(&found[i]->loaded_);
    } else {
      found[i] = complete_ && access == Access::kRead ? &absent_ : &AddMap(keys[i], keys.hash(i), keys.group(i));
    }
  });
  for (StateMap* map : found) {
    if (!map->loaded_) {
      map->loaded_ = true;
      misses_.push_back(map);
    } else if (map->loaded_ && map->next_expiry_ <= now_) {
      DropExpired(*map);
    }
  }
  for (const StateMap* map : found) {
    if (!map->empty()) __builtin_prefetch((*std::prev(map->end())) + 1);
  }
  return misses_.empty() ? OkStatus() : LoadMisses();
}

StateMap& MapState::AddMap(std::string_view key, uint32_t hash, KeyGroup group) {
  TableEntry* entry = table_.Insert(key, hash, group);
  auto* map = new (table_.slab().Allocate(sizeof(StateMap))) StateMap(&table_.slab(), entry);
  map->loaded_ = complete_;
  entry->payload = map;
  ListAsUnused(entry);
  return *map;
}

Status MapState::LoadMisses() {
  // In the order of the disk, so that neighbours share its blocks.
  const auto place = [](const StateMap* map) {
    return std::tuple(map->entry_->group, map->entry_->key_size, map->entry_->key());
  };
  std::sort(misses_.begin(), misses_.end(), [&](const StateMap* a, const StateMap* b) { return place(a) < place(b); });
  DiskStore::Scanner scanner = disk_.NewScanner(true);
  std::string prefix;
  StateMap* map = nullptr;
  const std::function add = [&](std::string_view disk_key, StoredValue value) {
    AddStoredItem(*map, disk_key.substr(prefix.size()), value.bytes, value.expires_at);
    return true;
  };
  for (StateMap* miss : misses_) {
    map = miss;
    prefix.assign(KeyPrefix(id_, map->entry_->group, map->entry_->key_size).view()).append(map->entry_->key());
    WEIR_RETURN_IF_ERROR(scanner.Scan(prefix, prefix, add));
    if (map->next_expiry_ <= now_) DropExpired(*map);
  }
  return OkStatus();
}

void MapState::AddStoredItem(StateMap& map, std::string_view key, std::string_view value, Millis expires_at) {
  if (expires_at <= now_) return;
  MapItem* item = NewItem(map, key, value, expires_at);
  item->stored = true;
  // An item that was put before the map was read is the newer one.
  if (*map.items_.insert(map.items_.end(), item) != item) FreeItem(item);
}

MapItem* MapState::NewItem(StateMap& map, std::string_view key, std::string_view value, Millis expires_at) {
  auto* item = new (table_.slab().Allocate(ItemSize(key.size(), value.size()))) MapItem;
  item->expires_at = expires_at;
  item->key_size = key.size();
  item->value_size = value.size();
  item->present = true;
  item->owner = map.entry_;
  ++item_count_;
  CopyBytes(value, CopyBytes(key, reinterpret_cast<char*>(item + 1)));
  map.next_expiry_ = std::min(map.next_expiry_, expires_at);
  return item;
}

void MapState::FreeItem(MapItem* item) {
  --item_count_;
  const size_t size = ItemSize(item->key_size, item->value_size);
  item->lent ? table_.slab().FreeLater(item, size) : table_.slab().Free(item, size);
}

StateMap::Iterator MapState::Put(StateMap& map, std::string_view key, std::string_view value) {
  WEIR_CHECK(&map != &absent_);
  MapItem* item = NewItem(map, key, value, NewExpiry());
  item->stored = !map.loaded_;
  const StateMap::Iterator place = map.items_.insert(map.items_.end(), item);
  if (*place != item) {
    // The keys are equal, so the order of the set holds.
    MapItem* old = std::exchange(const_cast<MapItem*&>(*place), item);
    item->stored = std::exchange(old->stored, false);
    Retire(map, old);
  }
  dirty_.Update(item);
  return place;
}

// The item has left the set. It lives on only as a deletion to be written.
void MapState::Retire(StateMap& map, MapItem* item) {
  item->present = false;
  dirty_.Update(item);
  if (item->dirty()) {
    ++map.deletions_;
  } else {
    FreeItem(item);
  }
}

StateMap::Iterator MapState::Erase(StateMap& map, StateMap::Iterator item) {
  WEIR_CHECK(map.loaded_);
  MapItem* erased = *item;
  const StateMap::Iterator next = map.items_.erase(item);
  Retire(map, erased);
  if (map.empty()) ListAsUnused(map.entry_);
  return next;
}

void MapState::Clear(StateMap& map) {
  WEIR_CHECK(map.loaded_);
  if (map.empty()) return;
  for (MapItem* item : map.items_) Retire(map, item);
  map.items_.clear();
  ListAsUnused(map.entry_);
}

void MapState::DropExpired(StateMap& map) {
  Millis earliest = kMaxTime;
  for (StateMap::Iterator item = map.begin(); item != map.end();) {
    const Millis expires_at = (*item)->expires_at;
    if (expires_at > now_) earliest = std::min(earliest, expires_at);
    item = expires_at > now_ ? std::next(item) : Erase(map, item);
  }
  // The slack keeps a large map, in which something always expires, from being walked for each batch.
  map.next_expiry_ = std::max(earliest, now_ + (ttl_ / 16) + 1);
}

void MapState::ListAsUnused(TableEntry* entry) {
  if (!std::exchange(entry->listed, true)) unused_.push_back(entry);
}

size_t MapState::memory_bytes() const { return table_.allocated_bytes() + dirty_.allocated_bytes(); }

void MapState::Tidy() {
  FreeDeferred(table_.slab());
  if (SweepIsDue()) {
    table_.ForEach([&](const TableEntry* entry) {
      if (MapOf(entry).loaded_ && MapOf(entry).next_expiry_ <= now_) DropExpired(MapOf(entry));
    });
  }
  for (TableEntry* entry : unused_) {
    entry->listed = false;
    StateMap& map = MapOf(entry);
    if (!map.empty() || map.deletions_ != 0) continue;
    map.~StateMap();
    table_.slab().Free(&map, sizeof(StateMap));
    table_.Remove(entry);
  }
  unused_.clear();
}

void MapState::WriteChanges(Run& run) {
  dirty_.Drain([&](MapItem* item) {
    TableEntry* owner = item->owner;
    const KeyPrefix prefix(id_, owner->group, owner->key_size);
    if (item->present) {
      item->lent = run.Borrows(item->value());
      return run.Put({prefix.view(), owner->key(), item->key()}, {item->value(), item->expires_at});
    }
    run.Delete({prefix.view(), owner->key(), item->key()});
    FreeItem(item);
    if (--MapOf(owner).deletions_ == 0) ListAsUnused(owner);
  });
}

void MapState::Evict() {
  table_ = {};
  item_count_ = 0;
  dirty_ = {};
  unused_.clear();
  complete_ = false;
}

Status MapState::Preload(size_t most_bytes) {
  ReadClock();
  const KeyPrefix prefix(id_);
  complete_ = true;
  StateMap* map = nullptr;
  return disk_.NewScanner(false).Scan(prefix.view(), prefix.view(), [&](std::string_view disk_key, StoredValue value) {
    const size_t prefix_size = MapPrefixSize(disk_key);
    const std::string_view key = disk_key.substr(kMapKeyStart, prefix_size - kMapKeyStart);
    if (map == nullptr || map->entry_->key() != key) {
      map = &AddMap(key, static_cast<uint32_t>(HashBytes(key)), GroupOf(disk_key));
    }
    AddStoredItem(*map, disk_key.substr(prefix_size), value.bytes, value.expires_at);
    complete_ = map->loaded_ = memory_bytes() < most_bytes;
    return complete_;
  });
}

}  // namespace weir
