#include <gmock/gmock.h>

#include <random>

#include "weir/testing.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

using Timed = std::pair<int, int64_t>;

TEST(ApiIntervalJoin, PairsWhatANestedLoopDoes) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto pick = [&](int64_t least, int64_t most) { return std::uniform_int_distribution(least, most)(random); };
    const int64_t lower = pick(-6, 4);
    const int64_t upper = lower + pick(0, 6);
    Harness harness;
    const std::array inputs = {harness.Input<Timed>(), harness.Input<Timed>()};
    auto& pairs = harness.Collect(inputs[0].KeyBy<0>().IntervalJoin(
        inputs[1].KeyBy<0>(), Duration(lower), Duration(upper),
        [](const Timed& left, const Timed& right) { return std::pair(left, right); }));
    std::array<std::vector<Timed>, 2> rows;
    for (int64_t now = 0; now < 80; ++now) {
      harness.AdvanceWatermark(Timestamp(Duration(now)));
      const size_t side = pick(0, 1);
      const Timed row(pick(0, 1), now + pick(-1, 8));
      harness.Push(inputs.at(side), row, Timestamp(Duration(row.second)));
      if (row.second > now) rows.at(side).push_back(row);
    }
    std::vector<std::pair<Timed, Timed>> expected;
    for (const Timed& left : rows[0]) {
      for (const Timed& right : rows[1]) {
        if (left.first == right.first && right.second >= left.second + lower && right.second <= left.second + upper)
          expected.emplace_back(left, right);
      }
    }
    ASSERT_THAT(pairs, testing::UnorderedElementsAreArray(expected)) << "seed " << seed;
  }
}

using Rule = std::pair<std::string, int>;

TEST(ApiBroadcast, FollowsAChangelogAndComesBackAfterARestore) {
  Harness harness;
  const auto rules = harness.Input<Change<Rule>>();
  const auto questions = harness.Input<std::string>();
  const auto& answers = harness.Collect(
      questions.Connect(rules.BroadcastBy(&Rule::first))
          .Process<int>([](const std::string& name, const std::map<std::string, Rule>& known, auto& context) {
            context.Emit(known.contains(name) ? known.at(name).second : -1);
          }));
  harness.Push(rules, {ChangeKind::kInsert, {"a", 1}});
  harness.Push(rules, {ChangeKind::kInsert, {"b", 2}});
  // A replacement may come before the retraction of what it replaces.
  harness.Push(rules, {ChangeKind::kInsert, {"a", 3}});
  harness.Push(rules, {ChangeKind::kDelete, {"a", 1}});
  harness.Push(questions, "b");
  harness.Push(rules, {ChangeKind::kDelete, {"b", 2}});
  harness.Push(questions, "b");
  harness.Restore(harness.Snapshot());
  for (const char* name : {"a", "b"}) harness.Push(questions, name);
  EXPECT_THAT(answers, ElementsAre(2, -1, 3, -1));
}

struct Gate {
  void ProcessFirst(const Timed& row, KeyedContext<int, int64_t>& context) {
    if (open.value_or(false)) context.Emit(row.second);
  }
  void ProcessSecond(const std::pair<int, bool>& order, KeyedContext<int, int64_t>& /*context*/) {
    open.Set(order.second);
  }

  ValueState<bool> open{"open"};
};

TEST(ApiConnect, BothInputsShareAKeysState) {
  Harness harness;
  const auto rows = harness.Input<Timed>();
  const auto orders = harness.Input<std::pair<int, bool>>();
  const auto& passed = harness.Collect(
      rows.KeyBy<0>().Connect(orders.KeyBy([](const auto& order) { return order.first; })).Process<int64_t>(Gate()));
  harness.Push(rows, {1, 10});
  harness.Push(orders, {1, true});
  harness.Push(rows, {1, 11});
  harness.Push(rows, {2, 12});
  EXPECT_THAT(passed, ElementsAre(11));
}

// Lookups that the test answers itself.
struct Lookups {
  explicit Lookups(bool ordered) : input(harness.Input<int>()) {
    results = &harness.Collect(
        input.LookupAsync<int>([this](int row, const Reply<int>& reply) { replies.insert_or_assign(row, reply); },
                               {.ordered = ordered, .timeout = 1s}));
  }
  void Answer(int row) {
    replies.at(row).Send(row * 10);
    harness.AdvanceClock(0ms);
  }

  Harness harness;
  Stream<int> input;
  std::map<int, Reply<int>> replies;
  std::vector<int>* results;
};

TEST(ApiLookup, KeepsOrderIfAsked) {
  Lookups lookups(true);
  for (const int row : {1, 2, 3}) lookups.harness.Push(lookups.input, row);
  lookups.Answer(3);
  lookups.replies.at(2).Skip();
  EXPECT_THAT(*lookups.results, IsEmpty());
  lookups.Answer(1);
  EXPECT_THAT(*lookups.results, ElementsAre(10, 30));
}

TEST(ApiLookup, OvertakesButNotAcrossAWatermark) {
  Lookups lookups(false);
  for (const int row : {1, 2}) lookups.harness.Push(lookups.input, row);
  lookups.harness.AdvanceWatermark(Timestamp(1s));
  lookups.harness.Push(lookups.input, 3);
  lookups.Answer(3);
  lookups.Answer(2);
  EXPECT_THAT(*lookups.results, ElementsAre(20));
  lookups.Answer(1);
  EXPECT_THAT(*lookups.results, ElementsAre(20, 10, 30));
}

TEST(ApiLookup, StartsAgainAfterARestoreAndTimesOut) {
  Lookups lookups(true);
  for (const int row : {1, 2}) lookups.harness.Push(lookups.input, row);
  const auto stale = std::exchange(lookups.replies, {});
  lookups.harness.Restore(lookups.harness.Snapshot());
  stale.at(1).Send(-1);
  lookups.Answer(1);
  EXPECT_THAT(*lookups.results, ElementsAre(10));
  EXPECT_THROW(lookups.harness.AdvanceClock(1s), Transient);
}

// Only negative numbers move time.
struct Punctuation {
  static std::optional<Timestamp> OnRow(int row, Timestamp time) {
    return row < 0 ? std::optional(time) : std::nullopt;
  }
};

TEST(ApiTime, AGeneratorOfTheUsersMovesTheWatermark) {
  Harness harness;
  const auto input = harness.Input<int>();
  const auto& counts =
      harness.Collect(input.WithWatermarks([](int row) { return Timestamp(Duration(std::abs(row))); }, Punctuation())
                          .KeyBy([](int) { return 0; })
                          .Window(Tumbling(10ms))
                          .Aggregate<Count>([](int, const Window&, int64_t count) { return count; }));
  for (const int row : {1, 25, 2}) harness.Push(input, row);
  EXPECT_THAT(counts, IsEmpty());
  harness.Push(input, -12);
  EXPECT_THAT(counts, ElementsAre(2));
}

}  // namespace
}  // namespace weir
