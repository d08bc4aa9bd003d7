#include "worker/operators/order/upsert_materialize.h"

#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "worker/operators/registry.h"
#include "worker/operators/rows/found_maps.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/operators/rows/rows_by_key.h"

namespace weir {
namespace {

constexpr const char* kLiveRows = "live-rows";
constexpr const char* kRowIndex = "live-row-index";
// Most keys have one row or two. So a retraction first searches this many, and only rows that come after as many are in
// the index. A row only ever moves towards the front.
constexpr size_t kSearchedRows = 8;

StateLayout IndexLayout(const Type& key_type, const Type& row) {
  return {.key = {part::Keys(key_type)}, .item_key = {part::Row(row), part::Number()}, .input = 0};
}

class UpsertMaterialize final : public Operator {
 public:
  UpsertMaterialize(OperatorContext& context, MapState& rows, MapState& index)
      : context_(context),
        maps_(context.state, rows),
        index_(index),
        emitter_(context),
        keys_(context.key_group_count),
        by_key_(context.key_group_count) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    keys_.Encode(batch, SpanOf(context_.spec.upsert_materialize().keys()));
    by_key_.Build(keys_);
    EncodeRows(batch.columns, batch.size, rows_);
    WEIR_RETURN_IF_ERROR(maps_.Find(by_key_.keys(), Access::kWrite));
    for (size_t key = 0; key < by_key_.size(); ++key) {
      const bool existed = !maps_[key].empty();
      before_.assign(Latest(maps_[key]));
      for (const uint32_t row : by_key_.rows(key)) {
        WEIR_RETURN_IF_ERROR(IsRetraction(batch.change(row)) ? Remove(key, rows_[row]) : Add(key, rows_[row]));
        WEIR_RETURN_IF_ERROR(index_.has_read_much() ? maps_.Maintain() : maps_.MakeRoom());
      }
      const StateMap& map = maps_[key];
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

  StatusOr<StateMap*> IndexOf(size_t key, Access access) {
    keys_.Clear();
    keys_.AddFrom(by_key_.keys(), key);
    WEIR_RETURN_IF_ERROR(index_.Find(keys_, access, found_));
    return found_[0];
  }

  Status Add(size_t key, std::string_view row) {
    StateMap& map = maps_[key];
    size_t ahead = 0;
    for (auto item = map.begin(); item != map.end() && ++ahead < kSearchedRows;) ++item;
    const OrderedBytes sequence(context_.state.NextSequence());
    maps_.table().Add(map, sequence, row);
    if (ahead < kSearchedRows) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(StateMap* const index, IndexOf(key, Access::kAppend));
    index_.Add(*index, index_key_(row, sequence), "");
    return OkStatus();
  }

  // Removes the oldest equal row, if there is one.
  Status Remove(size_t key, std::string_view row) {
    StateMap& map = maps_[key];
    WEIR_ASSIGN_OR_RETURN(StateMap* const index, IndexOf(key, Access::kRead));
    auto item = map.begin();
    for (size_t searched = 0; searched < kSearchedRows && item != map.end(); ++searched, ++item) {
      if ((*item)->value() != row) continue;
      if (!index->empty()) index_.Erase(*index, index_key_(row, (*item)->key()));
      maps_.table().Erase(map, item);
      return OkStatus();
    }
    const auto entry = index->LowerBound(row);
    if (entry == index->end() || !(*entry)->key().starts_with(row)) return OkStatus();
    maps_.table().Erase(map, (*entry)->key().substr(row.size()));
    index_.Erase(*index, entry);
    return OkStatus();
  }

  OperatorContext& context_;
  // key -> sequence number -> row.
  FoundMaps maps_;
  // key -> (row, sequence number).
  MapState& index_;
  RowEmitter emitter_;
  Keys keys_;
  RowsByKey by_key_;
  ByteRows rows_;
  std::vector<StateMap*> found_;
  Concatenator index_key_;
  std::string before_;
};

}  // namespace

Status IndexLiveRows(StoredTables& tables) {
  std::string key;
  size_t ahead = 0;
  Concatenator index_key;
  WEIR_RETURN_IF_ERROR(tables.Derive(kLiveRows, kRowIndex, [&](auto entries, const auto& put) {
    for (StateEntry entry : entries) {
      if (entry.key != key) ahead = 0;
      key = entry.key;
      if (ahead++ < kSearchedRows) continue;
      entry.item_key = index_key(entry.value.bytes, entry.item_key);
      entry.value.bytes = "";
      put(entry);
    }
    return OkStatus();
  }));
  if (StoredTable* index = tables.Find(kRowIndex))
    index->layout = IndexLayout(index->key_type, index->layout.Find(v1::TableLayout::ROW)->type);
  return OkStatus();
}

OperatorOr MakeUpsertMaterialize(OperatorContext& context) {
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(context.spec.upsert_materialize().keys())));
  WEIR_RETURN_IF_ERROR(context.CheckOutput(context.input_types[0].fields()));
  const StateLayout layout = {.key = {part::Keys(key_type)},
                              .item_key = {part::Number()},
                              .value = {part::Row(context.input_types[0])},
                              .input = 0};
  const Millis ttl = context.spec.state_ttl_ms();
  WEIR_ASSIGN_OR_RETURN(MapState* const rows, context.state.DeclareMaps({kLiveRows, key_type, layout, ttl}));
  WEIR_ASSIGN_OR_RETURN(
      MapState* const index,
      context.state.DeclareMaps({kRowIndex, key_type, IndexLayout(key_type, context.input_types[0]), ttl}));
  return std::make_unique<UpsertMaterialize>(context, *rows, *index);
}

}  // namespace weir
