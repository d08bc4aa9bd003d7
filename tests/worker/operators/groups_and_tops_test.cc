// GROUP BY and Top-N against a plain model, with enough rows that reserves are cut up, drained and netted.
#include <functional>
#include <map>
#include <random>
#include <set>

#include "common/base/bytes.h"
#include "tests/worker/operators/operator_harness.h"

namespace weir {
namespace {

using ::testing::ElementsAre;

struct Row {
  int64_t k = 0;
  int64_t v = 0;
  int64_t sec = 0;
};

// In order of arrival.
using LiveRows = std::vector<Row>;
using Table = std::multiset<std::string>;
using Model = std::function<Table(const LiveRows&)>;

std::map<int64_t, LiveRows> ByKey(const LiveRows& rows) {
  std::map<int64_t, LiveRows> groups;
  for (const Row& row : rows) groups[row.k].push_back(row);
  return groups;
}

// Gives k, v and the rank.
Model Top(std::string_view function, bool descending, int64_t first, int64_t last) {
  return [=](const LiveRows& rows) {
    Table top;
    for (auto& [k, own] : ByKey(rows)) {
      std::ranges::sort(own, {}, [&](const Row& row) { return descending ? -row.v : row.v; });
      int64_t rank = 0;
      for (size_t i = 0; i < own.size(); ++i) {
        if (function == "ROW_NUMBER" || i == 0 || own[i].v != own[i - 1].v)
          rank = function == "DENSE_RANK" ? rank + 1 : static_cast<int64_t>(i) + 1;
        if (rank >= first && rank <= last) top.insert(fmt::format("[{}, {}, {}]", k, own[i].v, rank));
      }
    }
    return top;
  };
}

// Turns each k and sec into a row, whose v is the number of rows.
Model OfCounts(Model model) {
  return [model = std::move(model)](const LiveRows& rows) {
    std::map<std::pair<int64_t, int64_t>, int64_t> counts;
    for (const Row& row : rows) ++counts[{row.k, row.sec}];
    LiveRows groups;
    for (const auto& [key, count] : counts) groups.push_back({key.first, count, key.second});
    return model(groups);
  };
}

Table Extremes(const LiveRows& rows) {
  Table result;
  for (const auto& [k, own] : ByKey(rows)) {
    const auto [least, most] = std::ranges::minmax(own, {}, &Row::v);
    result.insert(fmt::format("[{}, {}, {}, {}]", k, least.v, most.v, own.size()));
  }
  return result;
}

Table Arrivals(const LiveRows& rows) {
  Table result;
  for (const auto& [k, own] : ByKey(rows)) result.insert(fmt::format("[{}, {}, {}]", k, own.front().v, own.back().v));
  return result;
}

Table Distincts(const LiveRows& rows) {
  Table result;
  for (const auto& [k, own] : ByKey(rows)) {
    std::set<int64_t> values;
    std::set<int64_t> odd_seconds;
    int64_t sum = 0;
    for (const Row& row : own) {
      values.insert(row.v);
      if (row.v % 2 == 1) odd_seconds.insert(row.sec);
      sum += row.v;
    }
    result.insert(fmt::format("[{}, {}, {}, {}, {}]", k, values.size(), odd_seconds.size(), sum, own.size()));
  }
  return result;
}

struct Case {
  const char* name;
  // Of the table `a`, which only gets inserts, or of `c`.
  std::string query;
  Model model;
  // How many different ones there are of v.
  int64_t values = 1'000'000;
  bool only_rises = false;
};

// With `sec` among the ranked rows, tied ones differ. Otherwise they are copies.
Case TopCase(const char* name, const char* function, bool descending, int64_t first, int64_t last, int64_t values,
             const char* from = "c", bool has_sec = true) {
  return {name,
          fmt::format("SELECT k, v + {}, n FROM (SELECT *, {}() OVER (PARTITION BY k ORDER BY v {}) AS n FROM {}) "
                      "WHERE n BETWEEN {} AND {}",
                      has_sec ? "SIGN(sec + 1) - 1" : "0", function, descending ? "DESC" : "ASC", from, first, last),
          Top(function, descending, first, last), values};
}

Case CountsCase(const char* name, const char* function, bool descending, bool only_rises) {
  Case made = TopCase(name, function, descending, 1, 3, 1, "(SELECT k, sec, COUNT(*) AS v FROM a GROUP BY k, sec)");
  made.model = OfCounts(made.model);
  made.only_rises = only_rises;
  return made;
}

std::vector<Case> Cases() {
  const std::string split =
      "SET 'table.optimizer.distinct-agg.split.enabled' = 'true'; SELECT k, COUNT(DISTINCT v), "
      "COUNT(DISTINCT sec) FILTER (WHERE MOD(v, 2) = 1), SUM(v), COUNT(*) FROM ";
  const std::string extremes = "SELECT k, MIN(v), MAX(v), COUNT(*) FROM c GROUP BY k";
  Case expiring = TopCase("TopUnderTtl", "ROW_NUMBER", false, 1, 3, 1'000'000);
  expiring.query.insert(0, "SET 'table.exec.state.ttl' = '1 h';");
  return {
      TopCase("Top", "ROW_NUMBER", false, 1, 3, 1'000'000),
      TopCase("LaterRanks", "ROW_NUMBER", true, 20, 24, 1'000'000),
      TopCase("TopOfTies", "ROW_NUMBER", false, 1, 5, 3),
      TopCase("TopOfCopies", "ROW_NUMBER", false, 1, 5, 3, "c", /*has_sec=*/false),
      TopCase("Rank", "RANK", false, 1, 5, 300),
      TopCase("RankOfTies", "RANK", false, 1, 100, 4),
      TopCase("DenseRankOfTies", "DENSE_RANK", false, 2, 2, 5),
      TopCase("RankOfTiedInserts", "RANK", true, 1, 100, 4, "a"),
      expiring,
      CountsCase("MostFrequent", "ROW_NUMBER", true, /*only_rises=*/true),
      CountsCase("MostFrequentWithTies", "RANK", true, /*only_rises=*/true),
      CountsCase("HighestCounts", "DENSE_RANK", true, /*only_rises=*/false),
      CountsCase("LeastFrequent", "ROW_NUMBER", false, /*only_rises=*/false),
      {"Extremes", extremes, Extremes},
      {"ExtremesOfCopies", extremes, Extremes, 200},
      {"CombinedExtremes", "SELECT k, MIN(v), MAX(v), COUNT(*) FROM a GROUP BY k", Extremes},
      {"Arrivals", "SELECT k, FIRST_VALUE(v), LAST_VALUE(v) FROM c GROUP BY k", Arrivals, int64_t{1} << 50},
      {"SplitDistinct", split + "a GROUP BY k", Distincts, 300},
      {"SplitDistinctOfChanges", split + "c GROUP BY k", Distincts, 300},
  };
}

class GroupsAndTops : public ::testing::TestWithParam<Case> {
 protected:
  GroupsAndTops() : job_(GetParam().query) {}

  // Goes on from a checkpoint, at another parallelism.
  void Restart(bool spills) {
    if (harness_) saved_ = harness_->Snapshot();
    harness_.reset();
    harness_.emplace(job_, AttemptSetup{.parallelism = static_cast<uint32_t>(1 + Below(3)),
                                        .restore_from = saved_ ? &*saved_ : nullptr,
                                        .spills = spills});
  }

  // One key has most rows.
  void Insert(size_t count) {
    for (size_t i = 0; i < count; ++i) {
      live_.push_back({Below(8) == 0 ? 1 + Below(3) : 0, Below(GetParam().values), Below(700)});
      Note("+I", live_.back());
    }
  }

  // `choose` gives one of the live rows.
  void Delete(size_t count, const std::function<LiveRows::iterator()>& choose) {
    for (size_t i = 0; i < count && retracts_ && !live_.empty(); ++i) {
      const auto row = choose();
      Note("-D", *row);
      live_.erase(row);
    }
  }
  void DeleteAny(size_t count) {
    Delete(count, [&] { return live_.begin() + Below(std::ssize(live_)); });
  }

  void Check() {
    harness_->Push(retracts_ ? "c" : "a", std::exchange(changes_, {}));
    for (const std::string& change : harness_->TakeRows()) {
      if (change.starts_with('+')) {
        result_.insert(change.substr(2));
      } else {
        const auto row = result_.find(change.substr(2));
        ASSERT_NE(row, result_.end()) << change << " retracts nothing";
        result_.erase(row);
      }
    }
    ASSERT_EQ(result_, GetParam().model(live_));
  }

  TestJob job_;
  LiveRows live_;

 private:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  void Note(std::string_view change, const Row& row) {
    changes_.push_back(fmt::format("{}[{}, {}, {}]", change, row.k, row.v, row.sec));
  }

  const bool retracts_ = GetParam().query.find("FROM c") != std::string::npos;
  std::mt19937_64 random_{HashBytes(GetParam().name) +
                          (GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 0)};
  std::optional<SavedState> saved_;
  std::optional<OperatorHarness> harness_;
  RowTexts changes_;
  Table result_;
};

TEST_P(GroupsAndTops, FollowTheModel) {
  const auto rises = [](const v1::Operator& op) { return op.rank().only_rises(); };
  ASSERT_EQ(std::ranges::any_of(job_.graph().operators(), rises), GetParam().only_rises);
  const auto repeat = [&](int times, bool spills, const std::function<void()>& change) {
    Restart(spills);
    for (int i = 0; i < times && !HasFailure(); ++i) {
      change();
      Check();
    }
  };
  const auto take_ends = [&](size_t count) {
    Insert(2);
    Delete(count, [&] { return std::ranges::min_element(live_, {}, &Row::v); });
    Delete(count, [&] { return std::ranges::max_element(live_, {}, &Row::v); });
  };
  repeat(12, /*spills=*/false, [&] { Insert(100); });
  repeat(4, /*spills=*/true, [&] { take_ends(20); });
  repeat(30, /*spills=*/false, [&] {
    Insert(100);
    DeleteAny(100);
  });
  repeat(20, /*spills=*/false, [&] { take_ends(15); });
  repeat(2, /*spills=*/true, [&] {
    Insert(40);
    DeleteAny(40);
  });
  repeat(8, /*spills=*/false, [&] {
    Insert(1);
    DeleteAny(100);
  });
}

void PrintTo(const Case& tested, std::ostream* out) { *out << tested.query; }

INSTANTIATE_TEST_SUITE_P(Of, GroupsAndTops, ::testing::ValuesIn(Cases()),
                         [](const auto& test) { return std::string(test.param.name); });

TEST(SplitDistinct, LeavesNoGroupItsOwnValues) {
  const auto keeps_values = [](const char* enabled, const char* calls) {
    const TestJob job(
        fmt::format("SET 'table.optimizer.distinct-agg.split.enabled' = '{}'; SELECT {} FROM a", enabled, calls));
    return std::ranges::any_of(job.graph().operators(), [](const v1::Operator& op) {
      return std::ranges::any_of(op.group_aggregate().calls(), &v1::AggregateCall::distinct);
    });
  };
  EXPECT_FALSE(keeps_values("true", "COUNT(DISTINCT v), MAX(k)"));
  EXPECT_TRUE(keeps_values("false", "COUNT(DISTINCT v), MAX(k)"));
  EXPECT_TRUE(keeps_values("true", "COUNT(DISTINCT v), LAST_VALUE(k)"));
}

TEST(Combiner, PassesRowsOnSinglyWhileASumIsTooLargeToSend) {
  TestJob job("SELECT k, AVG(v), COUNT(*) FROM a GROUP BY k");
  OperatorHarness harness(job);
  harness.Push("a", {"1, 9000000000000000000, 0", "1, 9000000000000000002, 0", "2, 5, 0"});
  EXPECT_THAT(harness.TakeRows(), ElementsAre("+I[1, 9000000000000000001, 2]", "+I[2, 5, 1]"));
}

}  // namespace
}  // namespace weir
