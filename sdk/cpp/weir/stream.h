// The DataStream API. A Stream is a light handle on a step of its job, and any number of steps may read it.
//
// Each subtask has its own copy of a function, made when it starts, so a function may change its members. If it has a
// method Open(const Subtask&), that is called first. A record that it is given lasts until it returns.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "weir/detail/lookup_operator.h"
#include "weir/detail/user_connectors.h"
#include "weir/keyed_stream.h"
#include "weir/table.h"

namespace weir::inline sdk {

// The end of a stream.
class StreamSink : public detail::Configurable<StreamSink> {
 public:
  explicit StreamSink(detail::Tap tap) : Configurable(tap) {}
};

// The columns that are to hold a stream's times in a table. Each replaces a field of its name, or is added.
struct TimeColumns {
  std::string event_time{};
  std::string processing_time{};
};

template <typename T>
class Stream : public detail::Configurable<Stream<T>> {
 public:
  using Place = detail::Place;

  explicit Stream(detail::Tap tap) : Stream::Configurable(tap) {}

  // ---- Row by row

  template <typename Function>
  auto Map(Function function, Place place = Place::current()) const {
    static_assert(!kSound || detail::Calls<T, Function, const T&>,
                  "weir: the function of Map must take the stream's record, as (const Record&)");
    using Out = detail::ResultOf<T, Function, const T&>;
    return RowByRow<Out, detail::ApplyMap, kSound>("Map", std::move(function), place);
  }

  // `function(record, output)` emits any number of records.
  template <typename Out, typename Function>
  Stream<Out> FlatMap(Function function, Place place = Place::current()) const {
    constexpr bool kCalls = detail::Calls<T, Function, const T&, Output<Out>&>;
    static_assert(kCalls || !kSound, "weir: the function of FlatMap must take (const Record&, weir::Output<Out>&)");
    return RowByRow<Out, detail::ApplyFlatMap, kCalls>("FlatMap", std::move(function), place);
  }

  template <typename Function>
  Stream Filter(Function function, Place place = Place::current()) const {
    constexpr bool kCalls = std::constructible_from<bool, detail::ResultOf<T, Function, const T&>>;
    static_assert(kCalls || !kSound, "weir: the function of Filter must take (const Record&) and return bool");
    return Stream(detail::ThenSame<T, detail::FilterOperator<T, Function>, kCalls>(
        "Filter", this->tap_, detail::RowOf({}), place, std::move(function)));
  }

  // The function is a lambda, or has a method Process, that takes (const T&, Context<Out>&). It may have OperatorState,
  // and a method Finish(Context<Out>&) for the end of its input.
  template <typename Out, typename Function>
  Stream<Out> Process(Function function, Place place = Place::current()) const {
    constexpr bool kProcesses = requires { requires kSound && detail::Processes<Function, const T&, Context<Out>&>; };
    static_assert(kProcesses || !kSound,
                  "weir: the function of Process, or its method Process, must take (const Record&, "
                  "weir::Context<Out>&); for a weir::KeyedContext, call KeyBy first");
    return detail::Then<Out, detail::ProcessOperator<T, void, Out, Function>, kProcesses>("Process", {this->tap_},
                                                                                          place, std::move(function));
  }

  // As Map, for a function that waits. Many threads call one copy of it at once, so it must be const.
  template <typename Function>
  auto Lookup(Function function, LookupOptions options = {}, Place place = Place::current()) const {
    static_assert(!kSound || detail::Calls<T, const Function, const T&>,
                  "weir: the function of Lookup must take (const Record&), and cannot be mutable");
    return AddLookup<detail::ResultOf<T, const Function, const T&>, kSound>(std::move(function), options, place);
  }
  // For a client that has threads of its own: `function(record, reply)` starts the lookup and returns.
  template <typename Out, typename Function>
  Stream<Out> LookupAsync(Function function, LookupOptions options = {}, Place place = Place::current()) const {
    constexpr bool kCalls = detail::Calls<T, Function, const T&, Reply<Out>>;
    static_assert(kCalls || !kSound, "weir: the function of LookupAsync must take (const Record&, weir::Reply<Out>)");
    return AddLookup<Out, kCalls>(std::move(function), options, place);
  }

  // What the step that made this stream emits to `output`.
  template <typename U>
  [[nodiscard]] Stream<U> Side(const SideOutput<U>& output) const {
    detail::RequireStorable<U>();
    detail::Tap side = this->tap_;
    if constexpr (detail::Storable<U>)
      side.input.output =
          side.graph->AddSideOutput(side.input.node, output.name, detail::RowType<U>(), detail::TypeTag<U>());
    side.step().node.emits_changes |= detail::kIsChange<U>;
    return Stream<U>(side);
  }

  // Declares the columns of the Row that the step gives, as in DDL: "id BIGINT, name STRING".
  Stream Returns(std::string columns) const
    requires std::same_as<detail::Plain<T>, Row>
  {
    const abi::Node& node = this->tap_.step().node;
    if (node.role != abi::Node::Role::kOperator || node.extends_input)
      detail::Fail("Returns follows a function that makes rows");
    this->tap_.step().node.text = std::move(columns);
    return *this;
  }

  // ---- Time

  // `time` is a pointer to a field, or a function of the record, that gives a time point. A row is on time if it is at
  // most `lateness` behind the latest. For a field of a source's record, each file or partition counts by itself.
  template <typename Selector>
  Stream WithEventTime(Selector time, Duration lateness = {}, Place place = Place::current()) const {
    if (lateness < Duration()) detail::Fail("WithEventTime needs a lateness that is not negative");
    const std::optional<uint32_t> column = detail::ColumnOf<T>(time);
    detail::TableDraft* source = this->tap_.step().table.get();
    const bool fits = std::convertible_to<detail::ResultOf<T, detail::Picker<Selector>, const T&>, Timestamp>;
    if (source == nullptr || !column || !fits || !source->time_column.empty())
      return WithWatermarks(std::move(time), detail::BoundedLateness{lateness}, place);
    source->time_column = source->row.fields[*column].name;
    source->lateness = lateness;
    return *this;
  }

  // The generator has std::optional<Timestamp> OnRow(const T&, Timestamp time), which may give a watermark. If it also
  // has std::optional<Timestamp> OnTick(Timestamp now), that is called five times a second.
  template <typename Selector, typename Generator>
  Stream WithWatermarks(Selector time, Generator generator, Place place = Place::current()) const {
    using Time = detail::ResultOf<T, detail::Picker<Selector>, const T&>;
    constexpr bool kTimes = requires(Time value) { Timestamp(std::chrono::floor<Duration>(value)); };
    static_assert(kTimes || !kSound,
                  "weir: event time is a field, or a function of (const Record&), that gives a weir::Timestamp");
    constexpr bool kGenerates =
        requires(const T& record) { std::optional<Timestamp>(generator.OnRow(record, Timestamp())); };
    static_assert(
        kGenerates || !kSound,
        "weir: a watermark generator needs std::optional<weir::Timestamp> OnRow(const Record&, weir::Timestamp)");
    return AssignTime < kTimes && kGenerates > (detail::Picker<Selector>{std::move(time)}, std::move(generator), place);
  }

  // A row's event time is when it passes here.
  Stream WithIngestionTime(Place place = Place::current()) const {
    return AssignTime<kSound>(nullptr, detail::FollowsTheClock(), place);
  }

  // ---- Spreading and combining

  // `key` is a pointer to a field, or a function of the record. Any record type can be a key.
  template <typename Selector>
  [[nodiscard]] auto KeyBy(Selector key, Place place = Place::current()) const {
    using Picker = detail::Picker<Selector>;
    static_assert(!kSound || detail::Calls<T, Picker, const T&>,
                  "weir: a key is a pointer to a field, or a function of (const Record&)");
    using Key = detail::ResultOf<T, Picker, const T&>;
    detail::RequireStorable<Key>();
    const std::optional<uint32_t> column = detail::ColumnOf<T>(key);
    detail::Tap tap = this->tap_;
    if constexpr (detail::Storable<Key>) {
      if (!column)
        tap = detail::ThenSame<T, detail::KeyOperator<T, Key, Picker>, true>("KeyBy", tap, detail::KeyColumnType<Key>(),
                                                                             place, Picker{std::move(key)});
    }
    return KeyedStream<std::conditional_t<detail::Storable<Key>, Key, detail::Mistake>, T>(
        tap.With(detail::Spread::kByKey, column));
  }
  // By an element of a tuple.
  template <size_t kIndex>
  [[nodiscard]] auto KeyBy() const {
    return KeyedStream<std::tuple_element_t<kIndex, detail::Plain<T>>, T>(
        this->tap_.With(detail::Spread::kByKey, kIndex));
  }

  // Deals the rows out to all of the job's subtasks. Without it, a step that has no key runs as its input does.
  Stream Rebalance(Place place = Place::current()) const {
    return Respread("Rebalance", detail::Spread::kRebalance, place);
  }
  // Gives each subtask all rows.
  Stream Broadcast(Place place = Place::current()) const {
    return Respread("Broadcast", detail::Spread::kToAll, place);
  }

  [[nodiscard]] Stream Union(const Stream& other, Place place = Place::current()) const {
    const uint32_t node = this->tap_.graph->Add(abi::Node::Role::kUnion, "", place);
    const detail::Tap tap{this->tap_.graph, {node, 0, detail::Spread::kForward, {}}};
    tap.step().node.inputs = {this->tap_.input, other.tap().input};
    return Stream(tap);
  }

  template <typename Second>
  [[nodiscard]] ConnectedStreams<T, Second, void> Connect(const Stream<Second>& second) const {
    return {this->tap_, second.tap()};
  }
  template <typename K, typename V>
  [[nodiscard]] StreamWithBroadcast<T, void, K, V> Connect(const BroadcastStream<K, V>& broadcast) const {
    return {this->tap_, broadcast.tap()};
  }

  // A map that `function(record, BroadcastState<K, V>&)` maintains, in one subtask, for other streams to Connect to.
  template <typename K, typename V, typename Function>
  BroadcastStream<K, V> BroadcastState(Function function, Place place = Place::current()) const {
    detail::RequireStorable<K>();
    detail::RequireStorable<V>();
    constexpr bool kChecked = kSound && detail::Storable<K> && detail::Storable<V>;
    constexpr bool kCalls =
        requires { requires kChecked && std::invocable<Function&, const T&, weir::BroadcastState<K, V>&>; };
    static_assert(kCalls || !kChecked,
                  "weir: the function of BroadcastState must take (const Record&, weir::BroadcastState<K, V>&)");
    using Entry = std::conditional_t<kChecked, std::tuple<K, V, bool>, detail::Mistake>;
    const detail::Tap tap = detail::Then<Entry, detail::BroadcastHolder<T, K, V, Function>, kCalls>(
                                "BroadcastState", {this->tap_.With(detail::Spread::kToOne)}, place, std::move(function))
                                .tap();
    tap.step().node.owns_watermarks = tap.step().node.keeps_state_after_end = true;
    return BroadcastStream<K, V>(tap);
  }
  // The map from each key to its latest record. A changelog's deletes remove keys.
  template <typename Selector>
  auto BroadcastBy(Selector key, Place place = Place::current()) const {
    using Picker = detail::Picker<Selector>;
    static_assert(!kSound || detail::Calls<T, Picker, const T&>,
                  "weir: a key is a pointer to a field, or a function of (const Record&)");
    using K = detail::ResultOf<T, Picker, const T&>;
    return BroadcastState<K, detail::Plain<T>>(detail::KeepLatest<T, K, Picker>{Picker{std::move(key)}}, place);
  }

  // ---- Tables and sinks

  // A stream of Change<T> makes a table that updates its rows.
  [[nodiscard]] Table ToTable(const TimeColumns& times = {}, Place place = Place::current()) const {
    detail::Graph& graph = *this->tap_.graph;
    return {graph, graph.AddView(this->tap_.input, times.event_time, times.processing_time, place)};
  }

  // Makes it the job's result, which the client prints. A job has at most one.
  void Print(Place place = Place::current()) const { ToTable({}, place).Print(place); }
  // Workers print it, each line after the label.
  void Print(const std::string& label, Place place = Place::current()) const {
    WriteTo({{"connector", "print"}, {"print-identifier", label}}, {}, place);
  }
  // To any connector of SQL's.
  StreamSink WriteTo(Options options, std::vector<std::string> primary_key = {}, Place place = Place::current()) const {
    detail::Graph& graph = *this->tap_.graph;
    const uint32_t node = graph.AddSink(graph.AddView(this->tap_.input, "", "", place), std::move(options),
                                        std::move(primary_key), place);
    return StreamSink({&graph, {node, 0, detail::Spread::kForward, {}}});
  }
  // To files in a directory, exactly once.
  StreamSink WriteCsv(const std::string& path, Place place = Place::current()) const {
    return WriteTo({{"connector", "filesystem"}, {"format", "csv"}, {"path", path}}, {}, place);
  }
  // To a table that Job::Sql has declared, by position.
  void InsertInto(const std::string& table, Place place = Place::current()) const {
    ToTable({}, place).InsertInto(table, place);
  }

  // See Sink.
  template <typename UserSink>
  StreamSink AddSink(UserSink sink, Place place = Place::current()) const {
    constexpr bool kSinks = requires(const T& record, const typename UserSink::Transaction& transaction) {
      requires std::same_as<typename UserSink::Record, T> && detail::Storable<typename UserSink::Transaction>;
      sink.Write(record);
      { sink.Prepare(uint64_t{}) } -> std::convertible_to<typename UserSink::Transaction>;
      sink.Commit(transaction);
    };
    static_assert(kSinks || !kSound,
                  "weir: a sink derives from weir::Sink<Record, Transaction>, where both are records, and has "
                  "Write(const Record&), Transaction Prepare(uint64_t) and Commit(const Transaction&)");
    return End < detail::SinkOperator<UserSink>, kSinks && kSound > ("Sink", std::move(sink), place);
  }
  // Calls the function for each record, and after a failure again for those since the last checkpoint.
  template <typename Function>
  StreamSink ForEach(Function function, Place place = Place::current()) const {
    constexpr bool kCalls = detail::Calls<T, Function, const T&>;
    static_assert(kCalls || !kSound, "weir: the function of ForEach must take (const Record&)");
    return End<detail::FlatMapOperator<T, T, Function, detail::ApplyEach>, kCalls>("ForEach", std::move(function),
                                                                                   place);
  }

 private:
  static constexpr bool kSound = detail::Record<T>;

  template <typename Out, typename Apply, bool kUsable, typename Function>
  Stream<Out> RowByRow(const char* name, Function function, Place place) const {
    Stream<Out> stream = detail::Then<Out, detail::FlatMapOperator<T, Out, Function, Apply>, kUsable>(
        name, {this->tap_}, place, std::move(function));
    stream.tap().step().node.passes_changes = !detail::kIsChange<T> || detail::kIsChange<Out>;
    return stream;
  }

  template <typename Out, bool kUsable, typename Function>
  Stream<Out> AddLookup(Function function, LookupOptions options, Place place) const {
    detail::RequireStorable<T>();
    if (options.capacity == 0 || options.timeout <= Duration())
      detail::Fail("a lookup needs a positive capacity and timeout");
    Stream<Out> stream = detail::Then < Out, detail::LookupOperator<T, Out, Function>,
                kUsable && detail::Storable < T >> ("Lookup", {this->tap_}, place, std::move(function), options);
    stream.tap().step().node.owns_watermarks = true;
    return stream;
  }

  template <bool kUsable, typename Function, typename Generator>
  Stream AssignTime(Function time, Generator generator, Place place) const {
    const detail::Tap tap = detail::ThenSame<T, detail::TimeOperator<T, Function, Generator>, kUsable>(
        "AssignTime", this->tap_, detail::RowOf({}), place, std::move(time), std::move(generator));
    abi::Node& node = tap.step().node;
    node.assigns_time = node.owns_watermarks = true;
    node.passes_changes = false;
    return Stream(tap);
  }

  Stream Respread(const char* name, detail::Spread spread, Place place) const {
    return Stream(
        detail::ThenSame<T, detail::PassOperator, true>(name, this->tap_.With(spread), detail::RowOf({}), place));
  }

  template <typename Op, bool kUsable, typename Function>
  StreamSink End(const char* name, Function function, Place place) const {
    const detail::Tap tap = detail::AddOperator(name, {this->tap_}, std::nullopt, place);
    if constexpr (kUsable) tap.step().make_operator = detail::FactoryOf<Op>(std::move(function));
    return StreamSink(tap);
  }
};

namespace detail {

// `node` reads a table.
template <typename T>
Tap StreamOf(Graph& graph, uint32_t node) {
  RequireRecord<T>();
  abi::Node& read = graph.step(node).node;
  read.outputs = {RowType<T>()};
  read.emits_changes = kIsChange<T>;
  read.by_position = !requires { Fields<Plain<T>>::kMembers; };
  return {&graph, {node, 0, Spread::kForward, {}}};
}

}  // namespace detail

template <typename T>
Stream<T> Table::ToStream(Place place) const {
  return Stream<T>(detail::StreamOf<T>(*graph_, graph_->Add(abi::Node::Role::kFromTable, Query(), place)));
}

}  // namespace weir::inline sdk
