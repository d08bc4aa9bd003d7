#include "worker/state/value_state.h"

#include <algorithm>

#include "worker/state/disk/disk_store.h"
#include "worker/state/disk/lookup.h"

namespace weir {

Status ValueState::Find(const Keys& keys, Access access, std::vector<Handle>& found) {
  return Find(keys, access, {}, found);
}

Status ValueState::Find(const Keys& keys, std::span<const uint8_t> is_new, std::vector<Handle>& found) {
  return Find(keys, Access::kWrite, is_new, found);
}

Status ValueState::Find(const Keys& keys, Access access, std::span<const uint8_t> is_new, std::vector<Handle>& found) {
  ReadClock();
  found.resize(keys.size());
  misses_.clear();
  table_.Probe(keys, [&](size_t i, TableEntry* entry) {
    if (entry != nullptr) {
      entry->Warm();
      if (entry->expires_at <= now_) Expire(entry);
      __builtin_prefetch(BytesOf(entry));
    } else if (complete_ && access == Access::kRead) {
      entry = &absent_;
    } else {
      entry = table_.Insert(keys[i], keys.hash(i), keys.group(i));
      ListAsUnused(entry);
      if (!complete_ && access == Access::kAppend) entry->stored = true;
      if (!complete_ && access != Access::kAppend && (is_new.empty() || is_new[i] == 0)) misses_.push_back(entry);
    }
    found[i] = Handle(entry);
  });
  return misses_.empty() ? OkStatus() : ReadMisses();
}

Status ValueState::ReadMisses() {
  Lookup lookup(misses_.size());
  for (const TableEntry* entry : misses_)
    lookup.Add({KeyPrefix::OfValue(entry->group, entry->hash).view(), entry->key()});
  return lookup.FindEntries(*disk_.Read(id_), [&](uint32_t i, const DiskEntry& stored) {
    if (stored.IsLive(now_)) SetStored(misses_[i], stored.value.bytes, stored.value.expires_at);
  });
}

void ValueState::MoveValue(TableEntry* entry, size_t size) {
  if (std::exchange(entry->lent, false)) {
    table_.slab().FreeLater(entry->payload, entry->value_size);
  } else if (!IsSmall(entry->value_size)) {
    table_.slab().Free(entry->payload, entry->value_size);
  }
  if (!IsSmall(size)) entry->payload = table_.slab().Allocate(size);
}

void ValueState::ResizeValue(TableEntry* entry, size_t size) {
  if (entry->lent || !Slab::SameClass(entry->value_size, size)) MoveValue(entry, size);
  entry->value_size = size;
}

void ValueState::SetValue(TableEntry* entry, std::string_view value, Millis expires_at) {
  ResizeValue(entry, value.size());
  CopyBytes(value, BytesOf(entry));
  entry->present = true;
  entry->expires_at = expires_at;
  earliest_expiry_ = std::min(earliest_expiry_, expires_at);
}

void ValueState::SetStored(TableEntry* entry, std::string_view value, Millis expires_at) {
  SetValue(entry, value, expires_at);
  entry->stored = true;
}

void ValueState::Put(Handle handle, std::string_view value, Millis expires_at) {
  WEIR_CHECK(handle.entry_ != &absent_);
  SetValue(handle.entry_, value, expires_at);
  dirty_.Update(handle.entry_);
}

void ValueState::PrepareChange(TableEntry* entry, size_t size) {
  WEIR_CHECK(entry != &absent_);
  // A block that was lent stays as it is for now.
  const std::string_view kept = entry->lent && entry->value_size == size ? Handle(entry).value() : std::string_view();
  ResizeValue(entry, size);
  CopyBytes(kept, BytesOf(entry));
  entry->present = true;
  dirty_.Update(entry);
}

void ValueState::Erase(Handle handle) {
  TableEntry* entry = handle.entry_;
  if (entry == &absent_) return;
  ResizeValue(entry, 0);
  entry->present = false;
  entry->expires_at = kMaxTime;
  dirty_.Update(entry);
  ListAsUnused(entry);
}

// What is on disk under its key has expired too, and so needs no deletion.
void ValueState::Expire(TableEntry* entry) {
  entry->stored = false;
  Erase(Handle(entry));
}

void ValueState::ListAsUnused(TableEntry* entry) {
  if (!std::exchange(entry->listed, true)) unused_.push_back(entry);
}

size_t ValueState::memory_bytes() const { return table_.allocated_bytes() + dirty_.allocated_bytes(); }

// By an operator's clock, a sweep waits until it is sure to be worth its while.
bool ValueState::SweepIsDue() {
  if (ttl_ != 0) return TtlSweepIsDue();
  return now_ >= earliest_expiry_ && earliest_expiry_ != kMaxTime &&
         (now_ >= swept_.latest_expiry || table_.size() >= 2 * swept_.entries);
}

void ValueState::Sweep() {
  swept_ = {};
  earliest_expiry_ = kMaxTime;
  table_.ForEach([&](TableEntry* entry) {
    if (!entry->present) return;
    if (entry->expires_at <= now_) return Expire(entry);
    earliest_expiry_ = std::min(earliest_expiry_, entry->expires_at);
    swept_ = {swept_.entries + 1, std::max(swept_.latest_expiry, entry->expires_at)};
  });
}

void ValueState::Tidy() {
  KeepUpWithDisk(table_.slab());
  if (SweepIsDue()) Sweep();
  table_.RemoveIf(unused_, [](TableEntry* entry) {
    entry->listed = false;
    return !entry->present && !entry->dirty();
  });
  unused_.clear();
  // After a sweep it may be as long as the table.
  if (unused_.capacity() > kHugePage / sizeof(void*)) unused_.shrink_to_fit();
}

void ValueState::WriteChanges(ChangeSet& changes) {
  changes.Reserve(dirty_.size());
  dirty_.Drain([&](TableEntry* entry, bool was_stored) {
    const KeyPrefix prefix = KeyPrefix::OfValue(entry->group, entry->hash);
    if (!entry->present) {
      changes.Delete({prefix.view(), entry->key()});
      ListAsUnused(entry);
    } else if (entry->expires_at > now_) {
      entry->lent = changes.Borrows(Handle(entry).value());
      changes.Put({prefix.view(), entry->key()}, {Handle(entry).value(), entry->expires_at}, was_stored);
    }
  });
}

void ValueState::Evict(size_t kept_bytes) {
  const auto size_of = [](const TableEntry* entry) {
    return EntryTable::kOverhead + entry->key_size + entry->value_size;
  };
  EntryTable old = std::exchange(table_, {});
  dirty_ = {};
  unused_.clear();
  swept_ = {};
  earliest_expiry_ = kMaxTime;
  complete_ = false;

  HottestRecords hottest;
  std::vector<TableEntry*> warm;
  old.ForEach([&](TableEntry* entry) {
    if (entry->heat == 0 || !entry->present || entry->expires_at <= now_) return;
    hottest.Count(entry->heat, size_of(entry));
    warm.push_back(entry);
  });
  warm_share_ = static_cast<double>(warm.size()) / static_cast<double>(old.size() + 1);
  hottest.Close(kept_bytes);
  std::erase_if(warm, [&](const TableEntry* entry) { return !hottest.Admit(entry->heat, size_of(entry)); });
  table_.Reserve(warm.size());
  for (TableEntry* entry : warm) {
    TableEntry* const kept = table_.Insert(entry->key(), entry->hash, entry->group);
    SetStored(kept, Handle(entry).value(), entry->expires_at);
    kept->heat = entry->heat / 2;
  }
}

Status ValueState::Preload() {
  WEIR_RETURN_IF_ERROR(ReadAll([&](const DiskEntry& stored) {
    const KeyGroup group = GroupOf(TableKind::kValues, stored.key);
    SetStored(table_.Insert(stored.key.substr(kTagSize), HashOf(stored.key), group), stored.value.bytes,
              stored.value.expires_at);
  }));
  complete_ = true;
  return OkStatus();
}

}  // namespace weir
