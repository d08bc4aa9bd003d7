#include "worker/operators/versions/held_split.h"

#include "worker/operators/rows/row_bytes.h"

namespace weir {
namespace {

constexpr const char* kHeldRowsTable = "held-rows";

}  // namespace

bool HeldSplit::IsStored(OperatorContext& context) {
  return context.state.stored_tables().Find(kHeldRowsTable) != nullptr;
}

StatusOr<HeldSplit> HeldSplit::Make(OperatorContext& context, const Type& row_type) {
  const Phase phase = IsStored(context) ? Phase::kGivingOut : Phase::kEmpty;
  StatusOr<RowQueue> rows = RowQueue::Make(context, kHeldRowsTable, row_type, /*input=*/0);
  if (absl::IsFailedPrecondition(rows.status())) {
    return FailedPrecondition(
        "the columns that are read changed in the middle of the scan; undo that until it has ended");
  }
  WEIR_RETURN_IF_ERROR(rows.status());
  WEIR_ASSIGN_OR_RETURN(
      ValueState* const whole,
      context.state.DeclareValues({"held-whole", Type::Row({{"group", Type::BigInt()}}), OpaqueLayout(Type::Row({}))}));
  return HeldSplit(context, *std::move(rows), *whole, phase);
}

StatusOr<ValueState::Handle> HeldSplit::MarkOf(KeyGroup group, Access access) {
  Keys key(context_->key_group_count);
  key.Add(group, OrderedBytes(group));
  WEIR_RETURN_IF_ERROR(whole_->Find(key, access, found_));
  return found_[0];
}

Status HeldSplit::TakeIn(const Batch& rows, bool ends) {
  const bool begins = std::exchange(phase_, ends ? Phase::kGivingOut : Phase::kTakingIn) == Phase::kEmpty;
  if (rows.size > 0) WEIR_RETURN_IF_ERROR(rows_.Push(rows));
  if (!begins && !ends) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const ValueState::Handle mark, MarkOf(rows_.own_group(), Access::kWrite));
  ends ? whole_->Put(mark, "") : whole_->Erase(mark);
  return OkStatus();
}

StatusOr<Batch> HeldSplit::GiveOut() {
  WEIR_ASSIGN_OR_RETURN(auto pack, rows_.PopPack());
  if (pack.first.size == 0) {
    phase_ = Phase::kEmpty;
    return Batch{};
  }
  WEIR_ASSIGN_OR_RETURN(const ValueState::Handle mark, MarkOf(pack.second, Access::kRead));
  return mark.exists() ? std::move(pack.first) : Batch{};
}

}  // namespace weir
