#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "worker/state/disk/disk_format.h"
#include "worker/state/memory/slab.h"

namespace weir {

// Changed entries on their way to RocksDB. One thread fills it, and then any may read it.
class Run {
 public:
  enum class Values : uint8_t {
    kCopied,
    // All but short ones stay in their table, which must keep them as they are while the run is queued.
    kBorrowed,
  };

  class Change {
   public:
    std::string_view key() const { return {bytes_, key_size_}; }
    bool is_deletion() const { return (flags() & kDeletion) != 0; }
    // REQUIRES: it is no deletion.
    StoredValue value() const {
      const char* rest = bytes_ + key_size_ + 1;
      Millis expires_at = kMaxTime;
      if ((flags() & kExpires) != 0) {
        expires_at = Load<Millis>(rest);
        rest += sizeof(Millis);
      }
      const char* const start = (flags() & kPoints) != 0 ? Load<Address>(rest).start : rest;
      return {{start, value_size_}, expires_at};
    }

   private:
    friend Run;
    struct Address {
      const char* start;
    };
    static constexpr uint8_t kDeletion = 1;
    static constexpr uint8_t kExpires = 2;
    static constexpr uint8_t kPoints = 4;

    uint8_t flags() const { return bytes_[key_size_]; }
    // Loads `digits_` from this place in the key.
    void ReadDigits(size_t offset);

    // Sixteen bytes of the key, so that sorting seldom looks at the key itself.
    __uint128_t digits_ = 0;
    // The key, the flags, the expiry if there is one, and the value or its address.
    const char* bytes_ = nullptr;
    uint32_t key_size_ = 0;
    uint32_t value_size_ = 0;
  };

  explicit Run(Values values = Values::kCopied) : values_(values) {}

  // The key is made of all the parts. A value wins over a deletion of the same key.
  void Put(std::initializer_list<std::string_view> key, StoredValue value);
  void Delete(std::initializer_list<std::string_view> key) { Add(key, Change::kDeletion, 0); }
  // Whether Put keeps a view of this value rather than a copy.
  bool Borrows(std::string_view value) const { return values_ == Values::kBorrowed && value.size() > kLongestCopy; }

  bool empty() const { return changes_.empty(); }
  size_t allocated_bytes() const { return bytes_.allocated_bytes() + (changes_.capacity() * sizeof(Change)); }

  // In order of key, one for each. The first call sorts, and is usually the writer's.
  std::span<const Change> Sorted();
  // The part of Sorted() from `key` on.
  std::span<const Change> From(std::string_view key);

 private:
  static constexpr size_t kLongestCopy = 48;

  // Gives the place of the `rest` bytes that follow the flags.
  char* Add(std::initializer_list<std::string_view> key, uint8_t flags, size_t rest);
  void Sort();
  void LoadDigits(std::span<Change> some, size_t offset);
  static void SortByDigits(std::span<Change> changes);
  // Removes the first change and all that have its digits, and gives them.
  static std::span<Change> TakeAlike(std::span<Change>& sorted);
  static bool DropRepeats(std::span<Change> alike);

  const Values values_;
  Slab bytes_;
  PageVector<Change> changes_;
  std::once_flag sorted_;
};

}  // namespace weir
