// Windows, and rows that wait for the watermark, against plain models.
#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <set>
#include <tuple>

#include "tests/worker/operators/operator_harness.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;
using ::testing::UnorderedElementsAreArray;

// In seconds.
struct Grid {
  const char* name;
  const char* function;
  int64_t step;
  int64_t size;

  [[nodiscard]] bool cumulates() const { return std::string_view(function) == "CUMULATE"; }
  [[nodiscard]] int64_t StartOf(int64_t end) const { return cumulates() ? (end - 1) / size * size : end - size; }
  [[nodiscard]] bool Holds(int64_t end, int64_t second) const {
    return (end - size) % step == 0 && StartOf(end) <= second && second < end;
  }
};

constexpr Grid kGrids[] = {{"Tumbling", "HOP", 4, 4},   {"ShortHop", "HOP", 2, 6},    {"LongHop", "HOP", 1, 24},
                           {"UnevenHop", "HOP", 3, 32}, {"HopWithGaps", "HOP", 5, 3}, {"Cumulate", "CUMULATE", 2, 20}};

enum class WindowCalls : uint8_t { kFolds, kWithList, kOfUpdates };
constexpr const char* kCallNames[] = {"Folds", "WithList", "OfUpdates"};

struct WindowedRow {
  int64_t key = 0;
  int64_t value = 0;
  int64_t second = 0;
};

// Keeps all values of each window.
class WindowModel {
 public:
  WindowModel(const Grid& grid, WindowCalls calls) : grid_(grid), calls_(calls) {}

  [[nodiscard]] std::string Query() const {
    const char* last = calls_ == WindowCalls::kFolds      ? ", MIN(v), MAX(v), LAST_VALUE(v)"
                       : calls_ == WindowCalls::kWithList ? ", CARDINALITY(ARRAY_AGG(DISTINCT v))"
                                                          : "";
    return fmt::format(
        "SELECT MOD(k, 3), TIMESTAMPDIFF(SECOND, TIMESTAMP '1970-01-01 00:00:00', window_end), COUNT(*), SUM(v), "
        "COUNT(DISTINCT v), SUM(DISTINCT v), COUNT(DISTINCT v) FILTER (WHERE v > 3){} FROM {}(TABLE {}, "
        "DESCRIPTOR(ts), "
        "INTERVAL '{}' SECOND, INTERVAL '{}' SECOND) GROUP BY MOD(k, 3), window_start, window_end",
        last, grid_.function, table(), grid_.step, grid_.size);
  }
  [[nodiscard]] const char* table() const { return calls_ == WindowCalls::kOfUpdates ? "upserts" : "a"; }

  // Gives the row to push.
  std::string Add(const WindowedRow& event) {
    const std::string row = fmt::format("{}, {}, {}", event.key, event.value, event.second);
    if (calls_ == WindowCalls::kOfUpdates && latest_.contains(event.key)) {
      const WindowedRow& old = latest_[event.key];
      ForOpenWindows(old, [&](std::vector<int64_t>& values) { values.erase(std::ranges::find(values, old.value)); });
    }
    latest_[event.key] = event;
    ForOpenWindows(event, [&](std::vector<int64_t>& values) { values.push_back(event.value); });
    return calls_ == WindowCalls::kOfUpdates ? fmt::format("+U[{}]", row) : row;
  }

  RowTexts CloseUpTo(int64_t second) {
    closed_ = second;
    RowTexts results;
    for (; !windows_.empty() && windows_.begin()->first.first <= second; windows_.erase(windows_.begin())) {
      const auto& [window, values] = *windows_.begin();
      if (!values.empty()) results.push_back(fmt::format("+I[{}, {}, {}]", window.second, window.first, Of(values)));
    }
    return results;
  }

 private:
  template <typename Visit>
  void ForOpenWindows(const WindowedRow& event, const Visit& visit) {
    for (int64_t end = closed_ + 1; end <= event.second + grid_.size; ++end) {
      if (grid_.Holds(end, event.second)) visit(windows_[{end, event.key % 3}]);
    }
  }

  [[nodiscard]] std::string Of(const std::vector<int64_t>& values) const {
    const std::set<int64_t> distinct(values.begin(), values.end());
    const auto sum = [](const auto& all) { return std::reduce(all.begin(), all.end()); };
    std::string text = fmt::format("{}, {}, {}, {}, {}", values.size(), sum(values), distinct.size(), sum(distinct),
                                   std::distance(distinct.upper_bound(3), distinct.end()));
    if (calls_ == WindowCalls::kFolds)
      text += fmt::format(", {}, {}, {}", *distinct.begin(), *distinct.rbegin(), values.back());
    if (calls_ == WindowCalls::kWithList) text += fmt::format(", {}", distinct.size());
    return text;
  }

  const Grid grid_;
  const WindowCalls calls_;
  int64_t closed_ = 0;
  // By end and group.
  std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>> windows_;
  std::map<int64_t, WindowedRow> latest_;
};

class WindowsAgainstModel : public ::testing::TestWithParam<std::tuple<Grid, WindowCalls, bool>> {};

TEST_P(WindowsAgainstModel, AgreeThroughLateRowsGapsAndRestores) {
  const auto [grid, calls, spills] = GetParam();
  std::mt19937_64 random(HashBytes(fmt::format("{} {} {}", grid.name, static_cast<int>(calls), spills)));
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  WindowModel model(grid, calls);
  TestJob job(model.Query());
  std::optional<SavedState> saved;
  int64_t now = 100;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto parallelism = static_cast<uint32_t>(1 + below(3));
    OperatorHarness harness(job, {parallelism, saved ? &*saved : nullptr, spills});
    for (int step = 0; step < (spills ? 10 : 60); ++step) {
      RowTexts rows(below(6));
      for (std::string& row : rows)
        row = model.Add({below(9), below(12), now + (below(6) == 0 ? -below(grid.size + 3) : below(8))});
      if (!rows.empty()) harness.Push(model.table(), rows);
      now += below(25) == 0 ? below(2 * grid.size) : below(3);
      harness.AdvanceTo(At(now));
      ASSERT_THAT(harness.TakeRows(), UnorderedElementsAreArray(model.CloseUpTo(now))) << "at second " << now;
    }
    saved = harness.Snapshot();
  }
  OperatorHarness last(job, {.restore_from = &*saved});
  last.Finish();
  EXPECT_THAT(last.TakeRows(), UnorderedElementsAreArray(model.CloseUpTo(INT64_MAX)));
}

INSTANTIATE_TEST_SUITE_P(Of, WindowsAgainstModel,
                         ::testing::Combine(::testing::ValuesIn(kGrids),
                                            ::testing::Values(WindowCalls::kFolds, WindowCalls::kWithList,
                                                              WindowCalls::kOfUpdates),
                                            ::testing::Bool()),
                         [](const auto& test) {
                           return fmt::format("{}{}{}", std::get<Grid>(test.param).name,
                                              kCallNames[static_cast<int>(std::get<WindowCalls>(test.param))],
                                              std::get<bool>(test.param) ? "Spilled" : "InMemory");
                         });

TEST(SlidingSum, KeepsNoTraceOfALargeValueThatHasLeft) {
  TestJob job(
      "SELECT SUM(CAST(v AS DOUBLE)), SUM(DISTINCT CAST(v AS DOUBLE)) FROM HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '1' "
      "SECOND, INTERVAL '20' SECOND) GROUP BY window_start, window_end");
  OperatorHarness harness(job);
  harness.Push("a", {"0, 9000000000000000000, 100", "0, 1, 101"});
  harness.AdvanceTo(At(120));
  harness.TakeRows();
  harness.Finish();
  EXPECT_THAT(harness.TakeRows(), ElementsAre("+I[1.0, 1.0]"));
}

TEST(LargeSession, ClosesInStepsAndLeavesNoValuesToTheNext) {
  constexpr int kValues = 20'000;
  TestJob job(
      "SELECT k, COUNT(DISTINCT v) FROM SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' SECOND) "
      "GROUP BY k, window_start, window_end");
  OperatorHarness harness(job);
  RowTexts rows = {"2, 0, 1"};
  for (int value = 0; value < kValues; ++value) rows.push_back(fmt::format("1, {}, 1", value));
  harness.Push("a", rows);
  harness.Push("a", {"1, 7, 20"});
  harness.AdvanceTo(At(30));
  EXPECT_THAT(harness.TakeRows(), UnorderedElementsAre(fmt::format("+I[1, {}]", kValues), "+I[2, 1]", "+I[1, 1]"));
  const SavedState saved = harness.Snapshot();
  for (const v1::SubtaskState& state : saved.states()) EXPECT_THAT(state.files(), ::testing::IsEmpty());
}

// Both aggregates run in one task. The first subtask gets all the turns, so its second aggregate runs far ahead.
TEST(PausedWindows, AreNotLateAfterTheirSubtasksAreMerged) {
  constexpr int kKeys = 12;
  constexpr int kSeconds = 4;
  RowTexts rows;
  RowTexts expected;
  for (int key = 0; key < kKeys; ++key) {
    for (int second = 0; second < kSeconds; ++second) {
      rows.push_back(fmt::format("{}, 0, {}", key, second));
      if (second % 2 == 0) expected.push_back(fmt::format("+I[{}, 2]", key));
    }
  }
  for (size_t turns = 0; turns < 10; ++turns) {
    SCOPED_TRACE(turns);
    TestJob job(
        "CREATE VIEW seconds AS SELECT k, window_time AS t FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '1' SECOND) "
        "GROUP BY k, window_start, window_end, window_time;"
        "SELECT k, COUNT(*) FROM TUMBLE(TABLE seconds, DESCRIPTOR(t), INTERVAL '2' SECOND) "
        "GROUP BY k, window_start, window_end");
    OperatorHarness before(job, {.parallelism = 2});
    before.Push("a", rows);
    before.Finish(turns);
    RowTexts result = before.TakeRows();
    const SavedState saved = before.Snapshot();

    OperatorHarness after(job, {.restore_from = &saved});
    after.Finish();
    std::ranges::move(after.TakeRows(), std::back_inserter(result));
    EXPECT_THAT(result, UnorderedElementsAreArray(expected));
  }
}

TEST(ProcessingTimeWindows, CountDistinctValuesOnAClockThatIsBehind) {
  TestJob job(
      "SELECT k, COUNT(DISTINCT v) FROM TUMBLE(TABLE c, DESCRIPTOR(pt), INTERVAL '1' HOUR) "
      "GROUP BY k, window_start, window_end");
  SavedState saved = OperatorHarness(job).Snapshot();
  constexpr Millis kDay = 86'400'000;
  for (v1::SubtaskState& state : *saved.mutable_states()) {
    for (v1::StateTable& table : *state.mutable_tables()) {
      if (table.has_clock()) table.set_clock(WallMillis() + kDay);
    }
  }
  OperatorHarness harness(job, {.restore_from = &saved});
  for (const char* row : {"1, 7, 0", "1, 7, 0", "1, 8, 0"}) harness.Push("c", {row});
  harness.Finish();
  EXPECT_THAT(harness.TakeRows(), ElementsAre("+I[1, 2]"));
}

// They are too large to hold or to read at once, and many have the same time. The last sort key only makes them large.
TEST(WaitingRows, LeaveInOrderFromStateAndMemory) {
  TestJob job(
      "SELECT sec, v, k, REPEAT(CAST(MOD(k, 10) AS STRING), 3000) AS filler FROM a ORDER BY ts, v, filler = ''");
  OperatorHarness harness(job);
  std::mt19937_64 random(1);
  std::vector<std::tuple<uint64_t, uint64_t, int>> expected;
  for (int batch = 0; batch < 60; ++batch) {
    RowTexts rows(50);
    for (std::string& row : rows) {
      const auto [second, value, arrival] = expected.emplace_back(1 + (random() % 3), random() % 20, expected.size());
      row = fmt::format("{}, {}, {}", arrival, value, second);
    }
    harness.Push("a", rows);
  }
  harness.AdvanceTo(At(1));
  harness.Finish();
  std::ranges::sort(expected);
  const RowTexts rows = harness.TakeRows();
  ASSERT_EQ(rows.size(), expected.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto [second, value, arrival] = expected[i];
    ASSERT_THAT(rows[i], ::testing::StartsWith(fmt::format("+I[{}, {}, {},", second, value, arrival)));
  }
}

}  // namespace
}  // namespace weir
