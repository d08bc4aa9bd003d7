#include "worker/state/timer_state.h"

#include <algorithm>

#include "worker/state/disk/disk_store.h"

namespace weir {
namespace {

// An entry's key is the timer's key on disk without the table: time, key group, key.
constexpr size_t kTimerKeyStart = sizeof(Millis) + sizeof(KeyGroup);
constexpr size_t kMostTimersPerLoad = 8192;

}  // namespace

TimerState::TimerState(uint8_t id, Millis ttl, DiskStore& disk, bool on_disk)
    : StateTable(id, ttl, disk, on_disk),
      disk_cursor_(KeyPrefix(id).view()),
      disk_earliest_(on_disk ? kMinTime : kMaxTime) {}

TableEntry* TimerState::EntryOf(Millis time, KeyGroup group, std::string_view key) {
  scratch_.resize(kTimerKeyStart + key.size());
  Store(scratch_.data(), ToOrdered(time));
  Store(scratch_.data() + sizeof(Millis), htobe16(group));
  std::ranges::copy(key, scratch_.data() + kTimerKeyStart);
  const auto hash = static_cast<uint32_t>(HashBytes(scratch_));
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
  const std::string start = disk_cursor_;
  size_t count = 0;
  complete_ = true;
  disk_earliest_ = kMaxTime;
  return disk_.NewScanner(false).Scan(start, KeyPrefix(id_).view(), [&](std::string_view disk_key, StoredValue) {
    const std::string_view key = disk_key.substr(1);
    const Millis time = LoadOrdered(key.data());
    if (time > now || ++count > kMostTimersPerLoad) {
      complete_ = false;
      disk_cursor_ = disk_key;
      disk_earliest_ = time;
      return false;
    }
    const auto hash = static_cast<uint32_t>(HashBytes(key));
    if (table_.Find(key, hash) != nullptr) return true;  // Memory knows better.
    TableEntry* entry = table_.Insert(key, hash, GroupOf(disk_key));
    entry->stored = true;
    Schedule(time, entry);
    return true;
  });
}

size_t TimerState::memory_bytes() const {
  return table_.allocated_bytes() + dirty_.allocated_bytes() + (queues_.size() * 2 * sizeof(Queue));
}

void TimerState::WriteChanges(Run& run) {
  const KeyPrefix prefix(id_);
  dirty_.Drain([&](TableEntry* entry) {
    if (entry->present) return run.Put({prefix.view(), entry->key()}, {});
    run.Delete({prefix.view(), entry->key()});
    FreeIfUnused(entry);
  });
}

void TimerState::Evict() {
  if (!queues_.empty()) {
    disk_earliest_ = earliest();
    disk_cursor_ = KeyPrefix(id_).view();
    PutOrdered(disk_cursor_, disk_earliest_);
    complete_ = false;
  }
  table_ = {};
  dirty_ = {};
  queues_.clear();
}

}  // namespace weir
