#include <gmock/gmock.h>

#include <random>

#include "weir/testing.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::ThrowsMessage;

struct Mean {
  int64_t sum = 0;
  int64_t count = 0;

  void Add(int64_t value) { sum += value, ++count; }
  [[nodiscard]] int64_t Result() const { return count == 0 ? -1 : sum / count; }
};
WEIR_RECORD(Mean, sum, count);

using Number = std::pair<std::string, int64_t>;

// Emits what each kind of state holds of the key's numbers. 0 clears it.
struct Rememberer {
  explicit Rememberer(Duration ttl = {})
      : last("last", ttl), all("all", ttl), counts("counts", ttl), mean("mean", ttl) {}

  void Process(const Number& number, KeyedContext<std::string, std::string>& context) {
    std::string text = context.key() + " last " + std::to_string(last.value_or(-1)) + " all";
    for (const int64_t value : all.Values()) text += " " + std::to_string(value);
    text += " counts";
    for (const auto& [value, count] : counts.Entries())
      text += " " + std::to_string(value) + "x" + std::to_string(count);
    context.Emit(text + " mean " + std::to_string(mean.Result()));
    last.Set(number.second);
    all.Add(number.second);
    counts.Put(number.second, counts.Get(number.second).value_or(0) + 1);
    mean.Add(number.second);
    if (number.second == 0) last.Clear(), all.Clear(), counts.Clear(), mean.Clear();
  }

  ValueState<int64_t> last;
  ListState<int64_t> all;
  MapState<int64_t, int> counts;
  AggregatingState<Mean> mean;
};

TEST(ApiState, EachKindBelongsToItsKeyAndSurvivesARestore) {
  Harness harness;
  const auto input = harness.Input<Number>();
  const auto& said = harness.Collect(input.KeyBy<0>().Process<std::string>(Rememberer()));
  for (const int64_t value : {7, -3, 7}) harness.Push(input, {"a", value});
  const auto checkpoint = harness.Snapshot();
  harness.Push(input, {"a", 100});
  harness.Restore(checkpoint);
  harness.Push(input, {"b", 1});
  EXPECT_EQ(said.back(), "b last -1 all counts mean -1");
  harness.Push(input, {"a", 0});
  EXPECT_EQ(said.back(), "a last 7 all 7 -3 7 counts -3x1 7x2 mean 3");
  harness.Push(input, {"a", 1});
  EXPECT_EQ(said.back(), "a last -1 all counts mean -1");
}

TEST(ApiState, ExpiresAfterItsLastChange) {
  Harness harness;
  const auto input = harness.Input<Number>();
  const auto& said = harness.Collect(input.KeyBy<0>().Process<std::string>(Rememberer(10s)));
  for (const Duration pause : {0s, 9s, 9s}) harness.AdvanceClock(pause), harness.Push(input, {"a", 2});
  EXPECT_EQ(said.back(), "a last 2 all 2 2 counts 2x2 mean 2");
  harness.AdvanceClock(10s);
  harness.Push(input, {"a", 2});
  EXPECT_EQ(said.back(), "a last -1 all counts mean -1");
}

TEST(ApiState, MisuseIsNamed) {
  const auto run = [](const auto& build) {
    return [build] {
      Harness harness;
      const auto input = harness.Input<int>();
      harness.Collect(build(input));
      harness.Push(input, 1);
    };
  };
  EXPECT_THAT(run([](const Stream<int>& input) {
                return input.Map([state = ValueState<int>("sum")](int) { return state.value(); });
              }),
              ThrowsMessage<std::runtime_error>(HasSubstr("state 'sum' is kept by key; call KeyBy first")));
  EXPECT_THAT(run([](const Stream<int>& input) {
                return input.Map([a = OperatorState<int>("x"), b = OperatorState<int>("x")](int) {
                  return a.items().size() + b.items().size();
                });
              }),
              ThrowsMessage<std::runtime_error>(HasSubstr("two states are named 'x'")));
  EXPECT_THAT(run([](const Stream<int>& input) {
                return input.Map([state = std::make_shared<ValueState<int>>("far")](int) { return state->value(); });
              }),
              ThrowsMessage<std::runtime_error>(HasSubstr("state 'far' belongs to no operator")));
  EXPECT_THAT(run([](const Stream<int>& input) {
                return input.KeyBy(std::identity()).Process<int>([](int, auto& context) { context.SetTimer({}); });
              }),
              ThrowsMessage<std::runtime_error>(HasSubstr("has no OnTimer")));
}

struct OldPart {
  int32_t size = 0;
  std::map<std::string, double> dropped;
};
WEIR_RECORD(OldPart, size, dropped);
struct OldThing {
  std::string name;
  std::vector<OldPart> parts;
  std::optional<Timestamp> dropped;
  int64_t count = 0;
};
WEIR_RECORD(OldThing, name, parts, dropped, count);

struct NewPart {
  std::string added = "new";
  int32_t size = 0;
};
WEIR_RECORD(NewPart, added, size);
struct NewThing {
  std::optional<int64_t> count;
  int added = 42;
  std::vector<NewPart> parts;
  std::string name;
};
WEIR_RECORD(NewThing, count, added, parts, name);

struct WrongPart {
  std::string size;
};
WEIR_RECORD(WrongPart, size);
struct WrongThing {
  std::vector<WrongPart> parts;
};
WEIR_RECORD(WrongThing, parts);

// Emits what three kinds of state have held, and puts the row in them.
template <typename Thing>
struct Keeper {
  Keeper() {
    input = harness.Input<Thing>();
    const auto keep = [value = ValueState<Thing>("value"), list = ListState<Thing>("list"),
                       own = OperatorState<Thing>("own")](const Thing& thing, auto& context) mutable {
      if (value.has_value())
        context.Emit(value.value()), context.Emit(list.Values().at(0)), context.Emit(own.items().at(0));
      value.Set(thing);
      list.Add(thing);
      own.items().push_back(thing);
    };
    held = &harness.Collect(input->KeyBy([](const Thing&) { return 1; }).template Process<Thing>(keep));
  }

  Harness harness;
  std::optional<Stream<Thing>> input;
  std::vector<Thing>* held;
};

std::shared_ptr<const Harness::Checkpoint> OldCheckpoint() {
  Keeper<OldThing> keeper;
  keeper.harness.Push(*keeper.input, {"thing", {{3, {{"a", 1.5}}}, {4, {}}}, Timestamp(5s), 6});
  return keeper.harness.Snapshot();
}

TEST(ApiState, SurvivesAStructThatGainsLosesAndReordersFields) {
  Keeper<NewThing> keeper;
  keeper.harness.Restore(OldCheckpoint());
  keeper.harness.Push(*keeper.input, {});
  ASSERT_EQ(keeper.held->size(), 3);
  for (const NewThing& thing : *keeper.held) {
    EXPECT_EQ(std::tie(thing.name, thing.count, thing.added), std::tuple("thing", 6, 42));
    ASSERT_EQ(thing.parts.size(), 2);
    EXPECT_EQ(std::tie(thing.parts[0].size, thing.parts[1].size, thing.parts[1].added), std::tuple(3, 4, "new"));
  }
}

TEST(ApiState, RefusesAChangedTypeByName) {
  Keeper<WrongThing> keeper;
  EXPECT_THAT([&] { keeper.harness.Restore(OldCheckpoint()); },
              ThrowsMessage<std::runtime_error>(testing::AllOf(HasSubstr("field 'size' of an element of field 'parts'"),
                                                               HasSubstr("was stored as INT, but is now STRING"))));
}

TEST(ApiState, MapKeysComeBackWholeAndInOrder) {
  using Key = std::tuple<std::string, std::optional<double>, std::vector<int16_t>, Decimal<30, 2>>;
  std::mt19937 random(7);
  const auto small = [&] { return static_cast<int>(random() % 5) - 2; };
  Harness harness;
  const auto input = harness.Input<Key>();
  const auto& listed = harness.Collect(
      input.KeyBy([](const Key&) { return true; })
          .Process<std::vector<Key>>([map = MapState<Key, bool>("map")](const Key& key, auto& context) mutable {
            map.Put(key, true);
            std::vector<Key> keys;
            for (const auto& entry : map.Entries()) keys.push_back(entry.first);
            context.Emit(keys);
          }));
  std::set<Key> expected;
  for (int i = 0; i < 150; ++i) {
    Key key;
    for (size_t size = random() % 3; size > 0; --size) std::get<0>(key).push_back("\0\1a"[random() % 3]);
    if (random() % 3 != 0) std::get<1>(key) = small() * 0.5;
    for (size_t size = random() % 3; size > 0; --size) std::get<2>(key).push_back(small());
    std::get<3>(key).unscaled = small() * (__int128_t{1} << 70) + small();
    expected.insert(key);
    harness.Push(input, key);
  }
  EXPECT_TRUE(std::ranges::equal(listed.back(), expected));
}

struct Alarm {
  using Fired = std::pair<std::string, int64_t>;

  static void Process(const Number& number, KeyedContext<std::string, Fired>& context) {
    const Clock clock = context.key() == "clock" ? Clock::kProcessing : Clock::kEvent;
    const Timestamp time(Duration(std::abs(number.second)));
    number.second > 0 ? context.SetTimer(time, clock) : context.DeleteTimer(time, clock);
  }
  static void OnTimer(const Timer& timer, KeyedContext<std::string, Fired>& context) {
    context.Emit({context.key(), timer.time.time_since_epoch().count()});
  }
};

TEST(ApiTimers, FireOnceEachInOrderOfTheirClock) {
  Harness harness;
  const auto input = harness.Input<Number>();
  const auto& fired = harness.Collect(input.KeyBy<0>().Process<Alarm::Fired>(Alarm()));
  for (const Number& number :
       {Number("a", 30), {"b", 20}, {"a", 10}, {"a", 10}, {"a", 15}, {"a", -15}, {"clock", 5}, {"clock", 50}})
    harness.Push(input, number);
  harness.Restore(harness.Snapshot());
  harness.AdvanceWatermark(Timestamp(20ms));
  harness.AdvanceClock(5ms);
  harness.Finish();
  EXPECT_THAT(fired, ElementsAre(Pair("a", 10), Pair("b", 20), Pair("clock", 5), Pair("a", 30)));
}

}  // namespace
}  // namespace weir
