#include "worker/operators/join/met_rows.h"

#include "worker/operators/join/join_shape.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {

StatusOr<MetRows> MetRows::Make(OperatorContext& context, const Type& key_type) {
  WEIR_ASSIGN_OR_RETURN(ValueState* const table,
                        context.state.DeclareValues(
                            {"versions-met", key_type, OpaqueLayout(PairType(context)), context.spec.state_ttl_ms()}));
  return MetRows(table, context.key_group_count);
}

Status MetRows::Recall(Batch& left, const Keys& keys, std::vector<std::string_view>& met) {
  EncodeRows(left.columns, left.size, rows_);
  row_keys_.Clear();
  for (size_t row = 0; row < left.size; ++row) row_keys_.Add(keys.group(row), keys[row], rows_[row]);
  std::vector<ValueState::Handle> handles;
  WEIR_RETURN_IF_ERROR(table_->Find(row_keys_, Access::kWrite, handles));
  copies_ = {};
  std::vector<uint32_t> kept;
  Concatenator value;
  for (uint32_t row = 0; row < left.size; ++row) {
    const ValueState::Handle handle = handles[row];
    int64_t count = IsRetraction(left.change(row)) ? -1 : 1;
    std::string_view first_met = met[row];
    if (handle.exists()) {
      count += LoadOrdered(handle.value().data());
      first_met = copies_.Copy(handle.value().substr(OrderedBytes::kSize));
    }
    if (count < 0) continue;
    count == 0 ? table_->Erase(handle) : table_->Put(handle, value(OrderedBytes(count), first_met));
    met[kept.size()] = first_met;
    kept.push_back(row);
  }
  if (kept.size() != left.size) left = left.Take(kept);
  return OkStatus();
}

}  // namespace weir
