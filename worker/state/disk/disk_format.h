// How state is laid out in RocksDB. This is a stored format. Numbers in keys are big-endian.
//
//   key of a value      table (1), key group (2), key
//   key of a map item   table (1), key group (2), size of the map's key (4), the map's key, the item's key
//   key of a timer      table (1), time (8, sign flipped), key group (2), key
//   value               0, bytes     or     1, expiry in wall-clock milliseconds (8), bytes
//
// A table's id tells its kind. Timers sort by time first, so that those due are one range.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/data/buffer.h"
#include "common/data/key_groups.h"

namespace weir {

inline constexpr uint8_t kFirstValueTable = 0;
inline constexpr uint8_t kFirstMapTable = 64;
inline constexpr uint8_t kFirstTimerTable = 128;
inline constexpr uint8_t kTablesOfEachKind = 64;

inline constexpr size_t kValueKeyStart = 3;
inline constexpr size_t kMapKeyStart = 7;
inline constexpr size_t kTimerGroupStart = 9;

// The bytes before a key.
class KeyPrefix {
 public:
  explicit KeyPrefix(uint8_t table) : bytes_{static_cast<char>(table)} {}
  KeyPrefix(uint8_t table, KeyGroup group) : KeyPrefix(table) { Add(htobe16(group)); }
  KeyPrefix(uint8_t table, KeyGroup group, uint32_t map_key_size) : KeyPrefix(table, group) {
    Add(htobe32(map_key_size));
  }

  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  template <typename T>
  void Add(T value) {
    Store(bytes_.data() + size_, value);
    size_ += sizeof(T);
  }

  std::array<char, kMapKeyStart> bytes_;
  size_t size_ = 1;
};

inline uint8_t TableOf(std::string_view disk_key) { return disk_key[0]; }

inline KeyGroup GroupOf(std::string_view disk_key) {
  const size_t start = TableOf(disk_key) >= kFirstTimerTable ? kTimerGroupStart : 1;
  return be16toh(Load<uint16_t>(disk_key.data() + start));
}

// The size of the part of a map item's key that all items of its map share.
inline size_t MapPrefixSize(std::string_view disk_key) {
  return kMapKeyStart + be32toh(Load<uint32_t>(disk_key.data() + kValueKeyStart));
}

struct StoredValue {
  std::string_view bytes;
  Millis expires_at = kMaxTime;

  static StoredValue Parse(std::string_view disk_value) {
    if (disk_value[0] == 0) return {disk_value.substr(1)};
    return {disk_value.substr(1 + sizeof(Millis)), Load<Millis>(disk_value.data() + 1)};
  }
  // Replaces `disk_value` with what Parse reads.
  void Format(Buffer& disk_value) const {
    disk_value.Clear();
    *disk_value.Extend(1) = static_cast<char>(expires_at != kMaxTime);
    if (expires_at != kMaxTime) Store(disk_value.Extend(sizeof(Millis)), expires_at);
    disk_value.Append(bytes);
  }
};

}  // namespace weir
