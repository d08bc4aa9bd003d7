#include "worker/state/value_state.h"

#include <algorithm>

#include "worker/state/disk/disk_store.h"

namespace weir {

Status ValueState::Find(const Keys& keys, Access access, std::vector<Handle>& found) {
  ReadClock();
  found.resize(keys.size());
  misses_.clear();
  table_.Probe(keys, [&](size_t i, TableEntry* entry) {
    if (entry == nullptr && complete_ && access == Access::kRead) {
      entry = &absent_;
    } else if (entry == nullptr) {
      entry = table_.Insert(keys[i], keys.hash(i), keys.group(i));
      ListAsUnused(entry);
      if (!complete_ && access == Access::kAppend) entry->stored = true;
      if (!complete_ && access != Access::kAppend) misses_.push_back(entry);
    } else if (entry->expires_at <= now_) {
      Erase(Handle(entry));
    }
    __builtin_prefetch(BytesOf(entry));
    found[i] = Handle(entry);
  });
  if (misses_.empty()) return OkStatus();

  ByteRows disk_keys;
  for (const TableEntry* entry : misses_) disk_keys.Add(KeyPrefix(id_, entry->group).view(), entry->key());
  return disk_.Get(disk_keys, [&](size_t i, StoredValue value) {
    if (value.expires_at <= now_) return;
    SetValue(misses_[i], value.bytes);
    misses_[i]->expires_at = value.expires_at;
    misses_[i]->stored = true;
  });
}

void ValueState::ResizeValue(TableEntry* entry, size_t size) {
  if (entry->lent || !Slab::SameClass(entry->value_size, size)) {
    if (std::exchange(entry->lent, false)) {
      table_.slab().FreeLater(entry->payload, entry->value_size);
    } else if (!IsSmall(entry->value_size)) {
      table_.slab().Free(entry->payload, entry->value_size);
    }
    if (!IsSmall(size)) entry->payload = table_.slab().Allocate(size);
  }
  entry->value_size = size;
}

void ValueState::SetValue(TableEntry* entry, std::string_view value) {
  ResizeValue(entry, value.size());
  CopyBytes(value, BytesOf(entry));
  entry->present = true;
}

void ValueState::Put(Handle handle, std::string_view value) {
  TableEntry* entry = handle.entry_;
  WEIR_CHECK(entry != &absent_);
  SetValue(entry, value);
  entry->expires_at = NewExpiry();
  dirty_.Update(entry);
}

void ValueState::Put(Handle handle, std::string_view value, Millis expires_at) {
  Put(handle, value);
  handle.entry_->expires_at = expires_at;
}

char* ValueState::Change(Handle handle, size_t size) {
  std::string value(handle.value());
  value.resize(size);
  Put(handle, value);
  return BytesOf(handle.entry_);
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

void ValueState::ListAsUnused(TableEntry* entry) {
  if (!std::exchange(entry->listed, true)) unused_.push_back(entry);
}

size_t ValueState::memory_bytes() const { return table_.allocated_bytes() + dirty_.allocated_bytes(); }

void ValueState::Tidy() {
  FreeDeferred(table_.slab());
  if (SweepIsDue()) {
    table_.ForEach([&](TableEntry* entry) {
      if (entry->expires_at <= now_) Erase(Handle(entry));
    });
  }
  for (TableEntry* entry : unused_) {
    entry->listed = false;
    if (!entry->present && !entry->dirty()) table_.Remove(entry);
  }
  unused_.clear();
}

void ValueState::WriteChanges(Run& run) {
  dirty_.Drain([&](TableEntry* entry) {
    const KeyPrefix prefix(id_, entry->group);
    if (entry->present) {
      entry->lent = run.Borrows(Handle(entry).value());
      run.Put({prefix.view(), entry->key()}, {Handle(entry).value(), entry->expires_at});
    } else {
      run.Delete({prefix.view(), entry->key()});
      ListAsUnused(entry);
    }
  });
}

void ValueState::Evict() {
  table_ = {};
  dirty_ = {};
  unused_.clear();
  complete_ = false;
}

Status ValueState::Preload(size_t most_bytes) {
  ReadClock();
  const KeyPrefix prefix(id_);
  complete_ = true;
  return disk_.NewScanner(false).Scan(prefix.view(), prefix.view(), [&](std::string_view disk_key, StoredValue value) {
    if (value.expires_at <= now_) return true;
    const std::string_view key = disk_key.substr(kValueKeyStart);
    TableEntry* entry = table_.Insert(key, static_cast<uint32_t>(HashBytes(key)), GroupOf(disk_key));
    SetValue(entry, value.bytes);
    entry->expires_at = value.expires_at;
    entry->stored = true;
    complete_ = memory_bytes() < most_bytes;
    return complete_;
  });
}

}  // namespace weir
