#include "worker/operators/rows/row_emitter.h"

#include <algorithm>
#include <memory>

#include "common/data/encoding.h"

namespace weir {

Status RowEmitter::Flush(Output& out) {
  if (ends_.empty()) return OkStatus();
  // The batch takes over the bytes, so that its strings need no second copy.
  const auto bytes = std::make_shared<const Buffer>(std::exchange(bytes_, Buffer()));
  views_.resize(ends_.size());
  for (size_t row = 0, start = 0; row < ends_.size(); start = ends_[row++]) {
    views_[row] = {bytes->data() + start, ends_[row] - start};
  }
  const std::vector<MutableColumnPtr> columns = MakeColumns(row_type_);
  DecodeSharedRows(views_, columns, bytes);
  Batch batch{.size = ends_.size(), .columns = {columns.begin(), columns.end()}};
  if (std::ranges::any_of(changes_, [](Change change) { return change != Change::kInsert; })) batch.changes = changes_;
  ends_.clear();
  changes_.clear();
  WEIR_RETURN_IF_ERROR(out.Emit(batch));
  bytes_.Reserve(std::min(bytes->size(), kMaxBuiltBatchBytes));
  return OkStatus();
}

}  // namespace weir
