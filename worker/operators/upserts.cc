#include "worker/operators/upserts.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace weir {

Status UpsertFeed::Write(const Batch& batch) {
  if (batch.changes.empty() && waiting_.size == 0) return writer_.Write(batch);
  kept_.clear();
  unmatched_.clear();
  for (uint32_t row = 0; row < batch.size; ++row) {
    if (batch.change(row) != Change::kUpdateBefore) {
      kept_.push_back(row);
    } else if (!IsReplacedAtOnce(batch, row)) {
      unmatched_.push_back(row);
    }
  }
  if (!unmatched_.empty() || waiting_.size > 0) DropSuperseded(batch);
  WEIR_RETURN_IF_ERROR(Flush());
  if (!unmatched_.empty()) waiting_ = batch.Take(unmatched_);
  if (kept_.empty()) return OkStatus();
  return writer_.Write(kept_.size() == batch.size ? batch : batch.Take(kept_));
}

Status UpsertFeed::Flush() {
  if (waiting_.size == 0) return OkStatus();
  waiting_.changes.assign(waiting_.size, Change::kDelete);
  return writer_.Write(std::exchange(waiting_, {}));
}

bool UpsertFeed::IsReplacedAtOnce(const Batch& batch, uint32_t row) const {
  return row + 1 < batch.size && std::ranges::all_of(key_, [&](uint32_t column) {
           return CompareValues(batch.column(column), row, batch.column(column), row + 1) == 0;
         });
}

void UpsertFeed::DropSuperseded(const Batch& batch) {
  EncodeKeys(batch.Select(key_).columns, batch.size, keys_);
  absl::flat_hash_map<std::string_view, uint32_t> last_rows(batch.size);
  for (uint32_t row = 0; row < batch.size; ++row) last_rows[keys_[row]] = row;
  std::erase_if(unmatched_, [&](uint32_t row) { return last_rows[keys_[row]] != row; });
  if (waiting_.size == 0) return;

  EncodeKeys(waiting_.Select(key_).columns, waiting_.size, waiting_keys_);
  std::vector<uint32_t> deleted;
  for (uint32_t row = 0; row < waiting_.size; ++row) {
    if (!last_rows.contains(waiting_keys_[row])) deleted.push_back(row);
  }
  waiting_ = waiting_.Take(deleted);
}

}  // namespace weir
