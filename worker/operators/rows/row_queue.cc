#include "worker/operators/rows/row_queue.h"

#include <map>

#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {

StatusOr<RowQueue> RowQueue::Make(OperatorContext& context, const std::string& name, const Type& row_type,
                                  std::optional<uint32_t> input, std::span<const uint32_t> key_columns) {
  RowQueue queue(context, row_type, key_columns);
  const Type key_type = Type::Row({{"group", Type::BigInt()}, {"sequence", Type::BigInt()}});
  const StateLayout layout = {.key = {part::Ordered("group"), part::Ordered("sequence")},
                              .value = {part::ChangeKind(), part::PackedRow(row_type)},
                              .value_repeats = true,
                              .input = input};
  WEIR_ASSIGN_OR_RETURN(queue.packs_, context.state.DeclareValues({name, key_type, layout}));
  WEIR_ASSIGN_OR_RETURN(queue.order_,
                        context.state.DeclareTimers(name + "-order", key_type, StateLayout{.input = input}));
  return queue;
}

RowQueue::RowQueue(OperatorContext& context, Type row_type, std::span<const uint32_t> key_columns)
    : context_(&context),
      row_type_(std::move(row_type)),
      key_columns_(key_columns.begin(), key_columns.end()),
      keys_(context.key_group_count),
      pack_keys_(context.key_group_count) {}

KeyGroup RowQueue::own_group() const {
  return static_cast<KeyGroup>(
      KeyGroupRange::Of(context_->subtask, context_->key_group_count, context_->parallelism).first);
}

Status RowQueue::Push(const Batch& batch) {
  const KeyGroup own = own_group();
  if (!key_columns_.empty()) keys_.Encode(batch, key_columns_);
  ByteRows rows;
  EncodeRows(batch.columns, batch.size, rows);
  std::map<KeyGroup, Buffer> packs;
  for (size_t row = 0; row < batch.size; ++row) {
    Buffer& pack = packs[key_columns_.empty() ? own : keys_.group(row)];
    *pack.Extend(1) = static_cast<char>(batch.change(row));
    PackRow(rows[row], pack);
  }
  const int64_t sequence = context_->state.NextSequence();
  pack_keys_.Clear();
  for (const auto& [group, pack] : packs) pack_keys_.Add(group, OrderedBytes(group), OrderedBytes(sequence));
  WEIR_RETURN_IF_ERROR(packs_->Find(pack_keys_, Access::kAppend, handles_));
  for (size_t i = 0; i < handles_.size(); ++i) {
    packs_->Put(handles_[i], packs[pack_keys_.group(i)].view());
    order_->Add(sequence, pack_keys_.group(i), pack_keys_[i]);
  }
  return OkStatus();
}

StatusOr<std::pair<Batch, KeyGroup>> RowQueue::PopPack() {
  WEIR_ASSIGN_OR_RETURN(Batch rows, PopAtLeast(1));
  const KeyGroup group = rows.size > 0 ? pack_keys_.group(0) : 0;
  return std::pair(std::move(rows), group);
}

StatusOr<Batch> RowQueue::PopAtLeast(size_t enough_rows) {
  std::vector<Millis> sequences;
  std::vector<ValueState::Handle> taken;
  std::vector<std::string_view> rows;
  std::vector<Change> changes;
  for (size_t bytes = 0; rows.size() < enough_rows && bytes < kMaxBuiltBatchBytes;) {
    WEIR_RETURN_IF_ERROR(order_->TakeDue(kMaxTime, 1, pack_keys_, sequences));
    if (sequences.empty()) break;
    WEIR_RETURN_IF_ERROR(packs_->Find(pack_keys_, Access::kRead, handles_));
    taken.push_back(handles_[0]);
    bytes += handles_[0].value().size();
    for (std::string_view pack = handles_[0].value(); !pack.empty();) {
      changes.push_back(static_cast<Change>(pack[0]));
      pack.remove_prefix(1);
      rows.push_back(TakePackedRow(pack));
    }
  }
  Batch batch = DecodeBatch(row_type_, rows, changes);
  for (const ValueState::Handle handle : taken) packs_->Erase(handle);
  return batch;
}

Status RowQueue::Release(Output& to) {
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const Batch batch, Pop());
    if (batch.size == 0) return OkStatus();
    WEIR_RETURN_IF_ERROR(to.Emit(batch));
    WEIR_RETURN_IF_ERROR(context_->state.Maintain());
  }
}

}  // namespace weir
