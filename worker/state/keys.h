// The keys of a batch, in the form that state is looked up by.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/data/batch.h"
#include "common/data/encoding.h"
#include "common/data/key_groups.h"

namespace weir {

// A list of byte strings, each with its hash and its key group. Reuse one from batch to batch.
class Keys {
 public:
  explicit Keys(uint32_t group_count) : group_count_(group_count) {}

  size_t size() const { return groups_.size(); }
  std::string_view operator[](size_t i) const { return bytes_[i]; }
  uint32_t hash(size_t i) const {
    if (i >= hashes_.size()) [[unlikely]]
      HashTheRest();
    return hashes_[i];
  }
  KeyGroup group(size_t i) const { return groups_[i]; }
  const ByteRows& bytes() const { return bytes_; }

  // Replaces the list with the key encoding of these columns, in the groups that a HASH edge on the
  // same columns gives them.
  void Encode(const Batch& batch, std::span<const uint32_t> columns);

  void Clear();
  // Adds a key made of all the parts, such as a shuffle key and a window. It moves with `group` when
  // the job is rescaled, so that must be the group of the shuffle key, and the bytes must determine it.
  template <typename... Parts>
  [[gnu::always_inline]] void Add(KeyGroup group, const Parts&... parts) {
    bytes_.Add(std::string_view(parts)...);
    groups_.push_back(group);
  }
  void AddFrom(const Keys& other, size_t i) {
    if (hashes_.size() == size()) hashes_.push_back(other.hash(i));
    bytes_.Add(other[i]);
    groups_.push_back(other.groups_[i]);
  }

 private:
  void HashTheRest() const;

  uint32_t group_count_;
  ByteRows bytes_;
  // Filled in when first asked for, as reading bytes that were just written in parts stalls the processor.
  mutable std::vector<uint32_t> hashes_;
  std::vector<KeyGroup> groups_;
};

// Numbers the distinct keys of a list from 0, in order of first appearance.
class DistinctKeys {
 public:
  explicit DistinctKeys(uint32_t group_count) : keys_(group_count) {}

  void Build(const Keys& all) {
    Clear();
    Extend(all);
  }
  // The same for several lists in turn, whose keys keep their numbers. ids() and first_rows() are of the latest list,
  // and the latter has only the keys that are new in it.
  void Clear();
  void Extend(const Keys& more);

  size_t size() const { return keys_.size(); }
  const Keys& keys() const { return keys_; }
  // For each key of the list, its number.
  std::span<const uint32_t> ids() const { return ids_; }
  // For each number, where in the list it first appears.
  Rows first_rows() const { return first_rows_; }

 private:
  Keys keys_;
  std::vector<uint32_t> ids_;
  std::vector<uint32_t> first_rows_;
  std::vector<uint32_t> slots_;
};

}  // namespace weir
