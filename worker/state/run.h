#pragma once

#include <cstdint>
#include <initializer_list>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "common/data/buffer.h"
#include "worker/state/disk_format.h"

namespace weir {

// A copy of changed entries on their way to RocksDB. One thread fills it, and then any may read it.
class Run {
 public:
  struct Change {
    // The key's first bytes, which settle most comparisons without a look at the key.
    uint64_t head;
    uint64_t neck;
    const char* bytes;
    uint32_t key_size;
    // 0 for a deletion.
    uint32_t value_size;

    std::string_view key() const { return {bytes, key_size}; }
    std::string_view value() const { return {bytes + key_size, value_size}; }
    bool is_deletion() const { return value_size == 0; }
  };

  // The key is made of all the parts. A value wins over a deletion of the same key.
  void Put(std::initializer_list<std::string_view> key, StoredValue value);
  void Delete(std::initializer_list<std::string_view> key) { Add(key, 0); }

  bool empty() const { return changes_.empty(); }
  size_t allocated_bytes() const { return bytes_.allocated_bytes() + (changes_.capacity() * sizeof(Change)); }

  // In order of key, one for each. The first call sorts, and is usually the writer's.
  std::span<const Change> Sorted();
  // The part of Sorted() from `key` on.
  std::span<const Change> From(std::string_view key);

 private:
  // Gives the place of the value.
  char* Add(std::initializer_list<std::string_view> key, size_t value_size);

  Arena bytes_;
  std::vector<Change> changes_;
  std::once_flag sorted_;
};

}  // namespace weir
