#include "worker/operators/join/lookup_table.h"

#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/row_queue.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

class PartitionedTable final : public LookupTable {
 public:
  PartitionedTable(const OperatorContext& context, const JoinShape& shape, ValueState& rows, RowQueue next_version)
      : shape_(shape),
        unique_(context.spec.lookup_join().unique_keys()),
        rows_(rows),
        next_version_(std::move(next_version)),
        keys_(context.key_group_count),
        by_key_(context.key_group_count) {}

  Status Add(const Batch& changes) override { return next_version_.Push(changes); }

  Status EndVersion() override {
    OutputTo apply([&](const Batch& changes) { return Apply(changes); });
    return next_version_.Release(apply);
  }

  Status Find(const Keys& keys, std::vector<std::string_view>& packs) override {
    WEIR_RETURN_IF_ERROR(rows_.Find(keys, Access::kRead, handles_));
    packs.resize(keys.size());
    std::ranges::transform(handles_, packs.begin(), &ValueState::Handle::value);
    return OkStatus();
  }

 private:
  Status Apply(const Batch& changes) {
    keys_.Encode(changes, shape_.keys(kRightSide));
    by_key_.Build(keys_);
    EncodeRows(changes.columns, changes.size, encoded_);
    WEIR_RETURN_IF_ERROR(rows_.Find(by_key_.keys(), Access::kWrite, handles_));
    for (size_t key = 0; key < by_key_.size(); ++key) {
      if (shape_.HasNullKey(kRightSide, changes, by_key_.rows(key)[0])) continue;
      pack_.Clear();
      pack_.Append(handles_[key].value());
      for (const uint32_t row : by_key_.rows(key)) ApplyToPack(changes.change(row), encoded_[row], unique_, pack_);
      pack_.size() == 0 ? rows_.Erase(handles_[key]) : rows_.Put(handles_[key], pack_.view());
    }
    return OkStatus();
  }

  const JoinShape& shape_;
  const bool unique_;
  // key -> its rows, packed.
  ValueState& rows_;
  RowQueue next_version_;
  Keys keys_;
  RowsByKey by_key_;
  ByteRows encoded_;
  Buffer pack_;
  std::vector<ValueState::Handle> handles_;
};

}  // namespace

StatusOr<std::unique_ptr<LookupTable>> MakePartitionedTable(OperatorContext& context, const JoinShape& shape) {
  const Type& row_type = context.input_types[kRightSide];
  const StateLayout layout = {.key = {part::Keys(shape.key_type())},
                              .value = {part::PackedRow(row_type)},
                              .value_repeats = true,
                              .input = kRightSide};
  WEIR_ASSIGN_OR_RETURN(ValueState* const rows, context.state.DeclareValues({"table", shape.key_type(), layout}));
  WEIR_ASSIGN_OR_RETURN(RowQueue next_version,
                        RowQueue::Make(context, "next-version", row_type, kRightSide, shape.keys(kRightSide)));
  return std::make_unique<PartitionedTable>(context, shape, *rows, std::move(next_version));
}

void ApplyToPack(Change change, std::string_view row, bool unique, Buffer& pack) {
  if (!IsRetraction(change)) return PackRow(row, pack);
  if (unique) return pack.Clear();
  for (std::string_view rest = pack.view(); !rest.empty();) {
    const size_t start = pack.size() - rest.size();
    if (TakePackedRow(rest) != row) continue;
    std::memmove(pack.data() + start, rest.data(), rest.size());
    return pack.Resize(start + rest.size());
  }
}

}  // namespace weir
