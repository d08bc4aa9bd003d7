// Whenever a job crashes, and at whatever parallelism it goes on, its result after each step is that of a straight run.
#include <functional>
#include <random>
#include <set>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/data/edges.h"
#include "tests/worker/operators/operator_harness.h"

namespace weir {
namespace {

using Op = v1::Operator;

struct Case {
  const char* name;
  // The plan must hold it.
  Op::SpecCase tested;
  // Empty for the C++ job. Its result must not depend on the order of rows with different keys.
  std::string query;
};

std::string Windowed(const char* function, const char* table, const char* arguments) {
  return fmt::format("TABLE({}(TABLE {}, DESCRIPTOR(ts), {}))", function, table, arguments);
}

std::string ByWindow(const std::string& windows) {
  return "SELECT k, window_start, window_end, COUNT(*), SUM(v), COUNT(DISTINCT MOD(v, 3)) FROM " + windows +
         " GROUP BY k, window_start, window_end";
}

std::string Numbered(const char* table, const char* partition, const char* order, const char* condition) {
  return fmt::format(
      "SELECT k, v, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY {} ORDER BY {}) AS n FROM {}) WHERE {}",
      partition, order, table, condition);
}

std::string Over(const char* table, const char* window) {
  return fmt::format("SELECT k, v, SUM(v) OVER w, MIN(v) OVER w FROM {} WINDOW w AS (PARTITION BY k {})", table,
                     window);
}

std::string Matching(const char* pattern) {
  return fmt::format(
      "SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES SUM(S.v) AS small, L.v AS big {} "
      "DEFINE S AS v < 60000, L AS v >= 60000)",
      pattern);
}

std::string Lookup(const char* hint, const char* left, const char* right) {
  return fmt::format("SELECT {} l.v, t.v FROM {} l LEFT JOIN {} FOR SYSTEM_TIME AS OF l.pt AS t ON l.k = t.k", hint,
                     left, right);
}

std::vector<Case> Cases() {
  const std::string tumbling_a = Windowed("TUMBLE", "a", "INTERVAL '4' SECOND");
  const std::string tumbling_b = Windowed("TUMBLE", "b", "INTERVAL '4' SECOND");
  return {
      {"CombinedAggregate", Op::kCombine, "SELECT k, COUNT(*), SUM(v), MAX(v) FROM a GROUP BY k"},
      {"RetractingAggregate", Op::kGroupAggregate, "SELECT k, AVG(v), MIN(v), COUNT(DISTINCT sec) FROM c GROUP BY k"},
      {"AggregateOfAggregate", Op::kGroupAggregate,
       "SELECT n, COUNT(*) FROM (SELECT COUNT(*) AS n FROM a GROUP BY k) GROUP BY n"},

      {"Tumble", Op::kWindowAggregate,
       "SELECT k, window_end, SUM(v) FROM " + tumbling_a + " GROUP BY k, window_start, window_end"},
      {"Hop", Op::kWindowAggregate, ByWindow(Windowed("HOP", "a", "INTERVAL '2' SECOND, INTERVAL '6' SECOND"))},
      {"Cumulate", Op::kWindowAggregate,
       ByWindow(Windowed("CUMULATE", "a", "INTERVAL '2' SECOND, INTERVAL '8' SECOND"))},
      {"Session", Op::kWindowAggregate, ByWindow(Windowed("SESSION", "a PARTITION BY k", "INTERVAL '3' SECOND"))},
      {"RowsOfSessions", Op::kWindowAssign,
       "SELECT v, window_start, window_end FROM " + Windowed("SESSION", "a PARTITION BY k", "INTERVAL '3' SECOND")},

      {"InnerJoin", Op::kJoin, "SELECT a.v, b.v FROM a JOIN b ON a.k = b.k"},
      {"FullJoin", Op::kJoin, "SELECT c.v, d.v FROM c FULL JOIN d ON c.k = d.k AND c.v < d.v"},
      {"SemiJoin", Op::kJoin, "SELECT v FROM c WHERE k IN (SELECT k FROM d WHERE v < 40000)"},
      {"AntiJoin", Op::kJoin, "SELECT v FROM c WHERE NOT EXISTS (SELECT * FROM d WHERE d.k = c.k AND d.v > c.v)"},
      {"IntervalJoin", Op::kIntervalJoin,
       "SELECT a.v, b.v FROM a FULL JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '3' SECOND"},
      {"WindowJoin", Op::kWindowJoin,
       "SELECT l.v, r.v FROM (SELECT * FROM " + tumbling_a + ") l LEFT JOIN (SELECT * FROM " + tumbling_b +
           ") r ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end"},
      {"TemporalJoin", Op::kTemporalJoin,
       "SELECT a.v, u.v FROM a LEFT JOIN upserts FOR SYSTEM_TIME AS OF a.ts AS u ON a.k = u.k"},
      {"BroadcastLookup", Op::kLookupJoin, Lookup("", "a", "appended")},
      {"PartitionedLookup", Op::kLookupJoin, Lookup("/*+ SHUFFLE_HASH(t) */", "a", "diffed")},
      {"LookupOfChanges", Op::kLookupJoin, Lookup("", "c", "diffed")},
      {"UnchainedLookup", Op::kLookupJoin,
       "SET 'pipeline.operator-chaining.enabled' = 'false'; CREATE VIEW odd AS SELECT * FROM diffed WHERE MOD(v, 2) = "
       "1;" +
           Lookup("", "a", "odd")},

      {"Top", Op::kRank, Numbered("a", "k", "v DESC", "n <= 3")},
      {"TopOfChanges", Op::kRank, Numbered("c", "k", "v", "n <= 2")},
      {"TopOfWindow", Op::kRank, Numbered(tumbling_a.c_str(), "window_start, window_end", "v", "n <= 2")},
      {"FirstInTime", Op::kDeduplicate, Numbered("a", "k, MOD(v, 4)", "ts", "n = 1")},
      {"LastInTime", Op::kDeduplicate, Numbered("a", "k", "ts DESC", "n = 1")},
      {"FirstToArrive", Op::kDeduplicate, Numbered("a", "k, MOD(v, 4)", "pt", "n = 1")},
      {"SortInTime", Op::kSort, "SELECT v FROM a ORDER BY ts, v"},
      {"SortAtTheEnd", Op::kSort, "SELECT v FROM bounded ORDER BY v"},
      {"FinalResult", Op::kFinalResult, "SELECT k, COUNT(*) FROM bounded GROUP BY k ORDER BY k"},
      {"JoinThatWaitsForTheEnd", Op::kJoin,
       "SET 'execution.runtime-mode' = 'batch'; SELECT l.v, r.v FROM bounded l LEFT JOIN bounded r ON l.k = r.sec"},
      {"GroupsThatWaitForTheEnd", Op::kGroupAggregate,
       "SET 'execution.runtime-mode' = 'batch'; SELECT k, SUM(v), COUNT(DISTINCT sec) FROM bounded GROUP BY k"},
      {"TopThatWaitsForTheEnd", Op::kRank,
       "SET 'execution.runtime-mode' = 'batch';" + Numbered("bounded", "k", "v DESC", "n <= 3")},
      {"UpsertMaterialize", Op::kUpsertMaterialize, "INSERT INTO by_key SELECT COALESCE(k, 0), v FROM c"},

      {"OverRows", Op::kOver, Over("a", "ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW")},
      {"OverRange", Op::kOver, Over("a", "ORDER BY ts RANGE BETWEEN INTERVAL '4' SECOND PRECEDING AND CURRENT ROW")},
      {"OverAllArrived", Op::kOver, Over("a", "ORDER BY pt ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW")},
      {"OverChanges", Op::kOver, Over("c", "ORDER BY v ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING")},

      {"Match", Op::kMatch, Matching("AFTER MATCH SKIP PAST LAST ROW PATTERN (S+ L)")},
      {"MatchWithin", Op::kMatch, Matching("AFTER MATCH SKIP TO NEXT ROW PATTERN (S+ L) WITHIN INTERVAL '6' SECOND")},

      {"Normalize", Op::kNormalize, "SELECT k, v FROM upserts"},
      // The value differs from run to run, and its sign never does.
      {"Remember", Op::kRemember,
       "SELECT k, SIGN(MAX(r)), COUNT(DISTINCT r) FROM (SELECT k, RAND() + 1 AS r FROM c) GROUP BY k"},

      {"RereadTable", Op::kSource, "SELECT k, v FROM reread"},
      {"DiffedTable", Op::kSource, "SELECT k, v FROM diffed"},

      {"UsersOperators", Op::kUser, ""},
  };
}

// Something that happens to a job, and happens again if a crash has undone it.
struct Step {
  std::function<void(OperatorHarness&)> run;
  // The lookup's table, if any, of which it ends a version.
  std::string loads;
};

// Makes up the input of a job. In a stream, keys are few, values are all different, and some rows are late.
class Story {
 public:
  Story(const v1::JobGraph& graph, std::mt19937_64& random) : random_(random) {
    for (const Op& op : graph.operators()) {
      if (op.has_source()) is_looked_up_[op.source().table().name()] = EmitsVersions(op);
    }
  }

  Step Next() {
    if (Below(4) == 0) {
      now_ += 1 + Below(3);
      return {[watermark = At(now_)](OperatorHarness& job) { job.AdvanceTo(watermark); }};
    }
    const auto& [table, is_looked_up] = *std::next(is_looked_up_.begin(), Below(is_looked_up_.size()));
    const bool is_version = table == "reread" || table == "diffed";
    const RowTexts rows = is_version ? Version() : RowsOf(table);
    const auto half = rows.begin() + (std::ssize(rows) / 2);
    const RowTexts first(rows.begin(), half);
    const RowTexts second(half, rows.end());
    const auto run = [=, table = table, is_looked_up = is_looked_up](OperatorHarness& job) {
      job.Push(table, first, {.begins_version = is_version});
      job.Push(table, second, {.ends_version = is_version});
      // Of a version that no lookup reads, the rest is left for later.
      is_looked_up ? job.CatchUp(table) : job.GiveOut(table, 1);
    };
    return {run, is_looked_up ? table : ""};
  }

 private:
  int64_t Below(size_t limit) { return static_cast<int64_t>(random_() % limit); }

  // Some of its rows are those of the version before.
  RowTexts Version() {
    RowTexts rows;
    for (int key = 0; key < 24; ++key) {
      if (Below(4) != 0) rows.push_back(fmt::format("{}, {}, 0", key, Below(3)));
    }
    return rows;
  }

  RowTexts RowsOf(const std::string& table) {
    RowTexts rows(1 + Below(12));
    for (std::string& row : rows) row = RowOf(table);
    return rows;
  }

  std::string RowOf(const std::string& table) {
    const std::string key = table != "upserts" && Below(10) == 0 ? "NULL" : std::to_string(Below(12));
    const int64_t value = (Below(100) * 1000) + ++rows_;
    std::string row = fmt::format("{}, {}, {}", key, value, now_ - 1 + Below(7));
    if (table == "upserts") return fmt::format("{}[{}]", Below(5) == 0 ? "-D" : "+U", row);
    if (table != "c" && table != "d") return row;
    RowTexts& live = live_rows_[table];
    if (live.empty() || Below(3) != 0) return live.emplace_back(row);
    std::swap(live[Below(live.size())], live.back());
    std::string deletion = fmt::format("-D[{}]", live.back());
    live.pop_back();
    return deletion;
  }

  std::mt19937_64& random_;
  std::map<std::string, bool> is_looked_up_;
  // Of the change logs.
  std::map<std::string, RowTexts> live_rows_;
  int64_t now_ = 10;
  int64_t rows_ = 0;
};

using Table = std::multiset<std::string>;

void Apply(const RowTexts& changes, Table& table) {
  for (const std::string& change : changes) {
    const std::string row = change.substr(2);
    if (change.starts_with('+')) {
      table.insert(row);
    } else {
      ASSERT_TRUE(table.contains(row)) << change << " retracts nothing";
      table.erase(table.find(row));
    }
  }
}

class Recovery : public ::testing::TestWithParam<std::tuple<Case, bool>> {
 protected:
  static constexpr size_t kSteps = 40;
  static constexpr size_t kAttempts = 5;

  void SetUp() override {
    job_ = tested_.query.empty() ? TestJob::Summing() : std::make_unique<TestJob>(tested_.query);
    const auto is_tested = [&](const Op& op) { return op.spec_case() == tested_.tested; };
    ASSERT_TRUE(std::ranges::any_of(job_->graph().operators(), is_tested));
    Story story(job_->graph(), random_);
    while (steps_.size() < kSteps) steps_.push_back(story.Next());
    steps_.push_back({[](OperatorHarness& job) { job.Finish(); }});
  }

  // The result after each step.
  std::vector<Table> RunStraight() {
    OperatorHarness job(*job_);
    std::vector<Table> results;
    Table result;
    for (const Step& step : steps_) {
      step.run(job);
      Apply(job.TakeRows(), result);
      results.push_back(result);
    }
    return results;
  }

  const Case& tested_ = std::get<Case>(GetParam());
  const bool spills_ = std::get<bool>(GetParam());
  // The same in every run, unless --gtest_shuffle brings a seed, which --gtest_random_seed repeats.
  const int seed_ = GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 0;
  std::mt19937_64 random_{HashBytes(fmt::format("{} {} {}", tested_.name, spills_, seed_))};
  std::unique_ptr<TestJob> job_;
  std::vector<Step> steps_;
};

TEST_P(Recovery, GivesTheResultOfAStraightRun) {
  const std::vector<Table> expected = RunStraight();
  ASSERT_FALSE(std::ranges::all_of(expected, &Table::empty));

  std::optional<SavedState> saved;
  size_t saved_steps = 0;
  for (size_t attempt = 1; attempt <= kAttempts; ++attempt) {
    const auto parallelism = static_cast<uint32_t>(1 + (random_() % 4));
    SCOPED_TRACE(fmt::format("attempt {} at parallelism {}, from step {}", attempt, parallelism, saved_steps));
    OperatorHarness job(*job_,
                        {.parallelism = parallelism, .restore_from = saved ? &*saved : nullptr, .spills = spills_});
    for (const Step& step : std::span(steps_).first(saved_steps)) {
      if (!step.loads.empty()) job.CatchUp(step.loads);
    }

    // Two checkpoints, of which the second builds on the first, and then two steps that the crash undoes.
    const size_t first_barrier = saved_steps + 1 + (random_() % 3);
    const size_t second_barrier = first_barrier + 1 + (random_() % 4);
    const size_t end = attempt < kAttempts ? second_barrier + 2 : steps_.size();
    Table result = saved ? expected[saved_steps - 1] : Table();
    for (size_t step = saved_steps; step < end; ++step) {
      if (step == first_barrier || step == second_barrier) {
        saved = job.Snapshot();
        saved_steps = step;
      }
      steps_[step].run(job);
      Apply(job.TakeRows(), result);
      ASSERT_EQ(result, expected[step]) << "after step " << step;
    }
  }
}

void PrintTo(const Case& tested, std::ostream* out) { *out << tested.query; }

INSTANTIATE_TEST_SUITE_P(Of, Recovery, ::testing::Combine(::testing::ValuesIn(Cases()), ::testing::Bool()),
                         [](const auto& test) {
                           return fmt::format("{}{}", std::get<Case>(test.param).name,
                                              std::get<bool>(test.param) ? "Spilled" : "InMemory");
                         });

}  // namespace
}  // namespace weir
