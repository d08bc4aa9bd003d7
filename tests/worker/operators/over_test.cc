// OVER against a plain model, for each way in which it runs. Batches have eight rows, so frames span many blocks.
#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <set>

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/base/strings.h"
#include "tests/worker/operators/operator_harness.h"

namespace weir {
namespace {

// The values rise with arrival, so (sec, v) is an order without ties.
struct Event {
  std::string Text() const { return fmt::format("{}, {}, {}", k, v, sec); }
  // What the functions are of.
  std::optional<int64_t> x() const { return v % 11 == 0 ? std::nullopt : std::optional(v * 37 % 23); }

  int64_t k;
  int64_t v;
  int64_t sec;
};
using Events = std::vector<Event>;
using Lines = std::multiset<std::string>;

enum class Way : uint8_t { kAtTheEnd, kOverChanges, kInTime };
enum class Calls : uint8_t { kDistinct, kLists, kRanks, kRanksAndFolds };

// In rows, or in seconds.
struct Bounds {
  bool rows;
  std::optional<int64_t> lower;
  std::optional<int64_t> upper;
};

struct OverCase {
  Way way;
  Calls calls;
  Bounds frame;
};

std::string BoundText(std::optional<int64_t> bound, bool as_interval, const char* unbounded) {
  if (!bound) return fmt::format("UNBOUNDED {}", unbounded);
  if (*bound == 0) return "CURRENT ROW";
  const char* side = *bound < 0 ? "PRECEDING" : "FOLLOWING";
  return as_interval ? fmt::format("INTERVAL '{}' SECOND(3) {}", std::abs(*bound), side)
                     : fmt::format("{} {}", std::abs(*bound), side);
}

// Those that tell peers apart are left out of a RANGE.
std::string CallsText(const OverCase& tested) {
  const bool has_ties = !tested.frame.rows;
  const std::string folds = has_ties ? "SUM(x) OVER w, MIN(x) OVER w"
                                     : "SUM(x) OVER w, MIN(x) OVER w, FIRST_VALUE(x) OVER w, LAST_VALUE(x) OVER w";
  std::string ranks = "RANK() OVER w, DENSE_RANK() OVER w";
  if (!has_ties) ranks += ", LAG(v, 3) OVER w, LAG(v, 20, -1) OVER w";
  if (!has_ties && tested.way != Way::kInTime) ranks += ", LEAD(v, 11) OVER w";
  switch (tested.calls) {
    case Calls::kDistinct: return "COUNT(DISTINCT x) OVER w, " + folds;
    case Calls::kLists: return "CARDINALITY(ARRAY_AGG(v) OVER w), COUNT(DISTINCT x) OVER w";
    case Calls::kRanks: return ranks;
    case Calls::kRanksAndFolds: break;
  }
  return ranks + ", " + folds;
}

std::string QueryOf(const OverCase& tested) {
  const bool in_time = tested.way == Way::kInTime;
  const Bounds& frame = tested.frame;
  return fmt::format(
      "{} SELECT v, {} FROM (SELECT *, CASE WHEN MOD(v, 11) <> 0 THEN MOD(v * 37, 23) END AS x FROM {}) "
      "WINDOW w AS (PARTITION BY k ORDER BY {}{} {} BETWEEN {} AND {})",
      tested.way == Way::kAtTheEnd ? "SET 'execution.runtime-mode' = 'batch';" : "", CallsText(tested),
      in_time                        ? "a"
      : tested.way == Way::kAtTheEnd ? "bounded"
                                     : "c",
      in_time ? "ts" : "sec", frame.rows ? ", v" : "", frame.rows ? "ROWS" : "RANGE",
      BoundText(frame.lower, in_time && !frame.rows, "PRECEDING"), BoundText(frame.upper, false, "FOLLOWING"));
}

class ModelRow {
 public:
  ModelRow(const OverCase& tested, const Events& partition, int64_t row)
      : tested_(tested), partition_(partition), row_(row), text_(std::to_string(partition[row].v)) {
    for (int64_t other = 0; other < std::ssize(partition); ++other) {
      const int64_t distance = tested.frame.rows ? other - row : partition[other].sec - partition[row].sec;
      if (distance < tested.frame.lower.value_or(INT64_MIN) || distance > tested.frame.upper.value_or(INT64_MAX))
        continue;
      ++frame_size_;
      if (partition[other].x()) values_.push_back(*partition[other].x());
    }
  }

  std::string Text() && {
    const Calls calls = tested_.calls;
    if (calls == Calls::kLists) Add(frame_size_ == 0 ? std::nullopt : std::optional(frame_size_));
    if (calls == Calls::kLists || calls == Calls::kDistinct) Add(std::set(values_.begin(), values_.end()).size());
    if (calls == Calls::kRanks || calls == Calls::kRanksAndFolds) AddRanks();
    if (calls != Calls::kLists && calls != Calls::kRanks) AddFolds();
    return fmt::format("[{}]", text_);
  }

 private:
  void Add(std::optional<int64_t> value) { text_ += ", " + (value ? std::to_string(*value) : "NULL"); }

  void AddFolds() {
    const auto add = [&](const auto& compute) { Add(values_.empty() ? std::nullopt : std::optional(compute())); };
    add([&] { return std::accumulate(values_.begin(), values_.end(), int64_t{0}); });
    add([&] { return std::ranges::min(values_); });
    if (!tested_.frame.rows) return;
    add([&] { return values_.front(); });
    add([&] { return values_.back(); });
  }

  void AddRanks() {
    std::multiset<int64_t> earlier;
    for (int64_t other = 0; other < row_; ++other) {
      if (tested_.frame.rows || partition_[other].sec < partition_[row_].sec)
        earlier.insert(tested_.frame.rows ? other : partition_[other].sec);
    }
    Add(earlier.size() + 1);
    Add(std::set(earlier.begin(), earlier.end()).size() + 1);
    if (!tested_.frame.rows) return;
    Add(ValueAt(row_ - 3));
    Add(ValueAt(row_ - 20).value_or(-1));
    if (tested_.way != Way::kInTime) Add(ValueAt(row_ + 11));
  }

  std::optional<int64_t> ValueAt(int64_t row) const {
    return row >= 0 && row < std::ssize(partition_) ? std::optional(partition_[row].v) : std::nullopt;
  }

  const OverCase& tested_;
  const Events& partition_;
  const int64_t row_;
  std::string text_;
  int64_t frame_size_ = 0;
  std::vector<int64_t> values_;
};

Lines ModelResult(const OverCase& tested, Events events) {
  std::ranges::sort(events, {}, [](const Event& event) { return std::pair(event.sec, event.v); });
  std::map<int64_t, Events> partitions;
  for (const Event& event : events) partitions[event.k].push_back(event);
  Lines result;
  for (const auto& [key, partition] : partitions) {
    for (int64_t row = 0; row < std::ssize(partition); ++row) result.insert(ModelRow(tested, partition, row).Text());
  }
  return result;
}

class OverModel : public ::testing::TestWithParam<OverCase> {
 protected:
  int64_t Below(size_t limit) { return static_cast<int64_t>(random_() % limit); }

  // One key has most rows. Time mostly creeps, and now and then leaps past every frame.
  RowTexts NextRows() {
    RowTexts rows;
    now_ += Below(12) == 0 ? 200 : 1;
    for (int64_t count = 1 + Below(40); count > 0; --count) {
      if (tested_.way == Way::kOverChanges && !live_.empty() && Below(8) == 0) {
        std::swap(live_[Below(live_.size())], live_.back());
        rows.push_back(fmt::format("-D[{}]", live_.back().Text()));
        live_.pop_back();
        continue;
      }
      now_ += Below(3) / 2;
      const int64_t sec = tested_.way != Way::kInTime && Below(30) == 0 ? Below(now_) : now_;
      rows.push_back(live_.emplace_back(Event{Below(4) == 0 ? Below(9) : 0, ++arrived_, sec}).Text());
    }
    return rows;
  }

  void TakeChanges(OperatorHarness& job) {
    for (const std::string& change : job.TakeRows()) {
      ASSERT_TRUE(tested_.way == Way::kOverChanges || change.starts_with("+I")) << change;
      if (change.starts_with('+')) {
        result_.insert(change.substr(2));
      } else {
        ASSERT_TRUE(result_.contains(change.substr(2))) << change << " retracts nothing";
        result_.erase(result_.find(change.substr(2)));
      }
    }
  }

  const OverCase& tested_ = GetParam();
  const int seed_ = GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 0;
  std::mt19937_64 random_{HashBytes(QueryOf(tested_)) + seed_};
  Events live_;
  int64_t now_ = 1;
  int64_t arrived_ = 0;
  Lines result_;
};

TEST_P(OverModel, AgreesThroughRestores) {
  TestJob job(QueryOf(tested_));
  const char* table = tested_.way == Way::kInTime ? "a" : tested_.way == Way::kAtTheEnd ? "bounded" : "c";
  std::optional<SavedState> saved;
  constexpr int kAttempts = 3;
  for (int attempt = 1; attempt <= kAttempts; ++attempt) {
    OperatorHarness run(job, {.parallelism = static_cast<uint32_t>(1 + Below(3)),
                              .restore_from = saved ? &*saved : nullptr,
                              .spills = Below(3) == 0});
    for (int step = 0; step < 6; ++step) {
      run.Push(table, NextRows());
      if (tested_.way == Way::kInTime) run.AdvanceTo(At(now_));
      TakeChanges(run);
      if (tested_.way == Way::kAtTheEnd) continue;
      ASSERT_EQ(result_, ModelResult(tested_, live_)) << "attempt " << attempt << ", step " << step;
    }
    // The last checkpoint comes while the results are on their way out.
    if (attempt == kAttempts) run.Finish(/*turns=*/Below(50));
    TakeChanges(run);
    saved = run.Snapshot();
  }
  OperatorHarness last(job, {.parallelism = 2, .restore_from = &*saved});
  last.Finish();
  TakeChanges(last);
  EXPECT_EQ(result_, ModelResult(tested_, live_));
}

std::vector<OverCase> OverCases() {
  constexpr std::nullopt_t kUnbounded = std::nullopt;
  const std::vector<Bounds> frames = {
      {true, kUnbounded, 0}, {true, -2, 0},   {true, -70, 0},          {false, kUnbounded, 0},
      {false, 0, 0},         {false, -3, 0},  {false, -40, 0},         {true, -30, 25},
      {true, 5, 30},         {true, -20, -9}, {true, kUnbounded, -10}, {true, 2, kUnbounded},
      {false, -9, 12},       {false, 2, 6},   {false, kUnbounded, 5},  {false, kUnbounded, kUnbounded}};
  std::vector<OverCase> cases;
  for (const Bounds& frame : frames) {
    for (const Way way : {Way::kAtTheEnd, Way::kOverChanges, Way::kInTime}) {
      if (way == Way::kInTime && frame.upper != 0) continue;
      cases.push_back({way, Calls::kDistinct, frame});
      cases.push_back({way, Calls::kRanksAndFolds, frame});
      if (frame.lower == -70 || frame.lower == -3 || !frame.upper) cases.push_back({way, Calls::kLists, frame});
      if (!frame.lower && frame.upper == 0) cases.push_back({way, Calls::kRanks, frame});
    }
  }
  return cases;
}

void PrintTo(const OverCase& tested, std::ostream* out) { *out << QueryOf(tested); }

INSTANTIATE_TEST_SUITE_P(Of, OverModel, ::testing::ValuesIn(OverCases()));

// Which rows expire is left to the clock. But no value comes twice, so a frame has as many of them as it has rows.
TEST(OverUnderTtl, ForgetsTheValuesOfRowsThatExpire) {
  constexpr Millis kTtl = 100;
  for (const bool spills : {false, true}) {
    TestJob job(
        fmt::format("SET 'table.exec.state.ttl' = '{} ms'; SELECT COUNT(DISTINCT v) OVER w - COUNT(*) OVER w FROM a "
                    "WINDOW w AS (PARTITION BY k ORDER BY pt ROWS BETWEEN 3 PRECEDING AND CURRENT ROW)",
                    kTtl));
    OperatorHarness run(job, {.spills = spills});
    std::mt19937_64 random(1);
    int64_t arrived = 0;
    for (const Millis end = WallMillis() + (5 * kTtl); WallMillis() < end;) {
      // Keys come at all rates, so at any speed the frames of some last about as long as the TTL.
      RowTexts rows(64);
      for (std::string& row : rows) {
        const uint64_t keys = uint64_t{1} << (random() % 16);
        row = fmt::format("{}, {}, 0", random() % keys, ++arrived);
      }
      run.Push("a", rows);
      ASSERT_EQ(run.TakeRows(), RowTexts(rows.size(), "+I[0]"));
    }
  }
}

TEST(SortAtTheEnd, GoesOnAfterTheRowsThatACheckpointCovers) {
  constexpr int kRows = 3001;
  TestJob job("SELECT v FROM bounded ORDER BY v");
  RowTexts rows;
  RowTexts sorted;
  for (int i = 0; i < kRows; ++i) {
    rows.push_back(fmt::format("0, {}, 0", i * 1234 % kRows));
    sorted.push_back(fmt::format("+I[{}]", i));
  }
  OperatorHarness before(job);
  before.Push("bounded", rows);
  before.Finish(/*turns=*/1);
  RowTexts result = before.TakeRows();
  ASSERT_THAT(result.size(), ::testing::AllOf(::testing::Gt(0), ::testing::Lt(kRows)));
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, {.restore_from = &saved, .spills = true});
  after.Finish();
  std::ranges::move(after.TakeRows(), std::back_inserter(result));
  EXPECT_EQ(result, sorted);
}

}  // namespace
}  // namespace weir
