#include "worker/operators/join/lookup_cache.h"

#include <algorithm>

namespace weir {

std::optional<std::string_view> LookupCache::Get(std::string_view key, Millis now) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end() || HasExpired(*found->second, now)) return std::nullopt;
  found->second->used = now;
  entries_.splice(entries_.end(), entries_, found->second);
  return found->second->pack;
}

void LookupCache::Put(std::string_view key, std::string_view pack, int64_t rows, Millis now) {
  if (const auto old = by_key_.find(key); old != by_key_.end()) Erase(old->second);
  if (rows == 0 && !limits_.keeps_missing_keys) return;
  const auto entry =
      entries_.insert(entries_.end(), {std::string(key), std::string(pack), std::max<int64_t>(rows, 1), now, now});
  by_key_.emplace(entry->key, entry);
  weight_ += entry->weight;
  bytes_ += entry->bytes();
}

void LookupCache::Trim(Millis now, int64_t most_bytes) {
  while (!entries_.empty() &&
         (weight_ > limits_.max_rows || bytes_ > most_bytes || HasExpired(entries_.front(), now))) {
    Erase(entries_.begin());
  }
}

bool LookupCache::HasExpired(const Entry& entry, Millis now) const {
  return now - entry.written >= limits_.expire_after_write || now - entry.used >= limits_.expire_after_access;
}

void LookupCache::Erase(Entries::iterator entry) {
  weight_ -= entry->weight;
  bytes_ -= entry->bytes();
  by_key_.erase(entry->key);
  entries_.erase(entry);
}

}  // namespace weir
