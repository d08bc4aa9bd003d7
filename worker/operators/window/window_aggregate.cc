#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/cancel.h"
#include "worker/operators/window/slice_sums.h"
#include "worker/operators/window/slices.h"
#include "worker/operators/window/sliding_distinct.h"
#include "worker/operators/window/window_groups.h"
#include "worker/operators/window/windows.h"
#include "worker/state/timer_state.h"

namespace weir {

// A group's key is (key, start, end), of a window or of a slice. A timer has that of a window, and is
// at its last millisecond on the wall clock.
namespace {

// What the ways to group rows have in common: time, and the closing of windows in order.
class WindowAggregate : public Operator {
 public:
  WindowAggregate(OperatorContext& context, WindowClock clock, WindowGroups groups, TimerState& timers)
      : context_(context),
        clock_(std::move(clock)),
        groups_(std::move(groups)),
        timers_(timers),
        shuffle_keys_(context.key_group_count),
        keys_(context.key_group_count),
        due_(context.key_group_count),
        more_due_(context.key_group_count) {
    // After a restore onto a clock that is behind, rows would join windows whose entries count as expired.
    for (const StoredTable& table : context.state.stored_tables().all()) {
      if (table.clock && clock_.is_processing_time()) clock_.Reach(clock_.WhenPassed(*table.clock));
    }
  }

  Status Process(int /*input*/, const Batch& batch, Output& /*out*/) final {
    shuffle_keys_.Encode(batch, SpanOf(context_.spec.window_aggregate().keys()));
    WEIR_RETURN_IF_ERROR(Add(batch, clock_.is_processing_time() ? kMinTime : clock_.PassedAt(context_.watermark)));
    return AddChosen(batch);
  }

  Status AdvanceTo(Millis watermark, Output& out) final {
    return clock_.is_processing_time() && watermark != kMaxTime ? OkStatus()
                                                                : CloseUpTo(clock_.PassedAt(watermark), out);
  }
  Millis OutputWatermark(Millis watermark) const final { return clock_.BeforeOpenWindows(watermark); }
  Millis NextWakeUp() const final {
    return clock_.is_processing_time() ? clock_.WhenPassed(timers_.earliest()) : kMaxTime;
  }
  Status WakeUp(Millis now, Output& out) final {
    clock_.Reach(now);
    return CloseUpTo(clock_.PassedAt(now - 1), out);
  }

 protected:
  // Calls Choose for each row and group. Windows up to `passed` are closed.
  virtual Status Add(const Batch& batch, Millis passed) = 0;
  // The windows all end at the same time.
  virtual Status Close(const WindowList& windows, Output& out) = 0;
  // All windows up to `passed` have closed.
  virtual void ExpireUpTo(Millis passed) { groups_.store().ExpireUpTo(passed); }
  [[nodiscard]] virtual size_t WindowsPerStep() const { return kMostWindowsPerStep; }

  Status CloseWhole(const WindowList& windows, SlidingDistinct* sliding, Output& out) {
    GroupStore& store = groups_.store();
    WEIR_RETURN_IF_ERROR(store.Load(windows.keys, Access::kRead));
    store.Erase();
    if (sliding != nullptr) WEIR_RETURN_IF_ERROR(sliding->Close(windows, store.groups()));
    WEIR_RETURN_IF_ERROR(groups_.EmitLoaded(windows, out));
    return store.EraseValues(windows.keys);
  }

  // The group from `start` to `end` is first needed by the window from `window_start` to `window_end`.
  void Choose(uint32_t row, Millis start, Millis end, Millis window_start, Millis window_end) {
    chosen_.push_back(row);
    first_windows_.emplace_back(window_start, window_end);
    keys_.Add(shuffle_keys_.group(row), shuffle_keys_[row], OrderedBytes(start), OrderedBytes(end));
  }
  size_t chosen_count() const { return chosen_.size(); }

  Status AddChosen(const Batch& batch) {
    const bool all = chosen_.size() == batch.size && std::ranges::adjacent_find(chosen_) == chosen_.end();
    WEIR_RETURN_IF_ERROR(groups_.Add(all ? batch : batch.Take(chosen_), keys_));
    for (const uint32_t i : groups_.opened())
      Schedule(keys_.group(i), WithoutBounds(keys_[i]), first_windows_[i].first, first_windows_[i].second);
    chosen_.clear();
    first_windows_.clear();
    keys_.Clear();
    return OkStatus();
  }

  void Schedule(KeyGroup group, std::string_view key, Millis start, Millis end) {
    timers_.Add(end - 1, group, timer_key_(key, OrderedBytes(start), OrderedBytes(end)));
  }

  // A row from a combiner stands for several.
  void CountLate(const Batch& batch, uint32_t row) {
    const v1::WindowAggregateSpec& spec = context_.spec.window_aggregate();
    const size_t count_column = batch.columns.size() - groups_.store().calls().brief_columns().size();
    context_.dropped.Late(0, batch, row, spec.has_combined_from() ? batch.column(count_column).at<int64_t>(row) : 1);
  }

  OperatorContext& context() { return context_; }
  WindowClock& clock() { return clock_; }
  WindowGroups& groups() { return groups_; }
  [[nodiscard]] const Keys& shuffle_keys() const { return shuffle_keys_; }

  static constexpr size_t kMostWindowsPerStep = 1024;

 private:
  // One end at a time, since closing a window can open the next.
  Status CloseUpTo(Millis passed, Output& out) {
    while (timers_.earliest() <= passed) {
      WEIR_RETURN_IF_ERROR(timers_.TakeDue(passed, 1, due_.keys, due_.ends));
      if (due_.keys.size() == 0) break;
      const Millis last = due_.ends[0];
      WEIR_RETURN_IF_ERROR(timers_.TakeDue(last, WindowsPerStep() - 1, more_due_, due_.ends));
      for (size_t i = 0; i < more_due_.size(); ++i) due_.keys.AddFrom(more_due_, i);
      due_.ends.assign(due_.keys.size(), last + 1);
      due_.starts.resize(due_.keys.size());
      for (size_t i = 0; i < due_.keys.size(); ++i) due_.starts[i] = StartIn(due_.keys[i]);
      WEIR_RETURN_IF_ERROR(Close(due_, out));
      ExpireUpTo(last - 1);
      WEIR_RETURN_IF_ERROR(CheckCancelled());
      WEIR_RETURN_IF_ERROR(context_.state.Maintain());
      if (timers_.earliest() <= passed && context_.turn.ShouldPause()) return OkStatus();
    }
    if (passed != kMaxTime) ExpireUpTo(passed);
    return OkStatus();
  }

  OperatorContext& context_;
  WindowClock clock_;
  WindowGroups groups_;
  TimerState& timers_;
  Keys shuffle_keys_;
  Keys keys_;
  std::vector<uint32_t> chosen_;
  std::vector<std::pair<Millis, Millis>> first_windows_;
  WindowList due_;
  Keys more_due_;
  Concatenator timer_key_;
};

// For rows that bring their window.
class AttachedAggregate final : public WindowAggregate {
 public:
  using WindowAggregate::WindowAggregate;

 private:
  Status Add(const Batch& batch, Millis passed) override {
    const v1::Window& window = context().spec.window_aggregate().window();
    WEIR_RETURN_IF_ERROR(EventTimes(batch.column(window.start_column()), starts_));
    WEIR_RETURN_IF_ERROR(EventTimes(batch.column(window.end_column()), ends_));
    for (uint32_t row = 0; row < batch.size; ++row) {
      ends_[row] - 1 <= passed ? CountLate(batch, row)
                               : Choose(row, starts_[row], ends_[row], starts_[row], ends_[row]);
    }
    return OkStatus();
  }

  Status Close(const WindowList& windows, Output& out) override { return CloseWhole(windows, nullptr, out); }

  std::vector<Millis> starts_;
  std::vector<Millis> ends_;
};

// With `sums`, a row goes to one slice, which overlapping windows share. Otherwise it goes to each of its windows.
class GridAggregate final : public WindowAggregate {
 public:
  GridAggregate(OperatorContext& context, const WindowGrid& grid, WindowGroups groups, TimerState& timers,
                std::optional<SliceSums> sums, std::optional<SlidingDistinct> sliding)
      : WindowAggregate(context, grid.clock(), std::move(groups), timers),
        grid_(grid),
        sums_(std::move(sums)),
        sliding_(std::move(sliding)) {}

 private:
  // The windows of the times from `from` up to `until`. Most rows share them with the row before.
  struct Place {
    Millis from = 0;
    Millis until = 0;
    // The first that is open, and the last.
    Millis first_start = 0;
    Millis first_end = 0;
    Millis last_end = 0;
  };

  [[nodiscard]] Place PlaceOf(Millis time, Millis passed) const {
    Place place = {.from = grid_.SliceStart(time), .last_end = grid_.LastEnd(time)};
    place.until = place.from + grid_.slice_width();
    if (place.last_end - 1 <= passed) return place;
    place.first_end = grid_.FirstEnd(std::max(time, passed + 1));
    place.first_start = grid_.StartOf(place.first_end);
    return place;
  }

  Status Add(const Batch& batch, Millis passed) override {
    WEIR_RETURN_IF_ERROR(clock().TimesOf(batch, times_));
    admitted_.clear();
    Place place;
    for (uint32_t row = 0; row < batch.size; ++row) {
      const Millis time = times_[row];
      if (time < place.from || time >= place.until) place = PlaceOf(time, passed);
      if (place.last_end <= time) continue;
      if (place.last_end - 1 <= passed) {
        CountLate(batch, row);
        continue;
      }
      if (sliding_) admitted_.push_back(row);
      if (sums_) {
        ChooseSlice(row, place);
      } else {
        WEIR_RETURN_IF_ERROR(ChooseWindows(batch, row, place));
      }
    }
    if (sums_) WEIR_RETURN_IF_ERROR(sums_->EndRows());
    return sliding_ ? sliding_->Add(batch, shuffle_keys(), times_, admitted_, passed) : OkStatus();
  }

  void ChooseSlice(uint32_t row, const Place& place) {
    const Millis end = place.first_end;
    // The earlier slices of CUMULATE are gone, so a row that is behind joins the first that is open.
    const Millis slice = grid_.cumulates() ? end - grid_.step() : place.from;
    Choose(row, slice, slice + grid_.slice_width(), place.first_start, end);
    if (sums_->NoteRow(shuffle_keys().group(row), shuffle_keys()[row], slice, end))
      Choose(row, end, end, place.first_start, end);
  }

  Status ChooseWindows(const Batch& batch, uint32_t row, const Place& place) {
    constexpr size_t kMostChosen = 16384;
    Millis start = place.first_start;
    for (Millis end = place.first_end; end <= place.last_end; end += grid_.step()) {
      if (chosen_count() >= kMostChosen) {
        WEIR_RETURN_IF_ERROR(AddChosen(batch));
        WEIR_RETURN_IF_ERROR(CheckCancelled());
        WEIR_RETURN_IF_ERROR(context().state.Maintain());
      }
      Choose(row, start, end, start, end);
      if (!grid_.cumulates()) start += grid_.step();
    }
    return OkStatus();
  }

  Status Close(const WindowList& windows, Output& out) override {
    if (!sums_) return CloseWhole(windows, sliding_ ? &*sliding_ : nullptr, out);
    GroupStore& store = groups().store();
    WEIR_ASSIGN_OR_RETURN(store.groups(), sums_->Close(windows, store, goes_on_));
    if (sliding_) WEIR_RETURN_IF_ERROR(sliding_->Close(windows, store.groups()));
    const Millis next_end = windows.ends[0] + grid_.step();
    const Millis next_start = grid_.StartOf(next_end);
    for (size_t i = 0; i < goes_on_.size(); ++i) {
      if (goes_on_[i] != 0) Schedule(windows.keys.group(i), WithoutBounds(windows.keys[i]), next_start, next_end);
    }
    return groups().EmitLoaded(windows, out);
  }

  void ExpireUpTo(Millis passed) override {
    WindowAggregate::ExpireUpTo(passed);
    if (sums_) sums_->ExpireUpTo(passed);
    if (sliding_) sliding_->ExpireUpTo(passed);
  }

  [[nodiscard]] size_t WindowsPerStep() const override {
    return sums_ ? std::min(sums_->windows_per_step(), kMostWindowsPerStep) : kMostWindowsPerStep;
  }

  const WindowGrid grid_;
  std::optional<SliceSums> sums_;
  std::optional<SlidingDistinct> sliding_;
  std::vector<Millis> times_;
  std::vector<uint32_t> admitted_;
  std::vector<uint8_t> goes_on_;
};

StatusOr<TimerState*> DeclareWindowEnds(OperatorContext& context, const Type& key_type) {
  return context.state.DeclareTimers(kWindowEndsTable, key_type, StateLayout{.key = part::KeysAndWindow(key_type)});
}

OperatorOr MakeAttachedAggregate(OperatorContext& context, const v1::Window& window) {
  WEIR_ASSIGN_OR_RETURN(const WindowClock clock, WindowClock::Make(context, window));
  if (window.processing_time()) return InvalidArgument("malformed job graph: attached windows need event time");
  WEIR_RETURN_IF_ERROR(context.CheckTimeColumn(0, window.start_column()));
  WEIR_ASSIGN_OR_RETURN(WindowGroups groups, WindowGroups::Make(context, clock));
  WEIR_ASSIGN_OR_RETURN(TimerState* const timers, DeclareWindowEnds(context, groups.key_type()));
  return std::make_unique<AttachedAggregate>(context, clock, std::move(groups), *timers);
}

OperatorOr MakeGridAggregate(OperatorContext& context, const v1::Window& window) {
  WEIR_ASSIGN_OR_RETURN(const WindowGrid grid, WindowGrid::Make(context, window));
  WEIR_RETURN_IF_ERROR(FitSlicesToCalls(context, grid));
  const bool slides_distinct = SlidesDistinct(context, grid);
  WEIR_ASSIGN_OR_RETURN(WindowGroups groups, WindowGroups::Make(context, grid.clock(), slides_distinct));
  WEIR_ASSIGN_OR_RETURN(TimerState* const timers, DeclareWindowEnds(context, groups.key_type()));
  const AggregateCalls& calls = groups.store().calls();
  std::optional<SliceSums> sums;
  if (IsSliced(context, grid, calls.can_share_slices())) {
    WEIR_ASSIGN_OR_RETURN(sums, SliceSums::Make(context, grid, groups.key_type(), calls.state_type()));
  }
  std::optional<SlidingDistinct> sliding;
  if (slides_distinct && std::ranges::any_of(calls.calls(), &BoundCall::slides_distinct)) {
    WEIR_ASSIGN_OR_RETURN(sliding, SlidingDistinct::Make(context, grid, groups));
  }
  return std::make_unique<GridAggregate>(context, grid, std::move(groups), *timers, std::move(sums),
                                         std::move(sliding));
}

}  // namespace

OperatorOr MakeWindowAggregate(OperatorContext& context) {
  const v1::Window& window = context.spec.window_aggregate().window();
  if (window.kind() == v1::Window::SESSION) return MakeSessionAggregate(context);
  return window.kind() == v1::Window::ATTACHED ? MakeAttachedAggregate(context, window)
                                               : MakeGridAggregate(context, window);
}

}  // namespace weir
