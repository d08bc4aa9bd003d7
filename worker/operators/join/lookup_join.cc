#include <optional>

#include "worker/operators/join/lookup_table.h"
#include "worker/operators/join/met_rows.h"
#include "worker/operators/join/pair_joiner.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/part_size.h"
#include "worker/operators/rows/row_queue.h"

namespace weir {
namespace {

// Until an attempt's first version has come, left rows wait in state and hold the watermark.
class LookupJoin final : public Operator {
 public:
  LookupJoin(const OperatorContext& context, PairJoiner joiner)
      : state_(context.state), joiner_(std::move(joiner)), keys_(context.key_group_count) {}

  Status Open(OperatorContext& context) {
    const v1::LookupJoinSpec& spec = context.spec.lookup_join();
    const JoinShape& shape = joiner_.shape();
    WEIR_ASSIGN_OR_RETURN(table_,
                          spec.broadcast() ? MakeBroadcastTable(context, shape) : MakePartitionedTable(context, shape));
    WEIR_ASSIGN_OR_RETURN(waiting_, RowQueue::Make(context, "waiting-rows", context.input_types[kLeftSide], kLeftSide,
                                                   spec.broadcast() ? std::vector<uint32_t>() : shape.keys(kLeftSide)));
    if (spec.remembers_matches()) {
      WEIR_ASSIGN_OR_RETURN(met_, MetRows::Make(context, shape.key_type()));
    }
    return OkStatus();
  }

  Status Process(int side, const Batch& batch, Output& out) override {
    if (side == kRightSide) return table_->Add(batch);
    return loaded_ ? Probe(batch, out) : waiting_->Push(batch);
  }

  Status EndVersion(Output& out) override {
    WEIR_RETURN_IF_ERROR(table_->EndVersion());
    loaded_ = true;
    OutputTo probe([&](const Batch& left) { return Probe(left, out); });
    return waiting_->Release(probe);
  }

  [[nodiscard]] Millis OutputWatermark(Millis input_watermark) const override {
    return loaded_ ? input_watermark : kMinTime;
  }

 private:
  Status Probe(const Batch& left, Output& out) {
    return parts_.ForEachPart(left, [&](Batch part) { return ProbePart(std::move(part), out); });
  }

  // Gives the bytes of the rows that it met, which may all have come from disk.
  StatusOr<size_t> ProbePart(Batch left, Output& out) {
    keys_.Encode(left, joiner_.shape().keys(kLeftSide));
    WEIR_RETURN_IF_ERROR(table_->Find(keys_, packs_));
    if (met_) WEIR_RETURN_IF_ERROR(met_->Recall(left, keys_, packs_));
    joiner_.Begin(kLeftSide, left, out);
    size_t bytes = 0;
    for (uint32_t row = 0; row < left.size; ++row) {
      bytes += packs_[row].size();
      while (!packs_[row].empty()) WEIR_RETURN_IF_ERROR(joiner_.AddCandidate(row, {TakePackedRow(packs_[row])}));
    }
    WEIR_RETURN_IF_ERROR(joiner_.End());
    WEIR_RETURN_IF_ERROR(state_.Maintain());
    return bytes;
  }

  StateBackend& state_;
  PairJoiner joiner_;
  std::unique_ptr<LookupTable> table_;
  std::optional<RowQueue> waiting_;
  std::optional<MetRows> met_;
  bool loaded_ = false;
  PartSize parts_;
  Keys keys_;
  std::vector<std::string_view> packs_;
};

}  // namespace

OperatorOr MakeLookupJoin(OperatorContext& context) {
  const v1::JoinCondition& condition = context.spec.lookup_join().condition();
  if (condition.kind() != v1::JoinCondition::INNER && condition.kind() != v1::JoinCondition::LEFT)
    return InvalidArgument("a lookup join must be INNER or LEFT");
  WEIR_ASSIGN_OR_RETURN(PairJoiner joiner, PairJoiner::Make(context, condition, PairJoiner::Alone::kProbing));
  auto join = std::make_unique<LookupJoin>(context, std::move(joiner));
  WEIR_RETURN_IF_ERROR(join->Open(context));
  return join;
}

}  // namespace weir
