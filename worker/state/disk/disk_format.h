// The entries of state on disk. This is a stored format. Numbers in keys are big-endian.
//
//   key of a value      key group (2), hash of the key (4), key
//   key of a map item   key group (2), hash of the map's key (4), its size (varint), the map's key, the item's key
//   key of a timer      time (8, sign flipped), key group (2), hash of the key (4), key
//   entry               size of the key (varint), size of the value << 3 | flags (varint), [expiry (8)], key, value
//
// The hash lets a few bytes of a key find its page, and timers sort by time so that those due are one range.
// Those of one time come in the order of the values with their keys, which are thus read in one pass.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/data/buffer.h"
#include "common/data/key_groups.h"

namespace weir {

// A table's id is that of its kind, or one of the next.
enum class TableKind : uint8_t { kValues = 0, kMaps = 64, kTimers = 128 };
inline constexpr uint8_t kTablesOfEachKind = 64;
inline TableKind KindOfTable(uint8_t id) { return static_cast<TableKind>(id - (id % kTablesOfEachKind)); }

// The key group and the hash.
inline constexpr size_t kTagSize = 6;
inline constexpr size_t kTimerKeyStart = sizeof(Millis) + kTagSize;
inline constexpr size_t kLongestVarint = 10;

inline char* PutVarint(uint64_t number, char* to) {
  for (; number >= 0x80; number >>= 7) *to++ = static_cast<char>(number | 0x80);
  *to = static_cast<char>(number);
  return to + 1;
}

// Reads at most five bytes, which hold any size.
inline uint64_t TakeVarint(const char*& from) {
  uint64_t number = 0;
  for (int shift = 0; shift < 35; shift += 7) {
    const auto byte = static_cast<uint8_t>(*from++);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) [[likely]]
      break;
  }
  return number;
}

// The bytes before a key.
class KeyPrefix {
 public:
  static KeyPrefix OfGroup(KeyGroup group) { return KeyPrefix().Add(htobe16(group)); }
  static KeyPrefix OfValue(KeyGroup group, uint32_t hash) { return OfGroup(group).Add(htobe32(hash)); }
  static KeyPrefix OfMap(KeyGroup group, uint32_t hash, uint32_t key_size) {
    KeyPrefix prefix = OfValue(group, hash);
    prefix.size_ = PutVarint(key_size, prefix.bytes_.data() + kTagSize) - prefix.bytes_.data();
    return prefix;
  }
  static KeyPrefix OfTime(Millis time) { return KeyPrefix().Add(ToOrdered(time)); }
  static KeyPrefix OfTimer(Millis time, KeyGroup group, uint32_t hash) {
    return OfTime(time).Add(htobe16(group)).Add(htobe32(hash));
  }

  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  template <typename T>
  KeyPrefix& Add(T value) {
    Store(bytes_.data() + size_, value);
    size_ += sizeof(T);
    return *this;
  }

  std::array<char, kTagSize + kLongestVarint> bytes_ = {};
  size_t size_ = 0;
};

inline KeyGroup GroupOf(TableKind kind, std::string_view disk_key) {
  return be16toh(Load<uint16_t>(disk_key.data() + (kind == TableKind::kTimers ? sizeof(Millis) : 0)));
}

// Of a value or a map item.
inline uint32_t HashOf(std::string_view disk_key) {
  return be32toh(Load<uint32_t>(disk_key.data() + sizeof(KeyGroup)));
}

struct MapItemKey {
  std::string_view map;
  std::string_view item;

  static MapItemKey Parse(std::string_view disk_key) {
    const char* start = disk_key.data() + kTagSize;
    const size_t size = TakeVarint(start);
    const std::string_view rest = disk_key.substr(start - disk_key.data());
    return {rest.substr(0, size), rest.substr(size)};
  }
};

// The eight bytes of a key from `offset` on, padded with zeros. If those of two keys differ, they sort as the keys do.
inline uint64_t HeadOf(std::string_view key, size_t offset = 0) {
  if (key.size() >= offset + sizeof(uint64_t)) [[likely]]
    return be64toh(Load<uint64_t>(key.data() + offset));
  uint64_t head = 0;
  for (size_t i = offset; i < key.size(); ++i)
    head |= uint64_t{static_cast<uint8_t>(key[i])} << (56 - ((i - offset) * 8));
  return head;
}

struct StoredValue {
  std::string_view bytes;
  Millis expires_at = kMaxTime;
};

struct DiskEntry {
  static constexpr uint8_t kDeletion = 1;
  static constexpr uint8_t kHides = 2;
  static constexpr uint8_t kExpires = 4;
  static constexpr int kFlagBits = 3;
  static constexpr size_t kLongestHeader = (2 * kLongestVarint) + sizeof(Millis);

  std::string_view key;
  StoredValue value;
  bool is_deletion = false;
  // An older run may have a live entry with this key. If not, a deletion of it need not be kept.
  bool hides = false;

  bool IsLive(Millis now) const { return !is_deletion && value.expires_at > now; }
  uint8_t flags() const {
    return (is_deletion ? kDeletion : 0) | (hides ? kHides : 0) | (value.expires_at != kMaxTime ? kExpires : 0);
  }

  void AppendTo(Buffer& page) const {
    char* to = page.Extend(kLongestHeader + key.size() + value.bytes.size());
    to = PutVarint((value.bytes.size() << kFlagBits) | flags(), PutVarint(key.size(), to));
    if (value.expires_at != kMaxTime) Store(std::exchange(to, to + sizeof(Millis)), value.expires_at);
    page.Resize(CopyBytes(value.bytes, CopyBytes(key, to)) - page.data());
  }

  // Reads the entry at the front of `page`, and removes it. False if there is none.
  // REQUIRES: eight more bytes follow the page, which is whole, as its checksum tells.
  bool TakeFrom(std::string_view& page) {
    if (page.empty()) return false;
    const char* from = page.data();
    const size_t key_size = TakeVarint(from);
    const uint64_t size_and_flags = TakeVarint(from);
    const size_t expiry_size = (size_and_flags & kExpires) != 0 ? sizeof(Millis) : 0;
    const size_t size = (from - page.data()) + expiry_size + key_size + (size_and_flags >> kFlagBits);
    if (size > page.size()) [[unlikely]]
      return false;
    key = {from + expiry_size, key_size};
    value = {{key.data() + key_size, size_and_flags >> kFlagBits}, expiry_size != 0 ? Load<Millis>(from) : kMaxTime};
    is_deletion = (size_and_flags & kDeletion) != 0;
    hides = (size_and_flags & kHides) != 0;
    page.remove_prefix(size);
    return true;
  }
};

}  // namespace weir
