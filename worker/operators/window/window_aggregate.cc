#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/operators/window/slices.h"
#include "worker/operators/window/window_groups.h"
#include "worker/operators/window/windows.h"
#include "worker/state/timer_state.h"

namespace weir {

// A group's key is (key, start, end), of a window or of a slice. A timer has that of a window, and is
// at its last millisecond on the wall clock.
namespace {

constexpr size_t kBoundsSize = 2 * OrderedBytes::kSize;

std::string_view KeyPart(std::string_view key) { return WithoutSuffix(key, kBoundsSize); }
Millis StartPart(std::string_view key) { return LoadOrdered(key.data() + key.size() - kBoundsSize); }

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
        more_due_(context.key_group_count) {}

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
  Status WakeUp(Millis now, Output& out) final { return CloseUpTo(clock_.PassedAt(now - 1), out); }

 protected:
  // Calls Choose for each row and group. Windows up to `passed` are closed.
  virtual Status Add(const Batch& batch, Millis passed) = 0;
  // The windows all end at the same time.
  virtual Status Close(const WindowList& windows, Output& out) { return groups_.EmitAndErase(windows, out); }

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
      Schedule(keys_.group(i), KeyPart(keys_[i]), first_windows_[i].first, first_windows_[i].second);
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

 private:
  // One end at a time, since closing a window can open the next.
  Status CloseUpTo(Millis passed, Output& out) {
    constexpr size_t kWindowsPerStep = 1024;
    while (timers_.earliest() <= passed) {
      WEIR_RETURN_IF_ERROR(timers_.TakeDue(passed, 1, due_.keys, due_.ends));
      if (due_.keys.size() == 0) break;
      const Millis last = due_.ends[0];
      WEIR_RETURN_IF_ERROR(timers_.TakeDue(last, kWindowsPerStep, more_due_, due_.ends));
      for (size_t i = 0; i < more_due_.size(); ++i) due_.keys.AddFrom(more_due_, i);
      due_.ends.assign(due_.keys.size(), last + 1);
      due_.starts.resize(due_.keys.size());
      for (size_t i = 0; i < due_.keys.size(); ++i) due_.starts[i] = StartPart(due_.keys[i]);
      WEIR_RETURN_IF_ERROR(Close(due_, out));
      if (more_due_.size() == kWindowsPerStep) WEIR_RETURN_IF_ERROR(context_.state.Maintain());
    }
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

  std::vector<Millis> starts_;
  std::vector<Millis> ends_;
};

// If `sliced`, a row goes to one slice, which overlapping windows share. Otherwise it goes to each of its windows.
class GridAggregate final : public WindowAggregate {
 public:
  GridAggregate(OperatorContext& context, const WindowGrid& grid, WindowGroups groups, TimerState& timers, bool sliced)
      : WindowAggregate(context, grid.clock(), std::move(groups), timers),
        grid_(grid),
        sliced_(sliced),
        slices_(context.key_group_count) {}

 private:
  Status Add(const Batch& batch, Millis passed) override {
    WEIR_RETURN_IF_ERROR(clock().TimesOf(batch, times_));
    for (uint32_t row = 0; row < batch.size; ++row) {
      const Millis time = times_[row];
      const Millis last = grid_.LastEnd(time);
      if (last <= time) continue;
      if (last - 1 <= passed) {
        CountLate(batch, row);
        continue;
      }
      Millis end = grid_.FirstEnd(std::max(time, passed + 1));
      if (sliced_) {
        // The earlier slices of CUMULATE are gone, so a row that is behind joins the first that is open.
        const Millis slice = grid_.cumulates() ? end - grid_.step() : grid_.SliceStart(time);
        Choose(row, slice, slice + grid_.slice_width(), grid_.StartOf(end), end);
        continue;
      }
      for (; end <= last; end += grid_.step()) {
        if (chosen_count() >= kMostChosen) WEIR_RETURN_IF_ERROR(AddChosen(batch));
        Choose(row, grid_.StartOf(end), end, grid_.StartOf(end), end);
      }
    }
    return OkStatus();
  }

  Status Close(const WindowList& windows, Output& out) override {
    if (!sliced_) return WindowAggregate::Close(windows, out);
    const Millis end = windows.ends[0];
    const Millis next_start = grid_.StartOf(end + grid_.step());
    // CUMULATE carries all that came before in its latest slice.
    const Millis first = grid_.cumulates() ? std::max(windows.starts[0], end - (2 * grid_.step())) : windows.starts[0];
    GroupStore& store = groups().store();
    const size_t count = windows.keys.size();
    const GroupColumns merged = store.calls().EmptyGroups(count);
    std::vector<uint8_t> goes_on(count);
    std::vector<uint32_t> filled;
    for (Millis slice = first; slice < end; slice += grid_.slice_width()) {
      slices_.Clear();
      for (size_t i = 0; i < count; ++i) {
        slices_.Add(windows.keys.group(i), KeyPart(windows.keys[i]), OrderedBytes(slice),
                    OrderedBytes(slice + grid_.slice_width()));
      }
      const bool carries = grid_.cumulates() && slice + grid_.step() == end && slice >= next_start;
      WEIR_RETURN_IF_ERROR(store.Load(slices_, carries ? Access::kWrite : Access::kRead));
      FirstRowNumbers(count, filled);
      std::erase_if(filled, [&](uint32_t i) { return store.row_count(i) == 0; });
      store.calls().Merge(merged, std::vector<ColumnPtr>(store.groups().begin(), store.groups().end()), filled, filled);
      for (const uint32_t i : filled) goes_on[i] |= slice >= next_start ? 1 : 0;
      if (carries) {
        store.groups() = merged;
        store.Store();
      } else if (slice < next_start || grid_.cumulates()) {
        store.Erase();
      }
    }
    for (size_t i = 0; i < count; ++i) {
      if (goes_on[i] != 0) Schedule(windows.keys.group(i), KeyPart(windows.keys[i]), next_start, end + grid_.step());
    }
    store.groups() = merged;
    return groups().EmitLoaded(windows, out);
  }

  static constexpr size_t kMostChosen = 65536;

  const WindowGrid grid_;
  const bool sliced_;
  std::vector<Millis> times_;
  Keys slices_;
};

}  // namespace

OperatorOr MakeWindowAggregate(OperatorContext& context) {
  const v1::Window& window = context.spec.window_aggregate().window();
  if (window.kind() == v1::Window::SESSION) return MakeSessionAggregate(context);
  WEIR_ASSIGN_OR_RETURN(const WindowClock clock, WindowClock::Make(context, window));
  WEIR_RETURN_IF_ERROR(FitSlicesToCalls(context));
  WEIR_ASSIGN_OR_RETURN(WindowGroups groups, WindowGroups::Make(context, clock));
  const StateLayout ends = {.key = part::KeysAndWindow(groups.key_type())};
  WEIR_ASSIGN_OR_RETURN(TimerState* const timers,
                        context.state.DeclareTimers(kWindowEndsTable, groups.key_type(), ends));
  if (window.kind() == v1::Window::ATTACHED) {
    if (window.processing_time()) return InvalidArgument("malformed job graph: attached windows need event time");
    WEIR_RETURN_IF_ERROR(context.CheckTimeColumn(0, window.start_column()));
    return std::make_unique<AttachedAggregate>(context, clock, std::move(groups), *timers);
  }
  WEIR_ASSIGN_OR_RETURN(const WindowGrid grid, WindowGrid::Make(context, window));
  const bool sliced = IsSliced(context, grid, groups.store().calls().all_plain_folds());
  return std::make_unique<GridAggregate>(context, grid, std::move(groups), *timers, sliced);
}

}  // namespace weir
