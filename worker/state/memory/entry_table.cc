#include "worker/state/memory/entry_table.h"

#include <utility>

namespace weir {

void EntryTable::Reserve(size_t count) {
  const size_t capacity = std::bit_ceil((count * 8 / 5) + 1);
  if (capacity <= slots_.size()) return;
  for (const Slot& slot : std::exchange(slots_, PageVector<Slot>(capacity))) {
    if (slot.entry != nullptr) Place(slot);
  }
}

TableEntry* EntryTable::Insert(std::string_view key, uint32_t hash, KeyGroup group) {
  if (++size_ * 8 > slots_.size() * 5) Reserve(size_);
  auto* entry = new (slab_.Allocate(sizeof(TableEntry) + key.size())) TableEntry;
  entry->key_size = key.size();
  entry->group = group;
  entry->hash = hash;
  CopyBytes(key, reinterpret_cast<char*>(entry + 1));
  Place({entry, hash});
  return entry;
}

void EntryTable::Place(Slot slot) {
  size_t i = slot.hash & mask();
  while (slots_[i].entry != nullptr) i = (i + 1) & mask();
  slots_[i] = slot;
}

void EntryTable::Remove(TableEntry* entry) {
  size_t hole = entry->hash & mask();
  while (slots_[hole].entry != entry) hole = (hole + 1) & mask();
  // Later slots of the run move back, so that no search ends early at the hole.
  for (size_t i = (hole + 1) & mask(); slots_[i].entry != nullptr; i = (i + 1) & mask()) {
    if (((i - slots_[i].hash) & mask()) >= ((i - hole) & mask())) slots_[std::exchange(hole, i)] = slots_[i];
  }
  slots_[hole] = {};
  --size_;
  slab_.Free(entry, sizeof(TableEntry) + entry->key_size);
}

}  // namespace weir
