#include "worker/operators/window/window_groups.h"

#include <algorithm>
#include <string_view>

namespace weir {

StatusOr<WindowGroups> WindowGroups::Make(OperatorContext& context, const WindowClock& clock, bool slides_distinct) {
  const v1::WindowAggregateSpec& spec = context.spec.window_aggregate();
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  const bool in_sessions = spec.window().kind() == v1::Window::SESSION;
  const StateLayout::Parts key = in_sessions ? part::KeysAndSession(key_type) : part::KeysAndWindow(key_type);
  const GroupStore::Config config = {
      .key_type = key_type,
      .key = key,
      .combined = spec.has_combined_from(),
      .distinct_end = in_sessions ? DistinctValues::End::kClear : DistinctValues::End::kWindow,
      .slides_distinct = slides_distinct,
      .has_table = !in_sessions};
  WEIR_ASSIGN_OR_RETURN(GroupStore store, GroupStore::Make(context, config));
  std::vector<Field> fields(key_type.fields().begin(), key_type.fields().end());
  store.calls().AppendResultFields(fields);
  clock.AppendFields(fields);
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  return WindowGroups(std::move(store), key_type, clock, context);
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
  FirstRowNumbers(windows.keys.size(), groups);
  return EmitLoaded(windows, std::move(groups), out);
}

Status WindowGroups::EmitLoaded(const WindowList& windows, std::vector<uint32_t> groups, Output& out) {
  std::erase_if(groups, [&](uint32_t group) { return store_.row_count(group) == 0; });
  // A result that lists its group's values can be of any size.
  for (Rows rest = groups; !rest.empty();) {
    WEIR_ASSIGN_OR_RETURN(const Batch results, ResultsOf(windows, rest.first(std::min(rest.size(), part_size_.get()))));
    part_size_.Note(results.size, results.DeepBytes());
    WEIR_RETURN_IF_ERROR(out.Emit(results));
    rest = rest.subspan(results.size);
    if (!rest.empty()) WEIR_RETURN_IF_ERROR(state_->Maintain());
  }
  return OkStatus();
}

StatusOr<Batch> WindowGroups::ResultsOf(const WindowList& windows, Rows groups) {
  std::vector<std::string_view> keys;
  std::vector<Millis> starts;
  std::vector<Millis> ends;
  for (const uint32_t group : groups) {
    keys.push_back(windows.keys[group]);
    starts.push_back(windows.starts[group]);
    ends.push_back(windows.ends[group]);
  }
  const std::vector<MutableColumnPtr> key_columns = MakeColumns(key_type_);
  DecodeKeys(keys, key_columns);
  Batch batch{.size = groups.size(), .columns = {key_columns.begin(), key_columns.end()}};
  WEIR_RETURN_IF_ERROR(store_.AppendResults(groups, batch.columns));
  clock_.AppendColumns(starts, ends, batch);
  return batch;
}

}  // namespace weir
