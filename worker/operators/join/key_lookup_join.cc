#include <optional>

#include "worker/operators/join/keyed_table.h"
#include "worker/operators/join/met_rows.h"
#include "worker/operators/join/pair_joiner.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/part_size.h"

namespace weir {
namespace {

class KeyLookupJoin final : public Operator {
 public:
  explicit KeyLookupJoin(OperatorContext& context) : table_(context), keys_(context.key_group_count) {}

  // The table counts as a second input from here on.
  Status Open(OperatorContext& context) {
    WEIR_ASSIGN_OR_RETURN(const Type right, table_.Compile());
    context.input_types.push_back(right);
    const v1::JoinCondition& condition = context.spec.key_lookup_join().condition();
    WEIR_ASSIGN_OR_RETURN(joiner_, PairJoiner::Make(context, condition, PairJoiner::Alone::kProbing));
    if (context.spec.inputs(0).updating()) {
      WEIR_ASSIGN_OR_RETURN(met_, MetRows::Make(context, joiner_->shape().key_type()));
    }
    return table_.Connect(joiner_->shape());
  }

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    return parts_.ForEachPart(batch, [&](Batch part) { return Probe(std::move(part), out); });
  }

  Status Flush(Output& /*out*/) override {
    table_.TrimCache();
    return OkStatus();
  }

 private:
  StatusOr<size_t> Probe(Batch left, Output& out) {
    keys_.Encode(left, joiner_->shape().keys(kLeftSide));
    WEIR_RETURN_IF_ERROR(table_.Find(left, keys_, packs_));
    if (met_) WEIR_RETURN_IF_ERROR(met_->Recall(left, keys_, packs_));
    joiner_->Begin(kLeftSide, left, out);
    for (uint32_t row = 0; row < left.size; ++row) {
      while (!packs_[row].empty()) WEIR_RETURN_IF_ERROR(joiner_->AddCandidate(row, {TakePackedRow(packs_[row])}));
    }
    WEIR_RETURN_IF_ERROR(joiner_->End());
    return table_.FoundBytes();
  }

  KeyedTable table_;
  std::optional<PairJoiner> joiner_;
  std::optional<MetRows> met_;
  PartSize parts_;
  Keys keys_;
  std::vector<std::string_view> packs_;
};

}  // namespace

OperatorOr MakeKeyLookupJoin(OperatorContext& context) {
  const v1::JoinCondition& condition = context.spec.key_lookup_join().condition();
  const bool is_inner_or_left =
      condition.kind() == v1::JoinCondition::INNER || condition.kind() == v1::JoinCondition::LEFT;
  if (!is_inner_or_left || condition.left_keys().empty() || std::ranges::count(condition.null_safe(), true) > 0) {
    return InvalidArgument("malformed job graph: a lookup by key must be INNER or LEFT, on plain equalities");
  }
  auto join = std::make_unique<KeyLookupJoin>(context);
  WEIR_RETURN_IF_ERROR(join->Open(context));
  return join;
}

}  // namespace weir
