#include "worker/operators/join/join_rows.h"

namespace weir {

StatusOr<JoinRows> JoinRows::Make(OperatorContext& context, int side, const Type& key_type, bool counts_matches) {
  const bool packed = !counts_matches && !context.spec.inputs(side).updating();
  const char* layout = counts_matches ? "counted-rows" : packed ? "packed-rows" : "rows";
  WEIR_ASSIGN_OR_RETURN(MapState * table,
                        context.state.DeclareMaps({JoinShape::TableName(side, layout), key_type,
                                                   context.input_types[side], context.spec.state_ttl_ms()}));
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
