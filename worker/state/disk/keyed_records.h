#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "common/base/bytes.h"
#include "worker/state/memory/slab.h"

namespace weir {

// Records of bytes that are gathered in any order, and then sorted by their keys.
class KeyedRecords {
 public:
  class Record {
   public:
    std::string_view key() const { return {bytes_ + sizeof(uint32_t), Load<uint32_t>(bytes_)}; }
    const char* payload() const { return key().data() + key().size(); }
    void Prefetch() const {
      __builtin_prefetch(bytes_);
      __builtin_prefetch(bytes_ + 63);
    }

   private:
    friend KeyedRecords;
    // Eight bytes of the key, so that sorting seldom looks at the key itself.
    uint64_t digits_ = 0;
    const char* bytes_ = nullptr;
  };

  void Reserve(size_t count) { records_.reserve(count); }
  // The key is made of all the parts. Gives the place of the payload, for the caller to write.
  char* Add(std::initializer_list<std::string_view> key, size_t payload_size);
  // Records with equal keys end up next to each other, in any order.
  void Sort();

  std::span<const Record> all() const { return records_; }
  size_t allocated_bytes() const { return bytes_.allocated_bytes() + (records_.capacity() * sizeof(Record)); }

 private:
  void LoadDigits(std::span<Record> some, size_t offset);
  static void SortByDigits(std::span<Record> records);
  // Removes the first record and all that have its digits, and gives them.
  static std::span<Record> TakeAlike(std::span<Record>& sorted);

  Slab bytes_;
  PageVector<Record> records_;
};

}  // namespace weir
