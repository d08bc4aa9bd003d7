#include <memory>
#include <string>
#include <utility>

#include "worker/operators/order/bookmarks.h"
#include "worker/operators/order/sorted_input.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/event_time_order.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/state/map_walk.h"

namespace weir {
namespace {

// The rows are the items of one map, so state sorts them, in memory or on disk.
class SortAtEnd final : public Operator {
 public:
  SortAtEnd(OperatorContext& context, SortKeyEncoder order, MapState& table, Bookmarks emitted)
      : context_(context),
        order_(std::move(order)),
        table_(table),
        emitted_(emitted),
        input_(context, table, [](KeyGroup) { return std::string(); }),
        emitter_(context) {}

  Status Process(int /*input*/, const Batch& batch, Output& /*out*/) override {
    order_.Encode(batch, sort_keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    for (size_t row = 0; row < batch.size; ++row) input_.Add(0, sort_keys_[row], rows_[row]);
    return input_.SaveIfFull();
  }

  Status SaveState() override { return input_.Save(); }

  Status Finish(Output& out) override {
    WEIR_RETURN_IF_ERROR(input_.Save());
    WEIR_ASSIGN_OR_RETURN(const std::string from, emitted_.Get(0));
    const auto emit = [&](StateMap& /*map*/, MapItems items) -> StatusOr<bool> {
      for (const MapItem* item : items) WEIR_RETURN_IF_ERROR(emitter_.Add(out, Change::kInsert, item->value()));
      if (!context_.turn.ShouldPause()) return true;
      WEIR_RETURN_IF_ERROR(emitted_.Set(0, KeyAfter(items.back()->key())));
      return false;
    };
    WEIR_RETURN_IF_ERROR(WalkMap(context_.state, table_, {.from = from}, emit));
    return emitter_.Flush(out);
  }

 private:
  OperatorContext& context_;
  const SortKeyEncoder order_;
  MapState& table_;
  Bookmarks emitted_;
  SortedInput input_;
  RowEmitter emitter_;
  ByteRows sort_keys_;
  ByteRows rows_;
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
  WEIR_ASSIGN_OR_RETURN(const Bookmarks emitted, Bookmarks::Make(context));
  return std::make_unique<SortAtEnd>(context, std::move(order), *table, emitted);
}

}  // namespace weir
