// Streams whose rows are spread by a key, and windows on them.
#pragma once

#include <utility>
#include <vector>

#include "weir/connected_streams.h"
#include "weir/detail/interval_join.h"
#include "weir/detail/window_operator.h"

namespace weir::inline sdk {

template <typename Key, typename T>
class WindowedStream {
 public:
  using Place = detail::Place;

  WindowedStream(detail::Tap tap, const Windows& windows) : tap_(tap) { plan_.windows = windows; }

  // A window is kept this long after its end, and gives its result again for each row that still comes.
  [[nodiscard]] WindowedStream AllowLateness(Duration lateness) const {
    if (!ByEventTime() || lateness < Duration())
      detail::Fail("AllowLateness needs windows in event time, and a duration that is not negative");
    return With(&detail::WindowPlan::lateness, lateness.count());
  }
  // Rows that come later still go there. Otherwise they are dropped and counted.
  [[nodiscard]] WindowedStream LateRowsTo(const SideOutput<T>& output) const {
    detail::RequireStorable<T>();
    return With(&detail::WindowPlan::late_output, output.name);
  }
  // An open window that has changed gives its result so far: every so often by the clock, or after so many rows.
  [[nodiscard]] WindowedStream FireEarly(Duration interval) const {
    if (interval <= Duration()) detail::Fail("FireEarly needs a positive interval");
    return With(&detail::WindowPlan::early_millis, interval.count());
  }
  [[nodiscard]] WindowedStream FireEarly(int64_t rows) const {
    if (rows <= 0) detail::Fail("FireEarly needs a positive number of rows");
    return With(&detail::WindowPlan::early_rows, rows);
  }

  // See AggregatingState for what an aggregate is. `finish(key, window, result)` makes the record.
  template <typename Aggregator, typename Finisher>
  auto Aggregate(Finisher finish, Place place = Place::current()) const {
    using Result = typename ResultOfAggregate<Aggregator>::Type;
    constexpr bool kChecked = kSound && !std::same_as<Result, detail::Mistake>;
    using Out =
        detail::ResultOf<std::conditional_t<kChecked, T, detail::Mistake>, Finisher, const Key&, const Window&, Result>;
    static_assert(
        !kChecked || !std::same_as<Out, detail::Mistake>,
        "weir: the function of Aggregate must take (const Key&, const weir::Window&, the aggregate's result)");
    detail::RequireStorable<Aggregator>();
    if (plan_.windows.kind == Windows::Kind::kSession && !requires(Aggregator sum) { sum.Merge(sum); })
      detail::Fail("sessions grow together, so their aggregate needs void Merge(const Aggregate& other)");
    return Add < Out, detail::Aggregated<Aggregator, Finisher>,
           kChecked && detail::Storable < Aggregator >> (place, std::move(finish));
  }
  // Gives Windowed<Key, Result>.
  template <typename Aggregator>
  auto Aggregate(Place place = Place::current()) const {
    return Aggregate<Aggregator>(
        []<typename Result>(const Key& key, const Window& window, Result result) {
          return Windowed<Key, Result>{key, window.start, window.end, std::move(result)};
        },
        place);
  }

  // `function(a, b)` makes one record of two.
  template <typename Function>
  Stream<T> Reduce(Function function, Place place = Place::current()) const {
    constexpr bool kReduces = std::convertible_to<detail::ResultOf<T, Function, const T&, const T&>, T>;
    static_assert(kReduces || !kSound,
                  "weir: the function of Reduce must take (const Record&, const Record&) and return a Record");
    detail::RequireStorable<T>();
    return Add < T, detail::Reduced<T, Function>,
           kSound && kReduces && detail::Storable < T >> (place, std::move(function));
  }

  // Keeps all rows. `function(key, window, rows, output)` gets them in order of time.
  template <typename Out, typename Function>
  Stream<Out> Apply(Function function, Place place = Place::current()) const {
    constexpr bool kApplies =
        detail::Calls<T, Function, const Key&, const Window&, const std::vector<T>&, Output<Out>&>;
    static_assert(kApplies || !kSound,
                  "weir: the function of Apply must take (const Key&, const weir::Window&, const std::vector<Record>&, "
                  "weir::Output<Out>&)");
    detail::RequireStorable<T>();
    return Add < Out, detail::Buffered<T, Function>,
           kSound && kApplies && detail::Storable < T >> (place, std::move(function));
  }

 private:
  static constexpr bool kSound = detail::Record<T> && detail::Storable<Key>;

  template <typename Aggregator>
  struct ResultOfAggregate {
    static auto Find() {
      if constexpr (requires(Aggregator sum, const T& record) {
                      requires kSound;
                      sum.Add(record);
                      std::as_const(sum).Result();
                    }) {
        return std::type_identity<std::remove_cvref_t<decltype(std::declval<const Aggregator&>().Result())>>();
      } else {
        static_assert(!kSound, "weir: an aggregate needs void Add(const Record&) and Result() const");
        return std::type_identity<detail::Mistake>();
      }
    }
    using Type = typename decltype(Find())::type;
  };

  [[nodiscard]] bool ByEventTime() const {
    return plan_.windows.kind != Windows::Kind::kCount && plan_.windows.clock == Clock::kEvent;
  }

  WindowedStream With(auto setting, auto value) const {
    WindowedStream changed = *this;
    changed.plan_.*setting = std::move(value);
    return changed;
  }

  template <typename Out, typename Content, bool kUsable, typename Function>
  Stream<Out> Add(Place place, Function function) const {
    Stream<Out> stream = detail::Then<Out, detail::WindowOperator<T, Key, Out, Content>, kUsable>(
        "Window", {tap_}, place, plan_, std::move(function));
    stream.tap().step().node.needs_time = ByEventTime();
    return stream;
  }

  detail::Tap tap_;
  detail::WindowPlan plan_;
};

template <typename Key, typename T>
class KeyedStream {
 public:
  using Place = detail::Place;

  explicit KeyedStream(detail::Tap tap) : tap_(tap) {}

  // As Stream::Process, but with a KeyedContext<Key, Out>, keyed state and timers. For those the function has a method
  // OnTimer(const Timer&, context&).
  template <typename Out, typename Function>
  Stream<Out> Process(Function function, Place place = Place::current()) const {
    constexpr bool kProcesses =
        requires { requires kSound && detail::Processes<Function, const T&, KeyedContext<Key, Out>&>; };
    static_assert(kProcesses || !kSound,
                  "weir: the function of Process, or its method Process, must take (const Record&, "
                  "weir::KeyedContext<Key, Out>&)");
    return detail::Then<Out, detail::ProcessOperator<T, Key, Out, Function>, kProcesses>("Process", {tap_}, place,
                                                                                         std::move(function));
  }

  // As those of Stream, but the function may have keyed state.
  template <typename Function>
  auto Map(Function function, Place place = Place::current()) const {
    return WithState(Stream<T>(tap_).Map(std::move(function), place));
  }
  template <typename Out, typename Function>
  Stream<Out> FlatMap(Function function, Place place = Place::current()) const {
    return WithState(Stream<T>(tap_).template FlatMap<Out>(std::move(function), place));
  }

  // For each row, gives `function(what its key last gave, row)`, or the row itself if it is the first.
  template <typename Function>
  Stream<T> Reduce(Function function, Place place = Place::current()) const {
    constexpr bool kReduces = std::convertible_to<detail::ResultOf<T, Function, const T&, const T&>, T>;
    static_assert(kReduces || !kSound,
                  "weir: the function of Reduce must take (const Record&, const Record&) and return a Record");
    if constexpr (kSound && kReduces) {
      return Process<T>(
                 [function, last = ValueState<T>("reduced")](const T& record, Output<T>& output) mutable {
                   last.Set(last.has_value() ? T(function(last.value(), record)) : record);
                   output.Emit(last.value());
                 },
                 place)
          .Name("Reduce");
    } else {
      return Stream<T>(tap_);
    }
  }

  [[nodiscard]] WindowedStream<Key, T> Window(const Windows& windows) const { return {tap_, windows}; }

  // Gives `function(left, right)` for the rows of one key whose event times have
  // left + lower <= right <= left + upper, at the later of the two. Late rows are dropped and counted.
  template <typename OtherKey, typename Right, typename Function>
  auto IntervalJoin(const KeyedStream<OtherKey, Right>& right, Duration lower, Duration upper, Function function,
                    Place place = Place::current()) const {
    constexpr bool kChecked = SameKeys<OtherKey>() && detail::Record<Right>;
    using Out = detail::ResultOf<std::conditional_t<kChecked, T, detail::Mistake>, Function, const T&, const Right&>;
    static_assert(!kChecked || !std::same_as<Out, detail::Mistake>,
                  "weir: the function of IntervalJoin must take (const Left&, const Right&)");
    detail::RequireStorable<T>();
    detail::RequireStorable<Right>();
    if (lower > upper) detail::Fail("the lower bound of an IntervalJoin is above its upper bound");
    Stream<Out> stream = detail::Then < Out, detail::IntervalJoinOperator<T, Right, Out, Function>,
                detail::Storable<T> && detail::Storable < Right >> ("IntervalJoin", {tap_, right.tap()}, place,
                                                                    std::move(function), lower.count(), upper.count());
    stream.tap().step().node.needs_time = true;
    return stream;
  }

  // The rows of both that have one key share its state and timers.
  template <typename OtherKey, typename Second>
  [[nodiscard]] auto Connect(const KeyedStream<OtherKey, Second>& second) const {
    return ConnectedStreams<T, Second, std::conditional_t<SameKeys<OtherKey>(), Key, detail::Mistake>>(tap_,
                                                                                                       second.tap());
  }
  template <typename K, typename V>
  [[nodiscard]] StreamWithBroadcast<T, Key, K, V> Connect(const BroadcastStream<K, V>& broadcast) const {
    return {tap_, broadcast.tap()};
  }

  // For the SDK's own use.
  [[nodiscard]] const detail::Tap& tap() const { return tap_; }

 private:
  static constexpr bool kSound = detail::Record<T> && detail::Storable<Key>;

  template <typename Out>
  static Stream<Out> WithState(Stream<Out> stream) {
    stream.tap().step().node.passes_changes = false;
    return stream;
  }

  template <typename OtherKey>
  static constexpr bool SameKeys() {
    static_assert(std::same_as<Key, OtherKey> || !kSound || !detail::Storable<OtherKey>,
                  "weir: the keys of the two streams must have the same type");
    return kSound && std::same_as<Key, OtherKey>;
  }

  detail::Tap tap_;
};

}  // namespace weir::inline sdk
