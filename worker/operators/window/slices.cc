#include "worker/operators/window/slices.h"

#include <map>

#include "worker/operators/window/slice_sums.h"

namespace weir {
namespace {

// Files the slices and the timers of each key in one map, under their bounds and their times.
Status GatherByKey(StoredTables& tables, const std::string& maps) {
  const auto gather = [&](StoredTables::Entries slices, const StoredTables::Put& put) {
    for (StateEntry slice : slices) {
      // The late rows of such a group are in slices too.
      if (StartIn(slice.key) > LastOfWindow(slice.key)) continue;
      slice.item_key = slice.key.substr(WithoutBounds(slice.key).size());
      slice.key = WithoutBounds(slice.key);
      put(slice);
    }
    if (!slices.empty()) return OkStatus();
    return tables.Scan(kWindowEndsTable, [&](StoredTables::Entries timers) {
      for (const StateEntry& timer : timers)
        put({.group = timer.group, .key = WithoutBounds(timer.key), .item_key = OrderedBytes(timer.time)});
      return OkStatus();
    });
  };
  return tables.Derive(kGroupsTable, maps, gather, TableKind::kMaps);
}

// Whole windows need a timer each.
Status PutTimers(StoredTables::Entries windows, const StoredTables::Put& put) {
  for (const StateEntry& window : windows)
    put({.group = window.group, .key = window.key, .time = LastOfWindow(window.key)});
  return OkStatus();
}

class SliceSummer {
 public:
  SliceSummer(const WindowGrid& grid, const AggregateCalls& calls) : grid_(grid), calls_(calls) {}

  // Takes what GatherByKey has made. A key's earliest timer is that of its next window.
  Status SumUp(StoredTables::Entries items, const StoredTables::Put& put) {
    for (const StateEntry& item : items) {
      if (item.key != key_) PutWindows(put);
      key_ = item.key;
      group_ = item.group;
      const Millis time = LoadOrdered(item.item_key.data());
      if (item.item_key.size() == OrderedBytes::kSize) {
        passed_ = std::min(passed_, time - 1);
        continue;
      }
      starts_.push_back(time);
      states_.Add(item.value.bytes);
    }
    if (items.empty()) PutWindows(put);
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
    EncodeRows(Shared(sums), windows.size(), states_);
    for (const auto& [end, window] : windows)
      put({.group = group_, .key = KeyOf(key_, end), .value = {states_[window]}});
    passed_ = kMaxTime;
    starts_.clear();
    states_.Clear();
  }

  const WindowGrid& grid_;
  const AggregateCalls& calls_;
  // The key's windows up to here are closed.
  Millis passed_ = kMaxTime;
  KeyGroup group_ = 0;
  std::string key_;
  std::vector<Millis> starts_;
  ByteRows states_;
  Concatenator window_key_;
};

}  // namespace

Status AddMark(StoredTables& tables, const char* mark) {
  return tables.Add({mark, Type::Row({})}, TableKind::kValues).status();
}

bool IsSliced(OperatorContext& context, const WindowGrid& grid, bool calls_can_share) {
  // Slices that are far finer than the step would cost more than they save.
  constexpr Millis kMostSlicesPerStep = 16;
  return !grid.tumbles() && calls_can_share && grid.step() / grid.slice_width() <= kMostSlicesPerStep &&
         !(grid.cumulates() && context.spec.inputs(0).updating()) &&
         context.state.stored_tables().Find(kWholeWindowsMark) == nullptr;
}

bool SlidesDistinct(OperatorContext& context, const WindowGrid& grid) {
  return !grid.tumbles() && context.state.stored_tables().Find(kValuesByWindowMark) == nullptr;
}

Status FitSlicesToCalls(OperatorContext& context, const WindowGrid& grid) {
  constexpr char kGathered[] = "slices by key";
  StoredTables& tables = context.state.stored_tables();
  const StoredTable* groups = tables.Find(kGroupsTable);
  if (groups == nullptr || !groups->had_plain_folds.has_value()) return OkStatus();
  const bool was_sliced = IsSliced(context, grid, *groups->had_plain_folds);
  WEIR_RETURN_IF_ERROR(SliceSums::Forget(tables));
  WEIR_ASSIGN_OR_RETURN(const AggregateCalls calls,
                        AggregateCalls::Make(AggregateOf(context.spec, context.input_types[0])));
  if (was_sliced == IsSliced(context, grid, calls.can_share_slices())) return OkStatus();
  if (!was_sliced) return AddMark(tables, kWholeWindowsMark);
  SliceSummer summer(grid, calls);
  const StateLayout ends = tables.Find(kWindowEndsTable)->layout;
  WEIR_RETURN_IF_ERROR(GatherByKey(tables, kGathered));
  WEIR_RETURN_IF_ERROR(tables.Drop(kGroupsTable));
  WEIR_RETURN_IF_ERROR(tables.Drop(kWindowEndsTable));
  const auto sum_up = [&](auto items, const auto& put) { return summer.SumUp(items, put); };
  WEIR_RETURN_IF_ERROR(tables.Derive(kGathered, kGroupsTable, sum_up, TableKind::kValues));
  WEIR_RETURN_IF_ERROR(tables.Derive(kGroupsTable, kWindowEndsTable, PutTimers, TableKind::kTimers));
  tables.Find(kWindowEndsTable)->layout = ends;
  return tables.Drop(kGathered);
}

}  // namespace weir
