// Windows on a keyed stream. What a window keeps and gives is up to its Content, which has:
//
//   Sum                               what is stored for each window
//   Keep(record, position)            once for each row that any window takes
//   Add(sum, record)                  for each window that takes it
//   Merge(sum, other)
//   Fire(key, window, span, sum, output)
//   Forget(position)                  no window needs the rows before it
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weir/context.h"
#include "weir/detail/state_cells.h"
#include "weir/windows.h"

namespace weir::inline sdk {
namespace detail {

struct WindowPlan {
  Windows windows;
  int64_t lateness = 0;
  int64_t early_millis = 0;
  int64_t early_rows = 0;
  std::optional<std::string> late_output;
};

// The end and the start of a window, in milliseconds or rows. So windows sort by when they fire.
using Span = std::pair<int64_t, int64_t>;

template <typename Sum>
struct Pane {
  Sum sum{};
  // The rows since it last fired.
  int64_t fresh = 0;
};
template <typename Sum>
constexpr auto WeirFields(const Pane<Sum>* /*record*/) {
  return std::tuple{Member{"sum", &Pane<Sum>::sum}, Member{"fresh", &Pane<Sum>::fresh}};
}

inline int64_t FloorTo(int64_t value, int64_t step) { return value - (((value % step) + step) % step); }

template <typename In, typename Key, typename Out, typename Content>
class WindowOperator final : public Runtime {
 public:
  template <typename... Functions>
  WindowOperator(abi::Host& engine, const Step& step, WindowPlan plan, const Functions&... functions)
      : Runtime(engine, step), plan_(std::move(plan)), content_(*this, functions...) {}

  void BeginRound(size_t keys) override {
    Runtime::BeginRound(keys);
    open_.resize(std::max(keys, open_.size()));
  }

  void Process(uint32_t /*input*/, const abi::Rows& rows) override {
    const bool by_event = windows_.kind != Windows::Kind::kCount && windows_.clock == abi::Clock::kEvent;
    now_ = host.Now();
    passed_ = by_event ? host.Watermark() : abi::kNoTime;
    size_t late = 0;
    ForEachRow(reader_, rows, [&](const In& record) {
      if (windows_.kind == Windows::Kind::kCount) return AddCounted(record);
      const int64_t position = by_event ? time : now_;
      if (windows_.kind == Windows::Kind::kSession ? AddToSession(record, position) : AddToSlides(record, position))
        return;
      // It may have fallen between two windows.
      if (position + plan_.lateness > passed_) return;
      if constexpr (Storable<In>) {
        if (late_output_) return context_.Emit(*late_output_, record);
      }
      ++late;
    });
    for (const uint32_t opened : opened_) Store(opened);
    opened_.clear();
    if (late > 0) host.CountLate(late);
  }

  void OnTimer(abi::Clock clock, uint32_t timer_key, int64_t due) override {
    MoveTo(clock, timer_key, due);
    if (clock == windows_.clock && windows_.kind != Windows::Kind::kCount) {
      ForEachEndingAt(due + 1, [&](Span span, Pane<Sum>& pane) {
        Fire(span, pane, Firing::kOnTime);
        plan_.lateness == 0 ? Drop(span) : panes_->Put(span, pane);
      });
      if (plan_.lateness > 0)
        ForEachEndingAt(due + 1 - plan_.lateness, [&](Span span, Pane<Sum>& /*pane*/) { Drop(span); });
    }
    if (clock == abi::Clock::kEvent || plan_.early_millis == 0 || due % plan_.early_millis != 0) return;
    panes_->Scan(nullptr, [&](Span span, Pane<Sum>& pane) {
      if (pane.fresh == 0) return true;
      Fire(span, pane, Firing::kEarly);
      panes_->Put(span, pane);
      return true;
    });
  }

  void Finish() override {
    if (windows_.clock == abi::Clock::kProcessing) host.FireAllTimers(abi::Clock::kProcessing);
  }

 private:
  using Sum = typename Content::Sum;
  // The window of a key that a row of this batch touched last. It is stored when another takes its place.
  struct Open {
    Span span;
    Pane<Sum> pane;
    bool loaded = false;
  };

  [[nodiscard]] bool IsGone(Span span) const { return span.first - 1 + plan_.lateness <= passed_; }

  void Store(uint32_t of) {
    Open& open = open_[of];
    if (!std::exchange(open.loaded, false)) return;
    key = of;
    panes_->Put(open.span, open.pane);
    if (plan_.early_millis > 0 && open.pane.fresh > 0)
      host.SetTimer(abi::Clock::kProcessing, key, FloorTo(now_, plan_.early_millis) + plan_.early_millis);
  }

  Pane<Sum>& PaneOf(Span span) {
    Open& open = open_[key];
    if (open.loaded && open.span == span) return open.pane;
    open.loaded ? Store(key) : opened_.push_back(key);
    open.span = span;
    open.loaded = true;
    if (!panes_->Get(span, open.pane)) {
      open.pane = {};
      if (windows_.kind != Windows::Kind::kCount) SetTimers(span);
    }
    return open.pane;
  }

  void SetTimers(Span span) {
    if (span.first - 1 > passed_) host.SetTimer(windows_.clock, key, span.first - 1);
    if (plan_.lateness > 0) host.SetTimer(windows_.clock, key, span.first - 1 + plan_.lateness);
  }

  void Add(Span span, Pane<Sum>& pane, const In& record) {
    content_.Add(pane.sum, record);
    ++pane.fresh;
    if (span.first - 1 <= passed_) return Fire(span, pane, Firing::kLate);
    const bool is_full = windows_.kind == Windows::Kind::kCount && span.first == counted_;
    if (plan_.early_rows > 0 && pane.fresh >= plan_.early_rows && !is_full) Fire(span, pane, Firing::kEarly);
  }

  // These two give whether any window took the row.
  bool AddToSlides(const In& record, int64_t position) {
    // Most rows fall in the slide that the row before them did.
    if (position < latest_start_ || position - latest_start_ >= windows_.slide)
      latest_start_ = FloorTo(position - windows_.offset, windows_.slide) + windows_.offset;
    bool taken = false;
    for (int64_t start = latest_start_; start > position - windows_.size; start -= windows_.slide) {
      const Span span(start + windows_.size, start);
      if (IsGone(span)) break;
      if (!std::exchange(taken, true)) content_.Keep(record, position);
      Add(span, PaneOf(span), record);
    }
    return taken;
  }

  bool AddToSession(const In& record, int64_t position) {
    Store(key);
    Span merged(position + windows_.size, position);
    const Span from(position, INT64_MIN);
    touching_.clear();
    panes_->Scan(&from, [&](Span span, Pane<Sum>& pane) {
      if (span.second > position + windows_.size) return false;
      merged = {std::max(merged.first, span.first), std::min(merged.second, span.second)};
      touching_.emplace_back(span, std::move(pane));
      return true;
    });
    if (IsGone(merged)) return false;
    for (const auto& [span, pane] : touching_) {
      panes_->Erase(span);
      // With lateness, another session may need a timer of the same time.
      if (plan_.lateness == 0) host.DeleteTimer(windows_.clock, key, span.first - 1);
    }
    Pane<Sum>& session = PaneOf(merged);
    for (auto& [span, pane] : touching_) {
      span == touching_[0].first ? void(session.sum = std::move(pane.sum)) : content_.Merge(session.sum, pane.sum);
      session.fresh += pane.fresh;
    }
    content_.Keep(record, position);
    Add(merged, session, record);
    return true;
  }

  // A key's rows are numbered, so that count windows are sliding windows whose ends are multiples of the slide.
  void AddCounted(const In& record) {
    auto& counter = counters_->Current();
    if (!std::exchange(counter.present, true)) counter.value = 0;
    counter.changed = true;
    counted_ = ++counter.value;
    AddToSlides(record, counted_ - 1);
    if (counted_ % windows_.slide != 0) return;
    const Span span(counted_, counted_ - windows_.size);
    Fire(span, PaneOf(span), Firing::kOnTime);
    open_[key].loaded = false;
    Drop(span);
    // Between tumbling windows, a key needs no state.
    counter.present = windows_.size > windows_.slide;
  }

  template <typename Visit>
  void ForEachEndingAt(int64_t end, const Visit& visit) {
    const Span from(end, INT64_MIN);
    panes_->Scan(&from, [&](Span span, Pane<Sum>& pane) {
      if (span.first == end) visit(span, pane);
      return false;
    });
  }

  void Fire(Span span, Pane<Sum>& pane, Firing firing) {
    const int64_t row_time = time;
    Window window{FromMillis(span.second), FromMillis(span.first), firing};
    if (windows_.kind == Windows::Kind::kCount) {
      window.start = window.end = FromMillis(setting.timed ? time : host.Now());
    } else if (windows_.clock == abi::Clock::kEvent) {
      time = span.first - 1;
    }
    pane.fresh = 0;
    content_.Fire(context_.key(), window, span, pane.sum, static_cast<Output<Out>&>(context_));
    time = row_time;
  }

  void Drop(Span span) {
    panes_->Erase(span);
    content_.Forget(windows_.kind == Windows::Kind::kSession ? span.first
                                                             : span.second + std::min(windows_.slide, windows_.size));
  }

  const WindowPlan plan_;
  const Windows& windows_ = plan_.windows;
  const std::optional<SideOutput<In>> late_output_ =
      plan_.late_output ? std::optional(SideOutput<In>{*plan_.late_output}) : std::nullopt;
  Content content_;
  RecordReader<In> reader_{setting.inputs[0]};
  KeyedContext<Key, Out> context_{*this};
  std::shared_ptr<MapCell<Span, Pane<Sum>>> panes_ = MakeCell<MapCell<Span, Pane<Sum>>>(*this, "windows", Duration());
  std::shared_ptr<ValueCell<int64_t>> counters_ =
      windows_.kind == Windows::Kind::kCount ? MakeCell<ValueCell<int64_t>>(*this, "counts", Duration()) : nullptr;
  int64_t now_ = 0;
  // The watermark, if windows go by it.
  int64_t passed_ = abi::kNoTime;
  int64_t latest_start_ = abi::kEndOfTime;
  int64_t counted_ = 0;
  std::vector<Open> open_;
  std::vector<uint32_t> opened_;
  std::vector<std::pair<Span, Pane<Sum>>> touching_;
};

// For contents that keep no rows.
struct Incremental {
  static void Keep(const auto& /*record*/, int64_t /*position*/) {}
  static void Forget(int64_t /*position*/) {}
};

template <typename Aggregate, typename Finisher>
struct Aggregated : Incremental {
  using Sum = Aggregate;

  Aggregated(Runtime& runtime, const Finisher& function) : finish(runtime.Bind(function)) {}
  static void Add(Sum& sum, const auto& record) { sum.Add(record); }
  static void Merge(Sum& sum, const Sum& other) {
    if constexpr (requires { sum.Merge(other); }) sum.Merge(other);
  }
  void Fire(const auto& key, const Window& window, Span /*span*/, const Sum& sum, auto& output) {
    output.Emit(finish(key, window, sum.Result()));
  }

  Finisher finish;
};

template <typename In, typename Function>
struct Reduced : Incremental {
  using Sum = std::optional<In>;

  Reduced(Runtime& runtime, const Function& function) : reduce(runtime.Bind(function)) {}
  void Add(Sum& sum, const In& record) { sum = sum ? reduce(std::as_const(*sum), record) : record; }
  void Merge(Sum& sum, const Sum& other) { Add(sum, *other); }
  static void Fire(const auto& /*key*/, const Window& /*window*/, Span /*span*/, const Sum& sum, Output<In>& output) {
    output.Emit(*sum);
  }

  Function reduce;
};

// Each row is stored once, by its position and then its arrival, however many windows it is in.
template <typename In, typename Function>
struct Buffered {
  using Sum = bool;
  using Item = std::pair<int64_t, int64_t>;

  Buffered(Runtime& runtime, const Function& function)
      : apply(runtime.Bind(function)), rows(MakeCell<MapCell<Item, In>>(runtime, "rows", Duration())) {}
  void Keep(const In& record, int64_t position) { rows->Put({position, rows->NextSequence()}, record); }
  static void Add(Sum& /*sum*/, const In& /*record*/) {}
  static void Merge(Sum& /*sum*/, const Sum& /*other*/) {}
  void Fire(const auto& key, const Window& window, Span span, const Sum& /*sum*/, auto& output) {
    const Item from(span.second, INT64_MIN);
    std::vector<In> records;
    rows->Scan(&from, [&](Item item, In& record) {
      return item.first < span.first && (records.push_back(std::move(record)), true);
    });
    apply(key, window, std::as_const(records), output);
  }
  void Forget(int64_t position) {
    rows->EraseWhile([&](Item item) { return item.first < position; });
  }

  Function apply;
  std::shared_ptr<MapCell<Item, In>> rows;
};

}  // namespace detail
}  // namespace weir::inline sdk
