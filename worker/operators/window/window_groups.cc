#include "worker/operators/window/window_groups.h"

#include <string_view>

namespace weir {

StatusOr<WindowGroups> WindowGroups::Make(OperatorContext& context, const WindowClock& clock) {
  const v1::WindowAggregateSpec& spec = context.spec.window_aggregate();
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  const bool in_sessions = spec.window().kind() == v1::Window::SESSION;
  const StateLayout::Parts key = in_sessions ? part::KeysAndSession(key_type) : part::KeysAndWindow(key_type);
  WEIR_ASSIGN_OR_RETURN(GroupStore store, GroupStore::Make(context, {key_type, key, spec.has_combined_from(),
                                                                     DistinctValues::End::kClear}));
  std::vector<Field> fields(key_type.fields().begin(), key_type.fields().end());
  store.calls().AppendResultFields(fields);
  clock.AppendFields(fields);
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  return WindowGroups(std::move(store), key_type, clock, context.key_group_count);
}

Status WindowGroups::Add(const Batch& batch, const Keys& keys) {
  distinct_.Build(keys);
  WEIR_RETURN_IF_ERROR(store_.Load(distinct_.keys(), Access::kWrite));
  opened_.clear();
  for (size_t group = 0; group < distinct_.size(); ++group) {
    if (store_.row_count(group) == 0) opened_.push_back(distinct_.first_rows()[group]);
  }
  WEIR_RETURN_IF_ERROR(store_.Add(batch, distinct_.ids()));
  store_.Store();
  return OkStatus();
}

Status WindowGroups::EmitLoaded(const WindowList& windows, Output& out) {
  std::vector<uint32_t> groups;
  std::vector<std::string_view> keys;
  std::vector<Millis> starts;
  std::vector<Millis> ends;
  for (uint32_t group = 0; group < windows.keys.size(); ++group) {
    if (store_.row_count(group) == 0) continue;
    groups.push_back(group);
    keys.push_back(windows.keys[group]);
    starts.push_back(windows.starts[group]);
    ends.push_back(windows.ends[group]);
  }
  const std::vector<MutableColumnPtr> key_columns = MakeColumns(key_type_);
  DecodeKeys(keys, key_columns);
  Batch batch{.size = groups.size(), .columns = {key_columns.begin(), key_columns.end()}};
  WEIR_RETURN_IF_ERROR(store_.AppendResults(groups, batch.columns));
  clock_.AppendColumns(starts, ends, batch);
  return out.Emit(batch);
}

Status WindowGroups::EmitAndErase(const WindowList& windows, Output& out) {
  WEIR_RETURN_IF_ERROR(store_.Load(windows.keys, Access::kRead));
  WEIR_RETURN_IF_ERROR(EmitLoaded(windows, out));
  store_.Erase();
  return store_.EraseValues(windows.keys);
}

}  // namespace weir
