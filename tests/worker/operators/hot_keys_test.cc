// Joins and other steps whose keys have far more rows than they read at a time, against plain models.
#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <set>

#include "common/plugin/columns.h"
#include "tests/worker/operators/operator_harness.h"
#include "worker/operators/user/state_host.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using Table = std::multiset<std::string>;

struct Row {
  std::optional<int> key;
  int64_t value = 0;
  int64_t second = 0;

  std::string Text() const { return fmt::format("{}, {}, {}", key ? std::to_string(*key) : "NULL", value, second); }
};
using Model = std::vector<Row>;
using Condition = std::function<bool(const Row& left, const Row& right)>;

// Of the two sides' values.
Table Joined(std::string_view kind, const Model& lefts, const Model& rights, const Condition& condition) {
  const bool shows_pairs = kind != "EXISTS" && kind != "NOT EXISTS";
  Table result;
  std::vector<bool> right_matched(rights.size());
  for (const Row& left : lefts) {
    bool matched = false;
    for (size_t i = 0; i < rights.size(); ++i) {
      if (!left.key || left.key != rights[i].key || !condition(left, rights[i])) continue;
      matched = right_matched[i] = true;
      if (shows_pairs) result.insert(fmt::format("[{}, {}]", left.value, rights[i].value));
    }
    if (!shows_pairs && matched == (kind == "EXISTS")) result.insert(fmt::format("[{}]", left.value));
    if (!matched && (kind == "LEFT" || kind == "FULL")) result.insert(fmt::format("[{}, NULL]", left.value));
  }
  for (size_t i = 0; i < rights.size(); ++i) {
    if (!right_matched[i] && (kind == "RIGHT" || kind == "FULL"))
      result.insert(fmt::format("[NULL, {}]", rights[i].value));
  }
  return result;
}

std::string JoinQuery(std::string_view kind, std::string_view left, std::string_view right, std::string_view on) {
  if (kind.ends_with("EXISTS"))
    return fmt::format("SELECT l.v FROM {} l WHERE {} (SELECT * FROM {} r WHERE l.k = r.k {})", left, kind, right, on);
  return fmt::format("SELECT l.v, r.v FROM {} l {} JOIN {} r ON l.k = r.k {}", left, kind, right, on);
}

// The parameter says whether state spills.
class HotKeys : public ::testing::TestWithParam<bool> {
 protected:
  static constexpr const char* kSeldom = "AND MOD(l.v + r.v, 97) = 0";
  static bool Seldom(const Row& left, const Row& right) { return (left.value + right.value) % 97 == 0; }
  static bool Always(const Row& /*left*/, const Row& /*right*/) { return true; }

  void Start(std::string_view query, v1::Operator::SpecCase tested) {
    harness_.reset();
    job_ = std::make_unique<TestJob>(query);
    ASSERT_THAT(job_->graph().operators(), ::testing::Contains(::testing::Property(&v1::Operator::spec_case, tested)));
    harness_.emplace(*job_, AttemptSetup{.spills = GetParam()});
    result_.clear();
  }

  void CrashAndRescale() {
    Result();
    saved_ = harness_->Snapshot();
    harness_.emplace(*job_, AttemptSetup{.parallelism = 2, .restore_from = &saved_, .spills = GetParam()});
  }

  int64_t Below(size_t bound) { return static_cast<int64_t>(random_() % bound); }

  // Two keys are hot, and some are NULL.
  Row NewRow(int64_t second = 0) {
    const int64_t draw = Below(20);
    const std::optional<int> key = draw == 0 ? std::nullopt : std::optional<int>(draw < 16 ? draw / 10 : Below(40));
    return {key, Below(1000), second};
  }

  // Adds rows to the table and its model, and deletes one time in `deletes_one_in`.
  void Change(std::string_view table, Model& model, size_t changes, size_t deletes_one_in, int64_t second = 0) {
    RowTexts rows;
    while (rows.size() < changes) {
      if (deletes_one_in == 0 || model.empty() || Below(deletes_one_in) != 0) {
        rows.push_back(model.emplace_back(NewRow(second)).Text());
        continue;
      }
      const auto gone = model.begin() + Below(model.size());
      rows.push_back(fmt::format("-D[{}]", gone->Text()));
      model.erase(gone);
    }
    harness_->Push(table, rows);
  }

  // Applies the new changes, and calls `check` with each.
  const Table& Result(const std::function<void(const std::string& change)>& check = {}) {
    for (const std::string& change : harness_->TakeRows()) {
      const std::string row = change.substr(2);
      if (change.starts_with('+')) {
        result_.insert(row);
      } else if (const auto found = result_.find(row); found != result_.end()) {
        result_.erase(found);
      } else {
        ADD_FAILURE() << change << " retracts nothing";
      }
      if (check) check(change);
    }
    return result_;
  }

  std::mt19937_64 random_{19};
  std::unique_ptr<TestJob> job_;
  SavedState saved_;
  std::optional<OperatorHarness> harness_;
  Table result_;
};

INSTANTIATE_TEST_SUITE_P(State, HotKeys, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Spilled" : "InMemory"; });

TEST_P(HotKeys, RegularJoinsCountTheMatchesOfChangingRows) {
  for (const char* kind : {"INNER", "LEFT", "FULL", "EXISTS", "NOT EXISTS"}) {
    SCOPED_TRACE(kind);
    Start(JoinQuery(kind, "c", "d", kSeldom), v1::Operator::kJoin);
    Model left;
    Model right;
    for (int step = 0; step < 6; ++step) {
      if (step == 3) CrashAndRescale();
      Change("c", left, 90, step < 4 ? 8 : 2);
      Change("d", right, 90, step < 4 ? 8 : 2);
      ASSERT_EQ(Result(), Joined(kind, left, right, Seldom));
    }
  }
}

TEST_P(HotKeys, JoinsOfABatchJobOnlyInsert) {
  for (const auto& [kind, has_residual] : {std::pair("FULL", true), {"NOT EXISTS", true}, {"NOT EXISTS", false}}) {
    SCOPED_TRACE(kind);
    Start("SET 'execution.runtime-mode' = 'batch';" +
              JoinQuery(kind, "bounded", "(SELECT * FROM bounded WHERE sec = 1)", has_residual ? kSeldom : ""),
          v1::Operator::kJoin);
    Model left;
    Change("bounded", left, 150, 0, 0);
    CrashAndRescale();
    Change("bounded", left, 60, 0, 1);
    harness_->Finish();
    const Model right(left.begin() + 150, left.end());
    EXPECT_EQ(Result([](const std::string& change) { EXPECT_THAT(change, ::testing::StartsWith("+I")); }),
              Joined(kind, left, right, has_residual ? Seldom : Always));
  }
}

TEST_P(HotKeys, ExistenceJoinsFlipAllRowsOfAKey) {
  for (const char* kind : {"EXISTS", "NOT EXISTS"}) {
    SCOPED_TRACE(kind);
    Start(JoinQuery(kind, "c", "d", ""), v1::Operator::kJoin);
    Model left;
    Model right;
    for (int step = 0; step < 8; ++step) {
      Change("c", left, 40, 5);
      Change("d", right, 3, step % 2 == 0 ? 0 : 1);
      ASSERT_EQ(Result(), Joined(kind, left, right, Always));
    }
  }
}

TEST_P(HotKeys, UpdateOfTheOneMatchNeverShowsARowTwice) {
  Start(JoinQuery("LEFT", "a", "upserts", ""), v1::Operator::kJoin);
  RowTexts rows;
  for (int value = 0; value < 200; ++value) rows.push_back(Row{1, value}.Text());
  harness_->Push("a", rows);
  for (const char* change : {"1, 7, 0", "1, 8, 0", "-D[1, 8, 0]", "1, 9, 0"}) harness_->Push("upserts", {change});

  std::map<std::string, int> copies;
  Result([&](const std::string& change) {
    const std::string left = change.substr(2, change.find(',') - 2);
    EXPECT_LE(copies[left] += change.starts_with('+') ? 1 : -1, 1) << change;
  });
  EXPECT_EQ(result_.size(), 200);
  EXPECT_THAT(result_, ::testing::Each(::testing::EndsWith(", 9]")));
}

TEST_P(HotKeys, WindowJoinsStreamBothSides) {
  const auto windowed = [](const char* table) {
    return fmt::format("(SELECT * FROM TUMBLE(TABLE {}, DESCRIPTOR(ts), INTERVAL '10' SECOND))", table);
  };
  const auto condition = [](const Row& left, const Row& right) {
    return left.second / 10 == right.second / 10 && Seldom(left, right);
  };
  const std::string on = fmt::format("AND l.window_start = r.window_start AND l.window_end = r.window_end {}", kSeldom);
  for (const char* kind : {"INNER", "LEFT", "RIGHT", "FULL", "EXISTS", "NOT EXISTS"}) {
    SCOPED_TRACE(kind);
    Start(JoinQuery(kind, windowed("a"), windowed("b"), on), v1::Operator::kWindowJoin);
    Model left;
    Model right;
    for (const int64_t second : {1, 11}) {
      Change("a", left, second == 1 ? 200 : 20, 0, second);
      Change("b", right, 200, 0, second);
    }
    CrashAndRescale();
    harness_->AdvanceTo(At(20));
    ASSERT_EQ(Result(), Joined(kind, left, right, condition));
  }
}

TEST_P(HotKeys, IntervalJoinSeeksPastTheTimesThatNoRowMatches) {
  Start(JoinQuery("FULL", "a", "b", fmt::format("AND r.ts BETWEEN l.ts AND l.ts + INTERVAL '40' SECOND {}", kSeldom)),
        v1::Operator::kIntervalJoin);
  Model left;
  Model right;
  for (int step = 0; step < 4; ++step) {
    if (step == 2) CrashAndRescale();
    for (const auto& [table, model] : {std::pair("a", &left), std::pair("b", &right)}) {
      RowTexts rows;
      while (rows.size() < 150) rows.push_back(model->emplace_back(NewRow(1 + Below(200))).Text());
      harness_->Push(table, rows);
    }
  }
  for (const int64_t second : {100, 300}) harness_->AdvanceTo(At(second));
  EXPECT_EQ(Result(), Joined("FULL", left, right, [](const Row& l, const Row& r) {
              return r.second >= l.second && r.second <= l.second + 40 && Seldom(l, r);
            }));
}

TEST_P(HotKeys, IntervalJoinThatPausedKeepsUpWithAnEarlierWatermark) {
  Start(JoinQuery("LEFT", "a", "b", "AND r.ts BETWEEN l.ts AND l.ts + INTERVAL '1' SECOND"),
        v1::Operator::kIntervalJoin);
  RowTexts rows;
  for (int64_t second = 1; second <= 100; ++second) rows.push_back(Row{1, second, second}.Text());
  harness_->Push("a", rows);
  harness_->Finish(/*turns=*/0);
  ASSERT_LT(Result().size(), 48);
  // As where rows in flight are replayed, from the lowest watermark of several subtasks.
  saved_ = harness_->Snapshot();
  for (v1::SubtaskState& state : *saved_.mutable_states()) {
    state.set_watermark(At(0));
    state.set_finished(false);
  }
  harness_.emplace(*job_, AttemptSetup{.restore_from = &saved_, .spills = GetParam()});
  harness_->AdvanceTo(At(50));
  EXPECT_EQ(Result().size(), 48);
}

TEST_P(HotKeys, SinkGetsTheLatestOfManyLiveRows) {
  Start("INSERT INTO by_key SELECT COALESCE(k, 0), v FROM c", v1::Operator::kUpsertMaterialize);
  // Values repeat, and a deletion takes the oldest of its equals.
  std::vector<int64_t> live;
  for (int step = 0; step < 60; ++step) {
    if (step == 20) CrashAndRescale();
    RowTexts rows;
    while (rows.size() < 4) {
      if (live.empty() || Below(10) < (step < 25 ? 8 : 3)) {
        rows.push_back(Row{1, live.emplace_back(Below(30))}.Text());
        continue;
      }
      const int64_t value = Below(2) == 0 ? live.back() : live[Below(live.size())];
      rows.push_back(fmt::format("-D[{}]", Row{1, value}.Text()));
      live.erase(std::ranges::find(live, value));
    }
    harness_->Push("c", rows);
    ASSERT_EQ(Result(), live.empty() ? Table() : Table{fmt::format("[1, {}]", live.back())});
  }
}

TEST_P(HotKeys, LongMatchIsMeasuredFromRowsThatWereNotLoaded) {
  Start(
      "SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES FIRST(M.v, 2) AS third, LAST(M.v, 3) AS "
      "late, SUM(M.v) AS total, COUNT(DISTINCT MOD(M.v, 50)) AS kinds, COUNT(*) AS n AFTER MATCH SKIP PAST LAST ROW "
      "PATTERN (S M+ E) DEFINE S AS v = 0, M AS v > 0 AND v > COALESCE(LAST(M.v, 2), 0), E AS v < 0)",
      v1::Operator::kMatch);
  int64_t second = 0;
  for (int round = 0; round < 2; ++round) {
    for (int first = 0; first < 100; first += 10) {
      if (round == 0 && first == 50) CrashAndRescale();
      RowTexts rows;
      for (int value = first; value < first + 10; ++value) {
        for (const int key : {1, 2}) rows.push_back(Row{key, int64_t{value} * key, ++second}.Text());
      }
      if (first == 90) rows.push_back(Row{1 + round, -1, ++second}.Text());
      harness_->Push("a", rows);
      harness_->AdvanceTo(At(second));
    }
  }
  EXPECT_THAT(Result(), ElementsAre("[1, 3, 96, 4950, 50, 101]", "[2, 6, 192, 9900, 25, 101]"));
}

TEST_P(HotKeys, VersionsOfATableWithManyEqualRows) {
  Start(
      "CREATE TABLE bag WITH ('source.monitor-interval' = '1 s', 'source.on-change' = 'diff') LIKE bounded;"
      "SELECT k, v, sec FROM bag",
      v1::Operator::kSource);
  for (const size_t copies : {3000, 1200, 0}) {
    RowTexts rows(copies, "1, 1, 1");
    rows.emplace_back("2, 2, 2");
    harness_->Push("bag", rows, {.begins_version = true, .ends_version = true});
    harness_->GiveOut("bag");
    EXPECT_EQ(Result().count("[1, 1, 1]"), copies);
    EXPECT_EQ(result_.size(), copies + 1);
  }
}

// The engine's side of a C++ job's state, with no job.
class BareHost final : public StateHost {
 public:
  explicit BareHost(OperatorContext& context) : StateHost(context) {
    EXPECT_OK(OpenState(Type::Row({{"key", Type::BigInt()}})));
  }
  using StateHost::UseKeys;

  const abi::Setting& setting() const override { return setting_; }
  int64_t Watermark() const override { return 0; }
  int64_t Now() const override { return 0; }
  void Emit(uint32_t /*output*/, const abi::Rows& /*rows*/) override {}
  void EmitWatermark(int64_t /*watermark*/) override {}
  void CountLate(size_t /*rows*/) override {}
  void Wake() override {}
  Runner MakeRunner() const override { return {}; }
  void FireAllTimers(abi::Clock /*clock*/) override {}
  void EmitVersionEnd() override {}

 private:
  abi::Setting setting_;
};

TEST_P(HotKeys, UsersMapKnowsItsSize) {
  TestJob job("SELECT k FROM a");
  TestAttempt attempt(job, {.spills = GetParam()});
  Executor writer;
  auto [state, context] = attempt.Equip(0, 0, {.writer = &writer});
  BareHost host(context);
  const Type entry = Type::Row({{"value", Type::Bytes()}, {"item", Type::Bytes()}});
  const uint32_t table = host.Declare({.name = "map", .is_map = true, .type = TypeToAbi(entry)});
  Keys keys(kTestKeyGroups);
  keys.Add(0, "small");
  keys.Add(1, "large");

  std::array<std::set<std::string>, 2> models;
  // State may spill within the first round, whose items are counted only afterwards.
  constexpr int kFewChanges = 100;
  for (const int changes : {7'000, kFewChanges, kFewChanges}) {
    host.UseKeys(keys);
    for (int change = 0; change < changes; ++change) {
      const uint32_t key = Below(8) == 0 ? 0 : 1;
      const std::string item = std::to_string(Below(key == 0 ? 60 : 200'000));
      const bool erases = Below(key == 0 ? 2 : 5) == 0;
      host.PutItem(table, key, item, erases ? std::nullopt : std::optional<std::string_view>("v"));
      erases ? static_cast<void>(models[key].erase(item)) : static_cast<void>(models[key].insert(item));
      if (changes == kFewChanges) ASSERT_EQ(host.CountItems(table, key), models[key].size());
    }
    ASSERT_OK(state->Maintain());
  }
  writer.Drain();
}

}  // namespace
}  // namespace weir
