#include "worker/operators/join/join_rows.h"

#include "worker/operators/join/map_prober.h"

namespace weir {
namespace {

struct SingleRowReader : WholeMapReader {
  static void Unpack(StateMap& map, const MapItem& item, PairJoiner& joiner) {
    joiner.AddToBlock({JoinRows::RowOf(item), &map, &item});
  }
};

}  // namespace

StatusOr<JoinRows> JoinRows::Make(OperatorContext& context, int side, const Type& key_type, bool counts_matches) {
  const bool packed = !counts_matches && !context.spec.inputs(side).updating();
  const std::string name = JoinShape::TableName(side, counts_matches ? "counted-rows"
                                                      : packed       ? "packed-rows"
                                                                     : "rows");
  const Type& row = context.input_types[side];
  const StateLayout::Parts key = {part::Keys(key_type)};
  const StateLayout layout =
      packed ? PackedRowsLayout(key, row, side)
             : StateLayout{
                   .key = key, .item_key = {part::Row(row), part::Number()}, .value = {part::Number()}, .input = side};
  WEIR_ASSIGN_OR_RETURN(MapState* const table,
                        context.state.DeclareMaps({name, key_type, layout, context.spec.state_ttl_ms()}));
  return JoinRows(context.state, name, *table, packed);
}

StatusOr<std::optional<int64_t>> JoinRows::Remove(size_t key, std::string_view row) {
  if (packed_) return std::nullopt;
  WEIR_RETURN_IF_ERROR(maps_.MakeRoom());
  const auto item = maps_[key].LowerBound(row);
  if (item == maps_[key].end() || !(*item)->key().starts_with(row)) return std::nullopt;
  const int64_t matches = LoadOrdered((*item)->value().data());
  maps_.table().Erase(maps_[key], item);
  return matches;
}

Status JoinRows::Meet(PairJoiner& joiner, const RowsByKey& by_key) {
  return packed_ ? MapProber::Run(joiner, by_key, maps_, PackedMapReader())
                 : MapProber::Run(joiner, by_key, maps_, SingleRowReader());
}

Status JoinRows::ForEachUnmatched(absl::FunctionRef<Status(std::string_view row)> visit) {
  return backend_->Scan(name_, [&](StoredTables::Entries entries) {
    for (const StateEntry& entry : entries) {
      if (LoadOrdered(entry.value.bytes.data()) == 0)
        WEIR_RETURN_IF_ERROR(visit(WithoutSuffix(entry.item_key, OrderedBytes::kSize)));
    }
    return OkStatus();
  });
}

}  // namespace weir
