#include "worker/state/keys.h"

#include <bit>

namespace weir {

void Keys::Encode(const Batch& batch, std::span<const uint32_t> columns) {
  std::vector<ColumnPtr> key_columns;
  key_columns.reserve(columns.size());
  for (const uint32_t column : columns) key_columns.push_back(batch.columns[column]);
  EncodeKeys(key_columns, batch.size, bytes_);
  hashes_.resize(batch.size);
  groups_.resize(batch.size);
  for (size_t row = 0; row < batch.size; ++row) {
    const uint64_t hash = HashBytes(bytes_[row]);
    hashes_[row] = static_cast<uint32_t>(hash);
    groups_[row] = columns.empty() ? 0 : KeyGroupOf(hash, group_count_);
  }
}

void Keys::HashTheRest() const {
  size_t i = hashes_.size();
  for (hashes_.resize(size()); i < size(); ++i) hashes_[i] = static_cast<uint32_t>(HashBytes(bytes_[i]));
}

void Keys::Clear() {
  bytes_.Clear();
  hashes_.clear();
  groups_.clear();
}

void DistinctKeys::Clear() {
  keys_.Clear();
  slots_.clear();
}

void DistinctKeys::Extend(const Keys& more) {
  constexpr uint32_t kFree = UINT32_MAX;
  if (const size_t wanted = std::bit_ceil((keys_.size() + more.size()) * 2); wanted > slots_.size()) {
    slots_.assign(wanted, kFree);
    for (uint32_t id = 0; id < keys_.size(); ++id) {
      size_t slot = keys_.hash(id) & (wanted - 1);
      while (slots_[slot] != kFree) slot = (slot + 1) & (wanted - 1);
      slots_[slot] = id;
    }
  }
  first_rows_.clear();
  ids_.resize(more.size());
  const size_t mask = slots_.size() - 1;
  for (size_t row = 0; row < more.size(); ++row) {
    const uint32_t hash = more.hash(row);
    size_t slot = hash & mask;
    while (slots_[slot] != kFree && (keys_.hash(slots_[slot]) != hash || !SameBytes(keys_[slots_[slot]], more[row])))
      slot = (slot + 1) & mask;
    if (slots_[slot] == kFree) {
      slots_[slot] = keys_.size();
      keys_.AddFrom(more, row);
      first_rows_.push_back(row);
    }
    ids_[row] = slots_[slot];
  }
}

}  // namespace weir
