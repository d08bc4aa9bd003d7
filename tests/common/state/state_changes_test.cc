#include "common/state/state_changes.h"

#include <fstream>
#include <sstream>

#include "client/sql/script.h"
#include "common/base/strings.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

constexpr std::string_view kTables = R"(
  CREATE TABLE t (k INT, j INT, v BIGINT, w BIGINT, s STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'datagen');
  CREATE TABLE u (k INT, name STRING, city STRING) WITH ('connector' = 'datagen');
  CREATE TABLE x (k INT, n BIGINT) WITH ('connector' = 'blackhole');
  CREATE TABLE y (k INT, n BIGINT) WITH ('connector' = 'blackhole');
)";

v1::JobGraph GraphOf(const std::string& script) {
  return *Must(PlanScript(script, "job.sql", Options())).steps.back().job;
}
v1::JobGraph GraphOfQuery(const std::string& query) { return GraphOf(std::string(kTables) + query); }

// Such as "dropped! Join: detail", where the mark says that the user must allow it. What is plainly kept is left out.
std::vector<std::string> Differences(const v1::JobGraph& before, const v1::JobGraph& after) {
  std::vector<std::string> lines;
  for (const StateChange& change : Must(CompareState(before, after))) {
    EXPECT_EQ(change.migration.has_value(), change.kind == StateChange::Kind::kMigrated);
    if (change.kind == StateChange::Kind::kKept && change.detail.empty()) continue;
    lines.push_back(
        fmt::format("{}{} {}: {}", KindName(change.kind), change.loses_state ? "!" : "", change.name, change.detail));
  }
  return lines;
}
std::vector<std::string> Edit(const std::string& before, const std::string& after) {
  return Differences(GraphOfQuery(before), GraphOfQuery(after));
}

auto Says(const std::string& kind, const std::string& detail) {
  return AllOf(StartsWith(kind + " "), HasSubstr(detail));
}

std::string Together(const std::string& first, const std::string& second) {
  return fmt::format("EXECUTE STATEMENT SET BEGIN INSERT INTO {}; INSERT INTO {}; END", first, second);
}

v1::JobGraph EveryState() {
  std::stringstream text;
  text << std::ifstream(WEIR_FIXTURES "/every_state.sql").rdbuf();
  return GraphOf(text.str());
}

TEST(StateChangesTest, AnUnchangedJobKeepsEveryKindOfState) {
  const v1::JobGraph graph = EveryState();
  EXPECT_THAT(Differences(graph, graph), IsEmpty());
  for (const StateChange& change : Must(CompareState(graph, graph))) EXPECT_EQ(change.old_uid, change.new_uid);
}

TEST(StateChangesTest, NamesAndLaterProjectionsDoNotMatter) {
  EXPECT_THAT(Edit("SELECT k, SUM(v) AS total FROM t GROUP BY k",
                   "SELECT amount * 2, id FROM (SELECT k AS id, SUM(v) AS amount FROM t GROUP BY k) WHERE amount > 3"),
              IsEmpty());
}

TEST(StateChangesTest, AChangedFilterKeepsStateAndSaysFromWhenItApplies) {
  EXPECT_THAT(Edit("SELECT k, SUM(v) FROM t WHERE v > 1 GROUP BY k", "SELECT k, SUM(v) FROM t WHERE j > 2 GROUP BY k"),
              ElementsAre(Says("kept", "from now on")));
}

TEST(StateChangesTest, AggregatesAreAddedAndRemoved) {
  EXPECT_THAT(
      Edit("SELECT k, SUM(v), MIN(v) FROM t GROUP BY k", "SELECT k, MAX(w), SUM(v) FROM t GROUP BY k"),
      ElementsAre(AllOf(Says("migrated", "MAX(w) is added, and starts empty"), HasSubstr("MIN(v) is removed"))));
}

TEST(StateChangesTest, AnAggregateThatRetractionsWouldFalsifyMustBeAllowed) {
  const std::string sums = " FROM (SELECT k, SUM(v) AS total FROM t GROUP BY k) GROUP BY k % 2";
  EXPECT_THAT(Edit("SELECT MAX(total)" + sums, "SELECT MAX(total), SUM(total)" + sums),
              ElementsAre(Says("migrated!", "goes wrong")));
  EXPECT_THAT(Edit("SELECT MAX(total)" + sums, "SELECT MAX(total), COUNT(*)" + sums),
              ElementsAre(Says("migrated", "number of rows in each group")));
}

TEST(StateChangesTest, OtherKeysOrWindowsDropStateAndSayWhy) {
  EXPECT_THAT(Edit("SELECT k, SUM(v) FROM t GROUP BY k", "SELECT j, SUM(v) FROM t GROUP BY j"),
              ElementsAre(StartsWith("new "), Says("dropped!", "its keys changed")));
  const auto windows = [](int seconds) {
    return fmt::format(
        "SELECT SUM(v) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '{}' SECOND) GROUP BY window_start, window_end",
        seconds);
  };
  EXPECT_THAT(Edit(windows(5), windows(10)), Contains(Says("dropped!", "its window changed")));
}

TEST(StateChangesTest, StateBehindDroppedStateIsDroppedToo) {
  const auto nested = [](const std::string& key) {
    return fmt::format("SELECT n, COUNT(*) FROM (SELECT COUNT(*) AS n FROM t GROUP BY {}) GROUP BY n", key);
  };
  EXPECT_EQ(std::ranges::count_if(Edit(nested("k"), nested("j")),
                                  [](const auto& line) { return line.starts_with("dropped!"); }),
            2);
}

TEST(StateChangesTest, StoredRowsGainAndLoseColumns) {
  EXPECT_THAT(Edit("SELECT v, name FROM t JOIN u ON t.k = u.k", "SELECT v, city FROM t JOIN u ON t.k = u.k"),
              ElementsAre(AllOf(Says("migrated", "NULL for 'city'"), HasSubstr("lose 'name'"))));
}

TEST(StateChangesTest, AnAddedOrRemovedSinkLosesNothing) {
  const std::string counts = " SELECT k, COUNT(*) FROM t GROUP BY k";
  const std::string both = Together("y SELECT k, v FROM t", "x" + counts);
  EXPECT_THAT(Edit("INSERT INTO x" + counts, both), ElementsAre(StartsWith("new Sink")));
  EXPECT_THAT(Edit(both, "INSERT INTO x" + counts), ElementsAre(StartsWith("dropped Sink")));
}

TEST(StateChangesTest, TwinsAreToldApartByTheirSinksAndFilters) {
  const std::string low = "x SELECT k, COUNT(*) FROM t WHERE v < 5 GROUP BY k";
  const std::string high = "y SELECT k, COUNT(*) FROM t WHERE v > 5 GROUP BY k";
  const v1::JobGraph before = GraphOfQuery(Together(low, high));
  const v1::JobGraph after = GraphOfQuery(Together(high, low));
  const auto counts_of = [](const v1::JobGraph& graph) {
    std::vector<std::string> uids;
    for (const v1::Operator& op : graph.operators()) {
      if (op.has_group_aggregate()) uids.push_back(op.uid());
    }
    return uids;
  };
  std::map<std::string, std::string> successors;
  for (const StateChange& change : Must(CompareState(before, after))) successors[change.old_uid] = change.new_uid;
  EXPECT_EQ(successors[counts_of(before).at(0)], counts_of(after).at(1));
  EXPECT_EQ(successors[counts_of(before).at(1)], counts_of(after).at(0));
}

TEST(StateChangesTest, AnAmbiguousMatchIsRefused) {
  const auto job = [](int first, int second) {
    return GraphOfQuery(fmt::format(
        "SELECT k, COUNT(*) FROM t WHERE v = {} GROUP BY k UNION ALL SELECT k, COUNT(*) FROM t WHERE v = {} GROUP BY k",
        first, second));
  };
  EXPECT_THAT(Differences(job(1, 2), job(1, 3)), ElementsAre(StartsWith("kept ")));
  EXPECT_THAT(std::string(Message(CompareState(job(1, 2), job(3, 4)).status())), HasSubstr("ambiguous"));
}

TEST(StateChangesTest, ASourceThatReadsElsewhereStartsOver) {
  const auto job = [](const std::string& path, const std::string& key_type) {
    return GraphOf(
        fmt::format("CREATE TABLE f (k {}) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '{}'); SELECT "
                    "k, COUNT(*) FROM f GROUP BY k",
                    key_type, path));
  };
  EXPECT_THAT(Differences(job("/a", "INT"), job("/b", "INT")),
              UnorderedElementsAre(StartsWith("new Source"), Says("dropped!", "'path' changed")));
  EXPECT_THAT(Differences(job("/a", "INT"), job("/a", "BIGINT")), IsEmpty());
  EXPECT_THAT(Differences(job("/a", "INT"), job("/a", "STRING")), Contains(Says("dropped!", "type of its keys")));
}

TEST(StateChangesTest, AUsersAggregateOutlivesARebuildOfItsLibrary) {
  const auto job = [](const std::string& query, const std::string& function) {
    v1::JobGraph graph = GraphOfQuery(query);
    for (v1::Operator& op : *graph.mutable_operators()) {
      if (op.has_group_aggregate()) op.mutable_group_aggregate()->mutable_calls(0)->set_function(function);
    }
    return graph;
  };
  const v1::JobGraph before = job("SELECT SUM(v) FROM t", "MEDIAN CPP old 0");
  EXPECT_THAT(Differences(before, job("SELECT SUM(v) FROM t", "MEDIAN CPP new 3")), IsEmpty());
  const auto changes = Must(CompareState(before, job("SELECT SUM(v), MAX(w) FROM t", "MEDIAN CPP new 3")));
  EXPECT_EQ(changes.back().migration->calls().before().calls(0).function(), "MEDIAN CPP new 3");
  EXPECT_THAT(Differences(before, GraphOfQuery("SELECT SUM(v) FROM t")), Contains(Says("dropped!", "MEDIAN")));
}

// Any client can send a graph, and the coordinator compares it.
TEST(StateChangesTest, MangledGraphsGiveAnAnswerOrAnError) {
  const v1::JobGraph graph = EveryState();
  std::mt19937_64 random(1);
  int compared = 0;
  while (compared < 150) {
    v1::JobGraph mangled = graph;
    for (int i = 0; i < 3; ++i) {
      v1::Operator& op = *mangled.mutable_operators(static_cast<int>(random() % graph.operators_size()));
      std::string bytes = op.SerializeAsString();
      const size_t at = random() % bytes.size();
      // Text that is not UTF-8 would only fill the log.
      if (static_cast<uint8_t>(bytes[at]) < 32) bytes[at] = static_cast<char>(random() % 32);
      if (v1::Operator changed; changed.ParseFromString(bytes)) op = changed;
    }
    const auto changes = ++compared % 2 == 0 ? CompareState(graph, mangled) : CompareState(mangled, graph);
    EXPECT_TRUE(changes.ok() ? !changes->empty() : IsPermanent(changes.status()));
  }
}

}  // namespace
}  // namespace weir
