#include "worker/operators/window/slice_sums.h"

#include <algorithm>
#include <utility>

#include "common/base/cancel.h"

namespace weir {
namespace {

constexpr char kCursorsTable[] = "slice-cursors";
constexpr char kTailsTable[] = "slice-tails";

}  // namespace

SliceSums::SliceSums(OperatorContext& context, WindowGrid grid)
    : context_(&context),
      grid_(std::move(grid)),
      keys_(context.key_group_count),
      slice_keys_(context.key_group_count),
      tail_keys_(context.key_group_count),
      outdated_(context.key_group_count) {}

StatusOr<SliceSums> SliceSums::Make(OperatorContext& context, const WindowGrid& grid, const Type& key_type,
                                    const Type& state_type) {
  // Up to here, reading all slices costs no more than keeping sums.
  constexpr Millis kMostStepsOfShortWindow = 8;
  SliceSums sums(context, grid);
  const Millis steps = grid.size() / grid.step();
  if (grid.cumulates() || steps <= kMostStepsOfShortWindow) return sums;
  sums.margin_ = steps / 4 * grid.step();
  TableDescriptor table = {.key_type = key_type, .layout = OpaqueLayout(state_type), .own_clock = true};
  table.name = kCursorsTable;
  WEIR_ASSIGN_OR_RETURN(sums.cursors_, context.state.DeclareValues(table));
  table.name = kTailsTable;
  WEIR_ASSIGN_OR_RETURN(sums.tails_, context.state.DeclareValues(table));
  return sums;
}

Status SliceSums::Forget(StoredTables& tables) {
  WEIR_RETURN_IF_ERROR(tables.Drop(kCursorsTable));
  return tables.Drop(kTailsTable);
}

size_t SliceSums::windows_per_step() const {
  constexpr Millis kSlicesPerStep = 1 << 17;
  constexpr Millis kFewestWindows = 32;
  const Millis slices = grid_.cumulates() ? 1 : grid_.size() / grid_.slice_width();
  return std::max(kSlicesPerStep / slices, kFewestWindows);
}

Millis SliceSums::PivotOf(Millis end) const {
  const Millis latest = end - margin_;
  return latest - FloorMod(latest - grid_.SliceStart(0), grid_.size() - margin_);
}

bool SliceSums::NoteLateRow(KeyGroup group, std::string_view key, Millis slice, Millis end) {
  // A group cannot take the retraction of a row that it does not have.
  if (slice >= PivotOf(end) && !context_->spec.inputs(0).updating()) return true;
  outdated_.Add(group, key);
  return false;
}

Status SliceSums::EndRows() {
  if (outdated_.size() == 0) return OkStatus();
  WEIR_RETURN_IF_ERROR(cursors_->Find(outdated_, Access::kRead, cursor_handles_));
  for (const ValueState::Handle handle : cursor_handles_) cursors_->Erase(handle);
  outdated_.Clear();
  return OkStatus();
}

Status SliceSums::LoadGroups(const Keys& keys, Millis start, Millis end, Access access, GroupStore& store) {
  slice_keys_.Clear();
  for (size_t i = 0; i < keys.size(); ++i)
    slice_keys_.Add(keys.group(i), keys[i], OrderedBytes(start), OrderedBytes(end));
  WEIR_RETURN_IF_ERROR(store.Load(slice_keys_, access));
  FirstRowNumbers(keys.size(), filled_);
  std::erase_if(filled_, [&](uint32_t i) { return store.row_count(i) == 0; });
  return OkStatus();
}

Status SliceSums::LoadSlice(const Keys& keys, Millis slice, Access access, GroupStore& store) {
  return LoadGroups(keys, slice, slice + grid_.slice_width(), access, store);
}

void SliceSums::AddLoaded(const GroupColumns& sums, GroupStore& store) const {
  store.calls().Merge(sums, Shared(store.groups()), filled_, filled_);
}

StatusOr<GroupColumns> SliceSums::Close(const WindowList& windows, GroupStore& store, std::vector<uint8_t>& goes_on) {
  keys_.Clear();
  for (size_t i = 0; i < windows.keys.size(); ++i) keys_.Add(windows.keys.group(i), WithoutBounds(windows.keys[i]));
  goes_on.assign(keys_.size(), 0);
  return cursors_ == nullptr ? ReadAll(windows.ends[0], store, goes_on) : Slide(windows.ends[0], store, goes_on);
}

StatusOr<GroupColumns> SliceSums::ReadAll(Millis end, GroupStore& store, std::vector<uint8_t>& goes_on) {
  const Millis start = grid_.StartOf(end);
  const Millis next_start = grid_.StartOf(end + grid_.step());
  // CUMULATE carries all that came before in its latest slice.
  const Millis first = grid_.cumulates() ? std::max(start, end - (2 * grid_.step())) : start;
  GroupColumns sums = store.calls().EmptyGroups(keys_.size());
  for (Millis slice = first; slice < end; slice += grid_.slice_width()) {
    const bool carries = grid_.cumulates() && slice + grid_.step() == end && slice >= next_start;
    WEIR_RETURN_IF_ERROR(LoadSlice(keys_, slice, carries ? Access::kWrite : Access::kRead, store));
    AddLoaded(sums, store);
    for (const uint32_t i : filled_) goes_on[i] |= slice >= next_start ? 1 : 0;
    if (carries) {
      store.groups() = sums;
      store.Store();
    } else if (slice < next_start || grid_.cumulates()) {
      store.Erase();
    }
  }
  return sums;
}

StatusOr<GroupColumns> SliceSums::Slide(Millis end, GroupStore& store, std::vector<uint8_t>& goes_on) {
  const AggregateCalls& calls = store.calls();
  WEIR_RETURN_IF_ERROR(FindCursors(end, store));
  std::vector<std::string_view> fronts;
  fronts.reserve(keys_.size());
  for (const ValueState::Handle handle : cursor_handles_) fronts.push_back(handle.value().substr(OrderedBytes::kSize));
  std::vector<std::string_view> unread = fronts;
  GroupColumns sums = calls.DecodeGroups(unread);
  for (size_t i = 0; i < keys_.size(); ++i) fronts[i].remove_suffix(unread[i].size());
  const GroupColumns backs = calls.DecodeGroups(unread);

  WEIR_RETURN_IF_ERROR(LoadGroups(keys_, end, end, Access::kRead, store));
  AddLoaded(backs, store);
  store.Erase();
  for (Millis slice = end - grid_.step(); slice < end; slice += grid_.slice_width()) {
    WEIR_RETURN_IF_ERROR(LoadSlice(keys_, slice, Access::kRead, store));
    AddLoaded(backs, store);
  }
  FirstRowNumbers(keys_.size(), filled_);
  calls.Merge(sums, Shared(backs), filled_, filled_);

  std::vector<int64_t> rows_left(RowCounts(sums), RowCounts(sums) + keys_.size());
  const Millis next_end = end + grid_.step();
  const bool pivot_stays = PivotOf(next_end) == PivotOf(end);
  for (Millis slice = grid_.StartOf(end); slice < grid_.StartOf(next_end); slice += grid_.slice_width()) {
    WEIR_RETURN_IF_ERROR(LoadSlice(keys_, slice, Access::kRead, store));
    for (const uint32_t i : filled_) rows_left[i] -= store.row_count(i);
    store.Erase();
    if (!pivot_stays) continue;
    WEIR_RETURN_IF_ERROR(FindTails(Access::kRead));
    for (size_t i = 0; i < filled_.size(); ++i) fronts[filled_[i]] = tail_handles_[i].value();
  }

  EncodeRows(Shared(backs), keys_.size(), backs_);
  for (size_t i = 0; i < keys_.size(); ++i) {
    goes_on[i] = rows_left[i] > 0 ? 1 : 0;
    if (pivot_stays) PutCursor(cursor_handles_[i], next_end, fronts[i], backs_[i]);
  }
  return sums;
}

Status SliceSums::FindCursors(Millis end, GroupStore& store) {
  WEIR_RETURN_IF_ERROR(cursors_->Find(keys_, Access::kRead, cursor_handles_));
  Keys lacking(context_->key_group_count);
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (!cursor_handles_[i].value().starts_with(OrderedBytes(end))) lacking.AddFrom(keys_, i);
  }
  if (lacking.size() == 0) return OkStatus();
  WEIR_RETURN_IF_ERROR(MakeCursors(lacking, end, store));
  return cursors_->Find(keys_, Access::kRead, cursor_handles_);
}

// The sums are kept as bytes, since columns would keep the strings of every slice alive.
Status SliceSums::MakeCursors(const Keys& keys, Millis end, GroupStore& store) {
  // The slices themselves have these rows.
  WEIR_RETURN_IF_ERROR(LoadGroups(keys, end, end, Access::kRead, store));
  store.Erase();

  const Millis pivot = PivotOf(end);
  std::vector<std::string> fronts(keys.size(), std::string(store.empty_group()));
  std::vector<std::string> backs = fronts;
  std::vector<std::string_view> later;
  std::vector<uint32_t> places;
  for (Millis slice = end - grid_.step() - grid_.slice_width(); slice >= grid_.StartOf(end);
       slice -= grid_.slice_width()) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    WEIR_RETURN_IF_ERROR(context_->state.Maintain());
    WEIR_RETURN_IF_ERROR(LoadSlice(keys, slice, Access::kRead, store));
    if (filled_.empty()) continue;
    std::vector<std::string>& sums = slice < pivot ? fronts : backs;
    later.clear();
    for (const uint32_t i : filled_) later.emplace_back(sums[i]);
    if (slice < pivot) {
      WEIR_RETURN_IF_ERROR(FindTails(Access::kAppend));
      for (size_t i = 0; i < later.size(); ++i) tails_->Put(tail_handles_[i], later[i], grid_.LastEnd(slice) - 1);
    }
    FirstRowNumbers(filled_.size(), places);
    store.calls().Merge(store.groups(), Shared(store.calls().DecodeGroups(later)), places, filled_);
    const ByteRows& encoded = store.Encode();
    for (const uint32_t i : filled_) sums[i] = encoded[i];
  }
  WEIR_RETURN_IF_ERROR(cursors_->Find(keys, Access::kWrite, cursor_handles_));
  for (size_t i = 0; i < keys.size(); ++i) PutCursor(cursor_handles_[i], end, fronts[i], backs[i]);
  return OkStatus();
}

Status SliceSums::FindTails(Access access) {
  tail_keys_.Clear();
  for (const uint32_t i : filled_) tail_keys_.AddFrom(slice_keys_, i);
  return tails_->Find(tail_keys_, access, tail_handles_);
}

void SliceSums::PutCursor(ValueState::Handle handle, Millis end, std::string_view front, std::string_view back) {
  cursors_->Put(handle, cursor_(OrderedBytes(end), front, back), end - 1);
}

void SliceSums::ExpireUpTo(Millis passed) {
  if (cursors_ == nullptr) return;
  cursors_->ExpireUpTo(passed);
  tails_->ExpireUpTo(passed);
}

}  // namespace weir
