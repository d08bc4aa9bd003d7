#include "worker/operators/rows/net_changes.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "common/data/encoding.h"

namespace weir {

bool HasRetractions(const Batch& batch) { return std::ranges::any_of(batch.changes, IsRetraction); }

Batch NetChanges(const Batch& batch) {
  if (!HasRetractions(batch)) return batch;
  ByteRows rows;
  EncodeRows(batch.columns, batch.size, rows);

  // Equal additions form a stack: the map has its top, and `below` the rest.
  absl::flat_hash_map<std::string_view, uint32_t> latest(batch.size);
  std::vector<uint32_t> below(batch.size);
  std::vector<bool> cancelled(batch.size);
  for (uint32_t row = 0; row < batch.size; ++row) {
    uint32_t& top = latest.try_emplace(rows[row], kNullRow).first->second;
    if (!IsRetraction(batch.changes[row])) {
      below[row] = std::exchange(top, row);
    } else if (top != kNullRow) {
      cancelled[row] = true;
      cancelled[top] = true;
      top = below[top];
    }
  }

  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < batch.size; ++row) {
    if (!cancelled[row]) kept.push_back(row);
  }
  return kept.size() == batch.size ? batch : batch.Take(kept);
}

}  // namespace weir
