#include <memory>
#include <utility>
#include <vector>

#include "worker/operators/registry.h"
#include "worker/operators/rows/event_time_order.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/sorted_rows.h"

namespace weir {
namespace {

class SortAtEnd final : public Operator {
 public:
  SortAtEnd(OperatorContext& context, SortKeyEncoder order, MapState& table)
      : order_(std::move(order)),
        table_(table),
        item_keys_(context.state, /*retracts=*/false),
        emitter_(context),
        only_key_(context.key_group_count) {
    only_key_.Add(0, "");
  }

  Status Process(int /*input*/, const Batch& batch, Output& /*out*/) override {
    order_.Encode(batch, sort_keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    WEIR_RETURN_IF_ERROR(table_.Find(only_key_, Access::kAppend, maps_));
    for (size_t row = 0; row < batch.size; ++row)
      table_.Put(*maps_[0], item_keys_.NewKey(sort_keys_[row], rows_[row]), rows_[row]);
    return OkStatus();
  }

  Status Finish(Output& out) override {
    WEIR_RETURN_IF_ERROR(table_.Find(only_key_, Access::kRead, maps_));
    for (const MapItem* item : *maps_[0]) WEIR_RETURN_IF_ERROR(emitter_.Add(out, Change::kInsert, item->value()));
    return emitter_.Flush(out);
  }

 private:
  const SortKeyEncoder order_;
  MapState& table_;
  SortedRowKeys item_keys_;
  RowEmitter emitter_;
  Keys only_key_;
  ByteRows sort_keys_;
  ByteRows rows_;
  std::vector<StateMap*> maps_;
};

}  // namespace

OperatorOr MakeSort(OperatorContext& context) {
  const v1::SortSpec& spec = context.spec.sort();
  const Type& input = context.input_types[0];
  if (spec.order().empty()) return InvalidArgument("malformed job graph: a sort has no order");
  // It checks that the rows pass unchanged.
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Operator> pass_on, MakeUnion(context));
  WEIR_ASSIGN_OR_RETURN(SortKeyEncoder order, SortKeyEncoder::Make(spec.order(), input));
  if (spec.by_event_time())
    return InEventTimeOrder(context, {.time_column = spec.order(0).column(), .tie_breakers = std::move(order)},
                            std::move(pass_on));
  WEIR_ASSIGN_OR_RETURN(MapState* const table, context.state.DeclareMaps({"sorted", order.Describe(Type::Row({})),
                                                                          SortedRowKeys::LayoutOf({}, input)}));
  return std::make_unique<SortAtEnd>(context, std::move(order), *table);
}

}  // namespace weir
