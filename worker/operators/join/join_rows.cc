#include "worker/operators/join/join_rows.h"

namespace weir {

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
  return JoinRows(&context.state, table, packed);
}

std::optional<int64_t> JoinRows::Remove(StateMap& map, std::string_view row) {
  if (packed_) return std::nullopt;
  const auto item = map.LowerBound(row);
  if (item == map.end() || !(*item)->key().starts_with(row)) return std::nullopt;
  const int64_t matches = LoadOrdered((*item)->value().data());
  table_->Erase(map, item);
  return matches;
}

}  // namespace weir
