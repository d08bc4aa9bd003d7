// Which subtask owns a key. A key's group is part of the stored formats.
#pragma once

#include <cstdint>

namespace weir {

using KeyGroup = uint16_t;

// `hash` is HashBytes of the key's encoding. Uses its high half, as hash tables use the low one.
inline KeyGroup KeyGroupOf(uint64_t hash, uint32_t group_count) {
  return static_cast<KeyGroup>(((hash >> 32) * group_count) >> 32);
}

inline uint32_t OwnerOf(KeyGroup group, uint32_t group_count, uint32_t parallelism) {
  return group * parallelism / group_count;
}

struct KeyGroupRange {
  uint32_t first = 0;
  uint32_t end = 0;

  static KeyGroupRange Of(uint32_t subtask, uint32_t group_count, uint32_t parallelism) {
    const auto start = [&](uint32_t index) { return ((index * group_count) + parallelism - 1) / parallelism; };
    return {start(subtask), start(subtask + 1)};
  }
  bool Contains(uint32_t group) const { return group >= first && group < end; }
  bool Overlaps(KeyGroupRange other) const { return first < other.end && other.first < end; }
  friend bool operator==(KeyGroupRange a, KeyGroupRange b) = default;
};

}  // namespace weir
