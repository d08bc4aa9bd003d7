#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "worker/operators/order/bookmarks.h"
#include "worker/operators/order/sorted_input.h"
#include "worker/operators/over/over.h"
#include "worker/operators/over/over_scan.h"

namespace weir {
namespace {

std::string MapKeyOf(KeyGroup group) { return std::string(OrderedBytes(group)); }

// Sorts its input, and computes each row once when that has ended. A key group's rows are the items of one map, in the
// order of their partitions first, so a partition costs nothing of its own.
class FinalOver final : public Operator {
 public:
  FinalOver(OperatorContext& context, OverFunctions functions, DistinctFrames distinct, MapState& table,
            Bookmarks emitted)
      : context_(context),
        functions_(std::move(functions)),
        distinct_(std::move(distinct)),
        table_(table),
        emitted_(emitted),
        input_(context, table, MapKeyOf),
        groups_left_(KeyGroupRange::Of(context.subtask, context.key_group_count, context.parallelism)),
        keys_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& /*out*/) override {
    keys_.Encode(batch, SpanOf(context_.spec.over().keys()));
    functions_.order().Encode(batch, sort_keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    for (size_t row = 0; row < batch.size; ++row) {
      sort_key_.clear();
      PutSized(sort_key_, keys_[row]);
      sort_key_ += sort_keys_[row];
      input_.Add(keys_.group(row), sort_key_, rows_[row]);
    }
    return input_.SaveIfFull();
  }

  Status SaveState() override { return input_.Save(); }

  Status Finish(Output& out) override {
    WEIR_RETURN_IF_ERROR(input_.Save());
    while (groups_left_.first < groups_left_.end) {
      const auto group = static_cast<KeyGroup>(groups_left_.first);
      if (!scan_) WEIR_RETURN_IF_ERROR(BeginScan(group));
      WEIR_ASSIGN_OR_RETURN(const bool has_rows, scan_->Step());
      if (!has_rows) {
        scan_.reset();
        ++groups_left_.first;
        continue;
      }
      WEIR_RETURN_IF_ERROR(EmitStep(group, out));
      if (context_.turn.ShouldPause()) break;
    }
    return OkStatus();
  }

 private:
  Status BeginScan(KeyGroup group) {
    WEIR_ASSIGN_OR_RETURN(resumes_at_, emitted_.Get(group));
    ItemStretch stretch = {.group = group, .key = MapKeyOf(group)};
    // After a restore, the partition that was begun is computed again from its start.
    if (!resumes_at_.empty()) stretch.items.from = SortedBlocks::PartitionOf(resumes_at_);
    scan_.emplace(context_, functions_, distinct_, table_, SortedBlocks::Maps::kOfManyPartitions,
                  std::vector{std::move(stretch)});
    return OkStatus();
  }

  Status EmitStep(KeyGroup group, Output& out) {
    const ByteRows& keys = scan_->block().keys;
    const Rows rows = scan_->rows();
    const size_t emitted =
        std::ranges::partition_point(rows, [&](uint32_t row) { return keys[row] < resumes_at_; }) - rows.begin();
    if (emitted == rows.size()) return OkStatus();
    WEIR_RETURN_IF_ERROR(emitted_.Set(group, KeyAfter(keys[rows.back()])));
    return out.Emit(emitted == 0 ? scan_->output() : scan_->output().Slice(emitted, rows.size() - emitted));
  }

  OperatorContext& context_;
  const OverFunctions functions_;
  DistinctFrames distinct_;
  MapState& table_;
  Bookmarks emitted_;
  SortedInput input_;

  KeyGroupRange groups_left_;
  // Of the first of those. An earlier attempt has emitted the rows before `resumes_at_`.
  std::optional<OverScan> scan_;
  std::string resumes_at_;

  Keys keys_;
  ByteRows sort_keys_;
  ByteRows rows_;
  std::string sort_key_;
};

}  // namespace

OperatorOr MakeFinalOver(OperatorContext& context) {
  if (context.spec.inputs(0).updating() || context.spec.state_ttl_ms() != 0)
    return InvalidArgument("malformed job graph: an OVER that gives final rows takes only inserts, and has no TTL");
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(context.spec.over().keys())));
  WEIR_ASSIGN_OR_RETURN(OverFunctions functions, OverFunctions::Make(context));
  const StateLayout layout = SortedRowKeys::LayoutOf({part::Ordered("key_group")}, context.input_types[0]);
  WEIR_ASSIGN_OR_RETURN(MapState* const table,
                        context.state.DeclareMaps({"sorted", functions.order().Describe(key_type), layout}));
  WEIR_ASSIGN_OR_RETURN(DistinctFrames distinct, DistinctFrames::Make(context, key_type, functions.aggregates()));
  WEIR_ASSIGN_OR_RETURN(const Bookmarks emitted, Bookmarks::Make(context));
  return std::make_unique<FinalOver>(context, std::move(functions), std::move(distinct), *table, emitted);
}

}  // namespace weir
