#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "worker/operators/registry.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/state/map_state.h"

namespace weir {
namespace {

class UpsertMaterialize final : public Operator {
 public:
  UpsertMaterialize(OperatorContext& context, MapState& table)
      : context_(context),
        table_(table),
        emitter_(context),
        keys_(context.key_group_count),
        by_key_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    keys_.Encode(batch, SpanOf(context_.spec.upsert_materialize().keys()));
    by_key_.Build(keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    WEIR_RETURN_IF_ERROR(table_.Find(by_key_.keys(), Access::kWrite, maps_));
    for (size_t key = 0; key < by_key_.size(); ++key) {
      StateMap& map = *maps_[key];
      const bool existed = !map.empty();
      before_.assign(Latest(map));
      for (const uint32_t row : by_key_.rows(key)) {
        if (!IsRetraction(batch.change(row))) {
          table_.Put(map, OrderedBytes(context_.state.NextSequence()), rows_[row]);
        } else if (const auto item = std::ranges::find(map, rows_[row], &MapItem::value); item != map.end()) {
          table_.Erase(map, item);
        }
      }
      if (existed && !map.empty() && before_ == Latest(map)) continue;
      if (existed)
        WEIR_RETURN_IF_ERROR(emitter_.Add(out, map.empty() ? Change::kDelete : Change::kUpdateBefore, before_));
      if (!map.empty())
        WEIR_RETURN_IF_ERROR(emitter_.Add(out, existed ? Change::kUpdateAfter : Change::kInsert, Latest(map)));
    }
    return emitter_.Flush(out);
  }

 private:
  static std::string_view Latest(const StateMap& map) { return map.empty() ? "" : (*std::prev(map.end()))->value(); }

  OperatorContext& context_;
  // key -> sequence number -> row.
  MapState& table_;
  RowEmitter emitter_;
  Keys keys_;
  RowsByKey by_key_;
  ByteRows rows_;
  std::vector<StateMap*> maps_;
  std::string before_;
};

}  // namespace

OperatorOr MakeUpsertMaterialize(OperatorContext& context) {
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(context.spec.upsert_materialize().keys())));
  WEIR_RETURN_IF_ERROR(context.CheckOutput(context.input_types[0].fields()));
  const StateLayout layout = {.key = {part::Keys(key_type)},
                              .item_key = {part::Number()},
                              .value = {part::Row(context.input_types[0])},
                              .input = 0};
  WEIR_ASSIGN_OR_RETURN(MapState* const table,
                        context.state.DeclareMaps({"live-rows", key_type, layout, context.spec.state_ttl_ms()}));
  return std::make_unique<UpsertMaterialize>(context, *table);
}

}  // namespace weir
