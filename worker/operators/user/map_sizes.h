#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/clock.h"

namespace weir {

// How many items the largest maps of one table have, so that each is counted once and then kept track of. It is no part
// of the state, and holds a bounded number of keys: the more large maps there are, the larger one must be to stay.
class MapSizes {
 public:
  struct Size {
    size_t items = 0;
    // Of the first item to expire, after which the map must be counted again.
    Millis expires_at = kMaxTime;
    // The round in which it was counted, and for which it holds in any case.
    uint64_t round = 0;
  };

  // Null if it is not known. Lasts until the next call of Set.
  const Size* Find(std::string_view key) const {
    if (sizes_.empty()) return nullptr;
    const auto found = sizes_.find(absl::string_view(key.data(), key.size()));
    return found == sizes_.end() ? nullptr : &found->second;
  }

  void Set(std::string_view key, Size size) {
    const absl::string_view name(key.data(), key.size());
    if (size.items < least_items_) {
      sizes_.erase(name);
      return;
    }
    sizes_[name] = size;
    while (sizes_.size() > kMostKeys) {
      least_items_ *= 2;
      absl::erase_if(sizes_, [&](const auto& entry) { return entry.second.items < least_items_; });
    }
  }

 private:
  static constexpr size_t kMostKeys = 50'000;

  absl::flat_hash_map<std::string, Size> sizes_;
  // A map with fewer is counted each time.
  size_t least_items_ = 32;
};

}  // namespace weir
