#include "worker/operators/window/sliding_distinct.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace weir {

SlidingDistinct::SlidingDistinct(OperatorContext& context, WindowGrid grid, AggregateCalls calls)
    : context_(&context),
      grid_(std::move(grid)),
      all_calls_(std::move(calls)),
      retracts_(context.spec.inputs(0).updating()),
      value_keys_(context.key_group_count),
      window_keys_(context.key_group_count),
      windows_(context.key_group_count) {}

StatusOr<SlidingDistinct> SlidingDistinct::Make(OperatorContext& context, const WindowGrid& grid,
                                                WindowGroups& groups) {
  StateLayout changes = groups.store().layout();
  WEIR_ASSIGN_OR_RETURN(AggregateCalls calls, AggregateCalls::Make(*changes.aggregate, context.eval.wraps));
  SlidingDistinct sliding(context, grid, std::move(calls));
  const Type& key_type = groups.key_type();
  for (size_t i = 0; i < sliding.all_calls_.calls().size(); ++i) {
    const BoundCall& call = sliding.all_calls_.calls()[i];
    if (!call.slides_distinct()) continue;
    const TableDescriptor slices = {
        .name = fmt::format("distinct-slices-{}", i),
        .key_type = Type::Row({{"group", key_type}, {"value", call.argument_types}}),
        .layout = {.key = {part::Keys(key_type), part::Keys(Numbered(call.argument_types, "value"))},
                   .value = {part::Bytes()},
                   .call = i},
        .own_clock = true};
    WEIR_ASSIGN_OR_RETURN(ValueState* const table, context.state.DeclareValues(slices));
    sliding.calls_.push_back({i, table});
  }
  changes.key = {part::Keys(key_type), part::Ordered("end", Type::Timestamp(3))};
  WEIR_ASSIGN_OR_RETURN(sliding.changes_,
                        context.state.DeclareValues(
                            {.name = "distinct-changes", .key_type = key_type, .layout = changes, .own_clock = true}));
  sliding.no_changes_ = groups.store().empty_group();
  return sliding;
}

Status SlidingDistinct::Add(const Batch& batch, const Keys& keys, std::span<const Millis> times, Rows rows,
                            Millis passed) {
  if (rows.empty()) return OkStatus();
  first_open_ = passed == kMinTime ? kMinTime : grid_.FirstEnd(passed + 1);
  for (const Call& call : calls_) {
    rows_.assign(rows.begin(), rows.end());
    WEIR_RETURN_IF_ERROR(AddTo(call, batch, keys, times));
  }
  return OkStatus();
}

Status SlidingDistinct::AddTo(const Call& call, const Batch& batch, const Keys& keys, std::span<const Millis> times) {
  const BoundCall& bound = all_calls_.calls()[call.index];
  bound.Choose(batch, rows_);
  EncodeKeys(bound.ArgumentsIn(batch), batch.size, encoded_);
  value_keys_.Clear();
  for (const uint32_t row : rows_) value_keys_.Add(keys.group(row), keys[row], encoded_[row]);
  WEIR_RETURN_IF_ERROR(call.slices->Find(value_keys_, Access::kWrite, handles_));

  window_keys_.Clear();
  changing_rows_.clear();
  signs_.clear();
  for (size_t i = 0; i < rows_.size(); ++i) {
    const uint32_t row = rows_[i];
    const bool leaves = IsRetraction(batch.change(row));
    const Reach reach = Count(*call.slices, handles_[i], times[row], leaves);
    if (reach.empty()) continue;
    for (const auto& [end, enters] : {std::pair(reach.first, !leaves), std::pair(reach.last + grid_.step(), leaves)}) {
      window_keys_.Add(keys.group(row), keys[row], OrderedBytes(end));
      changing_rows_.push_back(row);
      signs_.push_back(enters ? Change::kInsert : Change::kDelete);
    }
  }
  return changing_rows_.empty() ? OkStatus() : ApplyChanges(bound, batch);
}

SlidingDistinct::Reach SlidingDistinct::Count(ValueState& table, ValueState::Handle handle, Millis time, bool leaves) {
  constexpr Reach kNone = {.first = 1, .last = 0};
  Millis expiry = grid_.LastEnd(time) - 1;
  slices_.clear();
  if (handle.exists()) {
    expiry = std::max(expiry, Load<Millis>(handle.value().data()));
    for (size_t at = sizeof(Millis); at < handle.value().size(); at += sizeof(Slice))
      slices_.push_back(Load<Slice>(handle.value().data() + at));
  }

  const Millis start = grid_.FirstAlike(time);
  const size_t place = std::ranges::lower_bound(slices_, start, {}, &Slice::start) - slices_.begin();
  const auto at = [&](size_t slice) { return slices_.begin() + static_cast<ptrdiff_t>(slice); };
  const bool is_known = place < slices_.size() && slices_[place].start == start;
  if (is_known ? !retracts_ : leaves) return kNone;
  if (!is_known) slices_.insert(at(place), {start});
  const int64_t rows = slices_[place].rows += leaves ? -1 : 1;
  const Reach reach = rows == (leaves ? 0 : 1) ? OnlyOf(place) : kNone;
  if (rows == 0) slices_.erase(at(place));
  if (!retracts_) {
    // No slice ever goes, so one that adds no window need not be kept.
    if (reach.empty()) return kNone;
    while (place + 1 < slices_.size() && OnlyOf(place + 1).empty()) slices_.erase(at(place + 1));
    if (place > 0 && OnlyOf(place - 1).empty()) slices_.erase(at(place - 1));
  }
  const auto is_open = [&](const Slice& slice) { return grid_.LastEnd(slice.start) >= first_open_; };
  slices_.erase(slices_.begin(), std::ranges::find_if(slices_, is_open));
  const std::string_view stored(reinterpret_cast<const char*>(slices_.data()), slices_.size() * sizeof(Slice));
  table.Put(handle, value_(std::string_view(reinterpret_cast<const char*>(&expiry), sizeof(expiry)), stored), expiry);
  return reach;
}

SlidingDistinct::Reach SlidingDistinct::OnlyOf(size_t slice) const {
  Reach reach = {std::max(grid_.FirstEnd(slices_[slice].start), first_open_), grid_.LastEnd(slices_[slice].start)};
  if (slice > 0) reach.first = std::max(reach.first, grid_.LastEnd(slices_[slice - 1].start) + grid_.step());
  if (slice + 1 < slices_.size())
    reach.last = std::min(reach.last, grid_.FirstEnd(slices_[slice + 1].start) - grid_.step());
  return reach;
}

Status SlidingDistinct::ApplyChanges(const BoundCall& call, const Batch& batch) {
  windows_.Build(window_keys_);
  WEIR_ASSIGN_OR_RETURN(const GroupColumns changes, LoadChanges(windows_.keys(), Access::kWrite));
  FirstRowNumbers(changing_rows_.size(), rows_);
  call.function.fold->Add(StateOf(call, changes), {batch.Select(call.arguments).Take(changing_rows_).columns, rows_,
                                                   windows_.ids().data(), signs_.data()});
  StoreChanges(windows_.keys(), changes);
  return OkStatus();
}

StatusOr<GroupColumns> SlidingDistinct::LoadChanges(const Keys& windows, Access access) {
  WEIR_RETURN_IF_ERROR(changes_->Find(windows, access, handles_));
  std::vector<std::string_view> stored;
  stored.reserve(handles_.size());
  for (const ValueState::Handle handle : handles_) stored.push_back(handle.exists() ? handle.value() : no_changes_);
  return all_calls_.DecodeGroups(stored);
}

void SlidingDistinct::StoreChanges(const Keys& windows, const GroupColumns& changes) {
  EncodeRows(Shared(changes), windows.size(), encoded_);
  for (size_t i = 0; i < windows.size(); ++i) changes_->Put(handles_[i], encoded_[i], LastOfWindow(windows[i]));
}

void SlidingDistinct::Merge(const GroupColumns& into, const GroupColumns& from) {
  FirstRowNumbers(from[0]->size(), rows_);
  for (const Call& call : calls_) {
    const BoundCall& bound = all_calls_.calls()[call.index];
    bound.function.fold->Merge(StateOf(bound, into), Shared(StateOf(bound, from)), rows_, rows_);
  }
}

Status SlidingDistinct::Close(const WindowList& windows, const GroupColumns& groups) {
  const auto load = [&](Millis end, Access access) {
    window_keys_.Clear();
    for (size_t i = 0; i < windows.keys.size(); ++i)
      window_keys_.Add(windows.keys.group(i), WithoutBounds(windows.keys[i]), OrderedBytes(end));
    return LoadChanges(window_keys_, access);
  };
  WEIR_ASSIGN_OR_RETURN(const GroupColumns totals, load(windows.ends[0], Access::kRead));
  Merge(groups, totals);
  WEIR_ASSIGN_OR_RETURN(const GroupColumns next, load(windows.ends[0] + grid_.step(), Access::kWrite));
  Merge(next, totals);
  StoreChanges(window_keys_, next);
  return OkStatus();
}

void SlidingDistinct::ExpireUpTo(Millis passed) {
  for (const Call& call : calls_) call.slices->ExpireUpTo(passed);
  changes_->ExpireUpTo(passed);
}

}  // namespace weir
