#include "worker/operators/window/slices.h"

#include <map>

#include "worker/operators/aggregate/group_store.h"

namespace weir {
namespace {

// An empty table, whose presence says that the groups are windows whatever the calls.
constexpr char kWholeWindowsMark[] = "whole-windows";

// The keys of groups and timers are (key, start, end).
constexpr size_t kSliceBoundsSize = 2 * OrderedBytes::kSize;

class SliceSummer {
 public:
  SliceSummer(const WindowGrid& grid, const AggregateCalls& calls) : grid_(grid), calls_(calls) {}

  // A key with slices has a timer for its next window. Whole windows need one each, and do not mind spare ones.
  Status AddTimers(StoredTables::Entries timers, const StoredTables::Put& put) {
    for (StateEntry timer : timers) {
      const std::string_view key = WithoutSuffix(timer.key, kSliceBoundsSize);
      const Millis last = grid_.LastEnd(timer.time);
      passed_ = std::min(passed_, timer.time - 1);
      for (Millis end = timer.time + 1; end <= last; end += grid_.step()) {
        timer.time = end - 1;
        timer.key = KeyOf(key, end);
        put(timer);
      }
    }
    return OkStatus();
  }

  // The slices of a key come one after another.
  Status SumUp(StoredTables::Entries slices, const StoredTables::Put& put) {
    for (const StateEntry& slice : slices) {
      const std::string_view key = WithoutSuffix(slice.key, kSliceBoundsSize);
      if (key != key_) PutWindows(put);
      key_ = key;
      group_ = slice.group;
      starts_.push_back(LoadOrdered(slice.key.data() + key.size()));
      states_.Add(slice.value.bytes);
    }
    if (slices.empty()) PutWindows(put);
    return OkStatus();
  }

 private:
  std::string_view KeyOf(std::string_view key, Millis end) {
    return window_key_(key, OrderedBytes(grid_.StartOf(end)), OrderedBytes(end));
  }

  void PutWindows(const StoredTables::Put& put) {
    // The number of each open window, by its end.
    std::map<Millis, uint32_t> windows;
    std::vector<uint32_t> from;
    std::vector<uint32_t> to;
    for (uint32_t slice = 0; slice < starts_.size() && passed_ != kMaxTime; ++slice) {
      const Millis last = grid_.LastEnd(starts_[slice]);
      for (Millis end = grid_.FirstEnd(std::max(starts_[slice], passed_ + 1)); end <= last; end += grid_.step()) {
        from.push_back(slice);
        to.push_back(windows.emplace(end, windows.size()).first->second);
      }
    }
    std::vector<std::string_view> views;
    states_.Views(views);
    const GroupColumns sums = calls_.EmptyGroups(windows.size());
    calls_.Merge(sums, DecodeBatch(calls_.state_type(), views).columns, from, to);
    EncodeRows(std::vector<ColumnPtr>(sums.begin(), sums.end()), windows.size(), states_);
    for (const auto& [end, window] : windows)
      put({.group = group_, .key = KeyOf(key_, end), .value = {states_[window]}});
    starts_.clear();
    states_.Clear();
  }

  const WindowGrid& grid_;
  const AggregateCalls& calls_;
  // Windows up to here are closed.
  Millis passed_ = kMaxTime;
  KeyGroup group_ = 0;
  std::string key_;
  std::vector<Millis> starts_;
  ByteRows states_;
  Concatenator window_key_;
};

}  // namespace

bool IsSliced(OperatorContext& context, const WindowGrid& grid, bool all_plain_folds) {
  // Slices that are far finer than the step would cost more than they save.
  constexpr Millis kMostSlicesPerStep = 16;
  return !grid.tumbles() && all_plain_folds && grid.step() / grid.slice_width() <= kMostSlicesPerStep &&
         !(grid.cumulates() && context.spec.inputs(0).updating()) &&
         context.state.stored_tables().Find(kWholeWindowsMark) == nullptr;
}

Status FitSlicesToCalls(OperatorContext& context) {
  const v1::Window& window = context.spec.window_aggregate().window();
  StoredTables& tables = context.state.stored_tables();
  const StoredTable* groups = tables.Find(kGroupsTable);
  if (groups == nullptr || !groups->had_plain_folds.has_value()) return OkStatus();
  if (window.kind() != v1::Window::HOP && window.kind() != v1::Window::CUMULATE) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const WindowGrid grid, WindowGrid::Make(context, window));
  WEIR_ASSIGN_OR_RETURN(const AggregateCalls calls,
                        AggregateCalls::Make(AggregateOf(context.spec, context.input_types[0])));
  const bool was_sliced = IsSliced(context, grid, *groups->had_plain_folds);
  if (was_sliced == IsSliced(context, grid, calls.all_plain_folds())) return OkStatus();
  if (!was_sliced) return tables.Add({kWholeWindowsMark, Type::Row({})}, TableKind::kValues).status();
  SliceSummer summer(grid, calls);
  WEIR_RETURN_IF_ERROR(
      tables.Rewrite(kWindowEndsTable, [&](auto timers, const auto& put) { return summer.AddTimers(timers, put); }));
  return tables.Rewrite(kGroupsTable, [&](auto slices, const auto& put) { return summer.SumUp(slices, put); });
}

}  // namespace weir
