#include <gmock/gmock.h>

#include <random>

#include "weir/testing.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

// A key and a time.
using Event = std::pair<int, int64_t>;
// A key, a start, an end, whether it is late, and the times in it in order.
using Result = std::tuple<int, int64_t, int64_t, bool, std::vector<int64_t>>;

int64_t MillisOf(Timestamp time) { return time.time_since_epoch().count(); }

struct Times {
  std::vector<int64_t> times;

  void Add(const Event& event) { times.insert(std::ranges::upper_bound(times, event.second), event.second); }
  void Merge(const Times& other) {
    for (const int64_t time : other.times) Add({0, time});
  }
  [[nodiscard]] std::vector<int64_t> Result() const { return times; }
};
WEIR_RECORD(Times, times);

// Flink's rules, with every window in plain sight.
struct Model {
  void Add(const Event& event) {
    const auto [key, time] = event;
    bool taken = false;
    if (windows.kind == Windows::Kind::kSession) {
      std::tuple merged(key, time, time + windows.size);
      Times rows;
      auto rest = open;
      for (const auto& [span, times] : open) {
        const auto [other, start, end] = span;
        if (other != key || start > time + windows.size || end < time) continue;
        merged = {key, std::min(start, std::get<1>(merged)), std::max(end, std::get<2>(merged))};
        rows.Merge(times);
        rest.erase(span);
      }
      if (std::get<2>(merged) - 1 + lateness > watermark) (open = rest)[merged] = rows;
      taken = Put(merged, event);
    }
    for (int64_t start = time; windows.kind == Windows::Kind::kSliding && start > time - windows.size; --start) {
      if ((start - windows.offset) % windows.slide == 0) taken |= Put({key, start, start + windows.size}, event);
    }
    if (!taken && time + lateness <= watermark) late.push_back(event);
  }

  bool Put(std::tuple<int, int64_t, int64_t> span, const Event& event) {
    const auto [key, start, end] = span;
    if (end - 1 + lateness <= watermark) return false;
    open[span].Add(event);
    if (end - 1 <= watermark) results.emplace_back(key, start, end, true, open[span].times);
    return true;
  }

  void Advance(int64_t to) {
    for (const auto& [span, rows] : open) {
      const auto [key, start, end] = span;
      if (end - 1 > watermark && end - 1 <= to) results.emplace_back(key, start, end, false, rows.times);
    }
    watermark = to;
    std::erase_if(open, [&](const auto& entry) { return std::get<2>(entry.first) - 1 + lateness <= to; });
  }

  Windows windows;
  int64_t lateness = 0;
  int64_t watermark = -1000;
  std::map<std::tuple<int, int64_t, int64_t>, Times> open;
  std::vector<Result> results;
  std::vector<Event> late;
};

Result ResultOf(int key, const Window& window, std::vector<int64_t> times) {
  return {key, MillisOf(window.start), MillisOf(window.end), window.firing == Firing::kLate, std::move(times)};
}

TEST(ApiWindows, AgreeWithAModelUnderDisorderAndRestores) {
  size_t late_rows = 0;
  size_t late_firings = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const auto pick = [&](int64_t least, int64_t most) { return std::uniform_int_distribution(least, most)(random); };
    Model model{.windows = seed % 3 == 0 ? Sessions(Duration(pick(1, 6)))
                                         : Sliding(Duration(pick(1, 9)), Duration(pick(2, 9)), Duration(pick(-3, 3))),
                .lateness = seed % 2 == 0 ? 0 : pick(1, 8)};
    Harness harness;
    const auto input = harness.Input<Event>();
    const SideOutput<Event> late{"late"};
    const auto windowed =
        input.KeyBy<0>().Window(model.windows).AllowLateness(Duration(model.lateness)).LateRowsTo(late);
    const auto aggregated = windowed.Aggregate<Times>(ResultOf);
    auto& incremental = harness.Collect(aggregated);
    const auto& set_aside = harness.Collect(aggregated.Side(late));
    auto& whole = harness.Collect(
        windowed.Apply<Result>([](int key, const Window& window, const std::vector<Event>& events, auto& output) {
          std::vector<int64_t> times;
          times.reserve(events.size());
          for (const Event& event : events) times.push_back(event.second);
          output.Emit(ResultOf(key, window, times));
        }));
    for (int64_t now = -30; now < 60; ++now) {
      const Event event(pick(0, 1), now + pick(-12, 4));
      model.Add(event);
      harness.Push(input, event, Timestamp(Duration(event.second)));
      if (pick(0, 2) == 0) model.Advance(now), harness.AdvanceWatermark(Timestamp(Duration(now)));
      if (pick(0, 20) == 0) harness.Restore(harness.Snapshot());
    }
    model.Advance(1000);
    harness.Finish();
    for (auto* results : {&model.results, &incremental, &whole}) std::ranges::sort(*results);
    ASSERT_EQ(incremental, model.results) << "seed " << seed;
    ASSERT_EQ(whole, model.results) << "seed " << seed;
    ASSERT_EQ(set_aside, model.late) << "seed " << seed;
    late_rows += set_aside.size();
    late_firings += std::ranges::count_if(whole, [](const Result& result) { return std::get<3>(result); });
  }
  EXPECT_GT(late_rows, 100);
  EXPECT_GT(late_firings, 100);
}

std::vector<std::string> CountWindows(const Windows& windows) {
  Harness harness;
  const auto input = harness.Input<std::string>();
  const auto windowed = input.KeyBy([](const std::string&) { return 0; }).Window(windows);
  const auto& reduced = harness.Collect(windowed.Reduce(std::plus<>()));
  const auto& applied = harness.Collect(
      windowed.Apply<std::string>([](int, const Window&, const std::vector<std::string>& rows, auto& output) {
        output.Emit(std::accumulate(rows.begin(), rows.end(), std::string()));
      }));
  for (const char* letter : {"a", "b", "c", "d", "e", "f", "g"}) harness.Push(input, letter);
  harness.Finish();
  EXPECT_EQ(applied, reduced);
  return reduced;
}

TEST(ApiWindows, CountRows) {
  EXPECT_THAT(CountWindows(Counting(3)), ElementsAre("abc", "def"));
  EXPECT_THAT(CountWindows(Counting(3, 2)), ElementsAre("ab", "bcd", "def"));
  EXPECT_THAT(CountWindows(Counting(2, 3)), ElementsAre("bc", "ef"));
}

using Counted = std::pair<Firing, int64_t>;
Counted FiringAndCount(int /*key*/, const Window& window, int64_t count) { return {window.firing, count}; }

TEST(ApiWindows, FireEarlyOnlyWhenTheyHaveChanged) {
  Harness harness;
  const auto input = harness.Input<Event>();
  const auto windowed = input.KeyBy<0>().Window(Tumbling(1h));
  const auto& by_clock = harness.Collect(windowed.FireEarly(1s).Aggregate<Count>(FiringAndCount));
  const auto& by_rows = harness.Collect(windowed.FireEarly(2).Aggregate<Count>(FiringAndCount));
  for (const Duration pause : {100ms, 100ms, 5000ms, 100ms, 100ms})
    harness.Push(input, {}), harness.AdvanceClock(pause);
  harness.Finish();
  EXPECT_THAT(by_clock, ElementsAre(Counted(Firing::kEarly, 3), Counted(Firing::kOnTime, 5)));
  EXPECT_THAT(by_rows,
              ElementsAre(Counted(Firing::kEarly, 2), Counted(Firing::kEarly, 4), Counted(Firing::kOnTime, 5)));
}

TEST(ApiWindows, FollowTheClock) {
  Harness harness;
  const auto input = harness.Input<Event>();
  const auto& counts = harness.Collect(input.KeyBy<0>().Window(Tumbling(1s).InProcessingTime()).Aggregate<Count>());
  for (int i = 0; i < 4; ++i) harness.Push(input, {7, 0}), harness.AdvanceClock(400ms);
  using Expected = Windowed<int, int64_t>;
  EXPECT_THAT(counts, ElementsAre(Expected{7, Timestamp(0s), Timestamp(1s), 3}));
  harness.Finish();
  EXPECT_EQ(counts.back(), (Expected{7, Timestamp(1s), Timestamp(2s), 1}));
}

}  // namespace
}  // namespace weir
