#pragma once

#include <absl/container/flat_hash_map.h>

#include <list>
#include <optional>
#include <string>
#include <string_view>

#include "common/connector/key_lookup.h"

namespace weir {

// The packed rows of the keys that were used last. Times are those of SteadyMillis.
class LookupCache {
 public:
  explicit LookupCache(const CacheLimits& limits) : limits_(limits) {}

  // What it gives lasts until the next Trim, or Put of that key.
  std::optional<std::string_view> Get(std::string_view key, Millis now);
  void Put(std::string_view key, std::string_view pack, int64_t rows, Millis now);
  // Drops the least recently used keys for as long as they have expired, there are too many rows, or they take
  // more than `most_bytes`.
  void Trim(Millis now, int64_t most_bytes = INT64_MAX);

 private:
  struct Entry {
    std::string key;
    std::string pack;
    // A key without rows counts as one.
    int64_t weight = 0;
    Millis written = 0;
    Millis used = 0;

    // With its nodes in the list and the map.
    int64_t bytes() const { return static_cast<int64_t>(key.size() + pack.size() + (2 * sizeof(Entry))); }
  };
  using Entries = std::list<Entry>;

  bool HasExpired(const Entry& entry, Millis now) const;
  void Erase(Entries::iterator entry);

  CacheLimits limits_;
  // The most recently used comes last.
  Entries entries_;
  absl::flat_hash_map<std::string_view, Entries::iterator> by_key_;
  int64_t weight_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace weir
