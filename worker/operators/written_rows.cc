#include "worker/operators/written_rows.h"

#include <numeric>

#include "worker/operators/rows/row_bytes.h"

namespace weir {

StatusOr<WrittenRows> WrittenRows::Make(OperatorContext& context) {
  if (context.parallelism != 1)
    return InvalidArgument("malformed job graph: a sink that keeps its rows is no singleton");
  const Type& row = context.input_types[0];
  const StateLayout layout = {.key = {part::Keys(row)}, .value = {part::Ordered("copies")}, .input = 0};
  WEIR_ASSIGN_OR_RETURN(ValueState* const counts, context.state.DeclareValues({"written-rows", row, layout}));
  WrittenRows written(counts, context.key_group_count);
  written.columns_.resize(row.fields().size());
  std::iota(written.columns_.begin(), written.columns_.end(), 0);
  return written;
}

StatusOr<Batch> WrittenRows::WithoutUnknownRetractions(const Batch& batch) {
  keys_.Encode(batch, columns_);
  WEIR_RETURN_IF_ERROR(counts_->Find(keys_, Access::kWrite, handles_));
  kept_.clear();
  for (uint32_t row = 0; row < batch.size; ++row) {
    const ValueState::Handle handle = handles_[row];
    const int64_t count =
        (handle.exists() ? LoadOrdered(handle.value().data()) : 0) + (IsRetraction(batch.change(row)) ? -1 : 1);
    if (count < 0) continue;
    count == 0 ? counts_->Erase(handle) : counts_->Put(handle, OrderedBytes(count));
    kept_.push_back(row);
  }
  if (kept_.size() == batch.size) return batch;
  Batch known = batch.Take(kept_);
  for (size_t i = 0; i < known.changes.size(); ++i) {
    const bool lost_its_before = kept_[i] != (i == 0 ? 0 : kept_[i - 1] + 1);
    if (lost_its_before && known.changes[i] == Change::kUpdateAfter) known.changes[i] = Change::kInsert;
  }
  return known;
}

}  // namespace weir
