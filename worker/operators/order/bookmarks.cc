#include "worker/operators/order/bookmarks.h"

#include <vector>

#include "worker/operators/rows/row_bytes.h"

namespace weir {

StatusOr<Bookmarks> Bookmarks::Make(OperatorContext& context) {
  const StateLayout layout = {.key = {part::Ordered("key_group")}, .value = {part::Bytes()}};
  WEIR_ASSIGN_OR_RETURN(ValueState* const table, context.state.DeclareValues({"bookmarks", Type::Row({}), layout}));
  return Bookmarks(table);
}

StatusOr<ValueState::Handle> Bookmarks::Find(KeyGroup group, Access access) {
  Keys key(1);
  key.Add(group, OrderedBytes(group));
  std::vector<ValueState::Handle> found;
  WEIR_RETURN_IF_ERROR(table_->Find(key, access, found));
  return found[0];
}

StatusOr<std::string> Bookmarks::Get(KeyGroup group) {
  WEIR_ASSIGN_OR_RETURN(const ValueState::Handle handle, Find(group, Access::kRead));
  return std::string(handle.value());
}

Status Bookmarks::Set(KeyGroup group, std::string_view item_key) {
  WEIR_ASSIGN_OR_RETURN(const ValueState::Handle handle, Find(group, Access::kAppend));
  table_->Put(handle, item_key);
  return OkStatus();
}

}  // namespace weir
