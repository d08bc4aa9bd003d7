#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/state/keys.h"

namespace weir {

// The rows of a batch, grouped by key, so that state is looked up once for each key.
class RowsByKey {
 public:
  explicit RowsByKey(uint32_t group_count) : distinct_(group_count) {}

  // `all` has the key of each row.
  void Build(const Keys& all);

  size_t size() const { return distinct_.size(); }
  const Keys& keys() const { return distinct_.keys(); }
  // Where the row's key is among keys().
  uint32_t key_of(size_t row) const { return distinct_.ids()[row]; }
  // The rows of one of keys(), in the batch's order.
  Rows rows(size_t key) const { return Rows(rows_).subspan(starts_[key], starts_[key + 1] - starts_[key]); }

 private:
  DistinctKeys distinct_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> starts_;
};

}  // namespace weir
