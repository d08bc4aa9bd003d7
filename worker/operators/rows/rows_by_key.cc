#include "worker/operators/rows/rows_by_key.h"

#include <numeric>

namespace weir {

void RowsByKey::Build(const Keys& all) {
  distinct_.Build(all);
  const std::span<const uint32_t> ids = distinct_.ids();
  // A counting sort. Each key's entry goes from its end down to its start.
  starts_.assign(distinct_.size() + 1, 0);
  for (const uint32_t id : ids) ++starts_[id];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  rows_.resize(ids.size());
  for (size_t row = ids.size(); row-- > 0;) rows_[--starts_[ids[row]]] = row;
}

}  // namespace weir
