#include "worker/state/timer_state.h"

#include <algorithm>

#include "worker/state/disk/disk_cursor.h"
#include "worker/state/disk/disk_store.h"

namespace weir {
namespace {

constexpr size_t kMostTimersPerLoad = 8192;

// For the table in memory, from the time and the hash that are in a timer's key.
uint32_t HashOfTimer(Millis time, uint32_t key_hash) {
  constexpr uint64_t kSpread = 0x9E3779B97F4A7C15;
  return key_hash ^ static_cast<uint32_t>((static_cast<uint64_t>(time) * kSpread) >> 32);
}

}  // namespace

TimerState::TimerState(uint8_t id, Millis ttl, std::optional<Millis> clock, DiskStore& disk)
    : StateTable(id, ttl, clock, disk), disk_earliest_(complete_ ? kMaxTime : kMinTime) {}

// An entry's key is the timer's key on disk.
TableEntry* TimerState::EntryOf(Millis time, KeyGroup group, std::string_view key) {
  const auto key_hash = static_cast<uint32_t>(HashBytes(key));
  scratch_.resize(kTimerKeyStart + key.size());
  CopyBytes(key, CopyBytes(KeyPrefix::OfTimer(time, group, key_hash).view(), scratch_.data()));
  const uint32_t hash = HashOfTimer(time, key_hash);
  if (TableEntry* entry = table_.Find(scratch_, hash)) return entry;
  TableEntry* entry = table_.Insert(scratch_, hash, group);
  entry->stored = !complete_ && time >= disk_earliest_;
  return entry;
}

void TimerState::Schedule(Millis time, TableEntry* entry) {
  entry->present = true;
  if (std::exchange(entry->listed, true)) return;
  Queue& queue = queues_[time];
  entry->payload = nullptr;
  if (queue.first == nullptr) {
    queue.first = entry;
  } else {
    queue.last->payload = entry;
  }
  queue.last = entry;
}

void TimerState::FreeIfUnused(TableEntry* entry) {
  if (!entry->present && !entry->listed && !entry->dirty()) table_.Remove(entry);
}

void TimerState::Add(Millis time, KeyGroup group, std::string_view key) {
  TableEntry* entry = EntryOf(time, group, key);
  if (entry->present) return;
  Schedule(time, entry);
  dirty_.Update(entry);
}

void TimerState::Remove(Millis time, KeyGroup group, std::string_view key) {
  TableEntry* entry = EntryOf(time, group, key);
  entry->present = false;
  dirty_.Update(entry);
  FreeIfUnused(entry);
}

Status TimerState::TakeDue(Millis now, size_t limit, Keys& keys, std::vector<Millis>& times) {
  keys.Clear();
  times.clear();
  while (times.size() < limit) {
    if (!complete_ && disk_earliest_ <= now && (queues_.empty() || disk_earliest_ < queues_.begin()->first)) {
      WEIR_RETURN_IF_ERROR(LoadDue(now));
      continue;
    }
    if (queues_.empty() || queues_.begin()->first > now) break;
    const Millis time = queues_.begin()->first;
    TableEntry*& first = queues_.begin()->second.first;
    TableEntry* const entry = std::exchange(first, static_cast<TableEntry*>(first->payload));
    __builtin_prefetch(first);
    if (first == nullptr) queues_.erase(queues_.begin());
    entry->listed = false;
    if (std::exchange(entry->present, false)) {
      keys.Add(entry->group, entry->key().substr(kTimerKeyStart));
      times.push_back(time);
      dirty_.Update(entry);
    }
    FreeIfUnused(entry);
  }
  return OkStatus();
}

Status TimerState::LoadDue(Millis now) {
  const std::shared_ptr<const SortedRuns> runs = disk_.Read(id_);
  DiskCursor cursor(TableKind::kTimers, {disk_cursor_}, *runs);
  size_t count = 0;
  while (const DiskEntry* stored = cursor.NextLive(kMinTime)) {
    const Millis time = LoadOrdered(stored->key.data());
    if (time > now || ++count > kMostTimersPerLoad) {
      disk_cursor_ = stored->key;
      disk_earliest_ = time;
      return OkStatus();
    }
    const uint32_t hash = HashOfTimer(time, HashOf(stored->key.substr(sizeof(Millis))));
    if (table_.Find(stored->key, hash) != nullptr) continue;  // Memory knows better.
    TableEntry* entry = table_.Insert(stored->key, hash, GroupOf(TableKind::kTimers, stored->key));
    entry->stored = true;
    Schedule(time, entry);
  }
  complete_ = true;
  disk_earliest_ = kMaxTime;
  return cursor.status();
}

size_t TimerState::memory_bytes() const {
  return table_.allocated_bytes() + dirty_.allocated_bytes() + (queues_.size() * 2 * sizeof(Queue));
}

std::string TimerState::FirstLiveOnDisk() const {
  const Millis next = queues_.empty() ? kMaxTime : SaturatingAdd(queues_.begin()->first, 1);
  const KeyPrefix later = KeyPrefix::OfTime(next);
  std::string_view first = complete_ ? later.view() : std::min<std::string_view>(later.view(), disk_cursor_);
  const TableEntry* entry = queues_.empty() ? nullptr : queues_.begin()->second.first;
  for (; entry != nullptr; entry = static_cast<const TableEntry*>(entry->payload)) {
    if (entry->present && entry->stored) first = std::min(first, entry->key());
  }
  return std::string(first);
}

// Timers fire in nearly the order of their keys, so one mark deletes most of those that have.
void TimerState::WriteChanges(ChangeSet& changes) {
  if (dirty_.size() == 0) return;
  const std::string first_live = FirstLiveOnDisk();
  dirty_.Drain([&](TableEntry* entry, bool was_stored) {
    if (entry->present) return changes.Put({entry->key()}, {}, was_stored);
    if (entry->key() >= first_live) {
      changes.Delete({entry->key()});
    } else if (changes.deleted_before().empty()) {
      changes.DeleteBefore(first_live);
    }
    FreeIfUnused(entry);
  });
}

// A timer is used just once, so none is worth keeping.
void TimerState::Evict(size_t /*kept_bytes*/) {
  if (!queues_.empty()) {
    disk_earliest_ = earliest();
    disk_cursor_ = KeyPrefix::OfTime(disk_earliest_).view();
    complete_ = false;
  }
  table_ = {};
  dirty_ = {};
  queues_.clear();
}

}  // namespace weir
