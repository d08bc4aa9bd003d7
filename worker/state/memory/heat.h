// What eviction keeps. A record's heat counts its uses, and each eviction halves it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weir {

inline constexpr uint8_t kMostHeat = 15;

// Chooses the hottest records that fit into so many bytes. First Count all, then Close, and then ask for each.
class HottestRecords {
 public:
  void Count(uint8_t heat, size_t bytes) { room_[heat] += bytes; }
  void Close(size_t most_bytes) {
    for (auto level = room_.rbegin(); level != room_.rend(); ++level) {
      if (*level > most_bytes) *level = most_bytes;
      most_bytes -= *level;
    }
  }
  bool Admit(uint8_t heat, size_t bytes) {
    if (room_[heat] < bytes) return false;
    room_[heat] -= bytes;
    return true;
  }

 private:
  // By heat.
  std::array<size_t, kMostHeat + 1> room_ = {};
};

}  // namespace weir
