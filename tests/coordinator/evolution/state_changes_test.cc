#include "coordinator/evolution/state_changes.h"

#include <fstream>
#include <sstream>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "coordinator/evolution/change_logs.h"
#include "coordinator/evolution/identity.h"
#include "coordinator/evolution/inheritance.h"
#include "proto/operators/traits.h"
#include "sql/script.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

constexpr std::string_view kTables = R"(
  CREATE TABLE t (k INT, j INT, v BIGINT, w BIGINT, s STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'datagen');
  CREATE TABLE u (k INT, name STRING, city STRING) WITH ('connector' = 'datagen');
  CREATE TABLE x (k INT, n BIGINT) WITH ('connector' = 'blackhole');
  CREATE TABLE y (k INT, n BIGINT) WITH ('connector' = 'blackhole');
  CREATE TABLE log (k INT, n BIGINT) WITH ('connector' = 'filesystem', 'path' = '/log', 'format' = 'debezium-json');
  CREATE TABLE keyed (k INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('connector' = 'upsert-kafka', 'topic' = 'keyed',
    'properties.bootstrap.servers' = '127.0.0.1:1', 'key.format' = 'json', 'value.format' = 'json');
  CREATE TABLE orders (id INT PRIMARY KEY NOT ENFORCED, k INT, v BIGINT, w BIGINT)
    WITH ('connector' = 'filesystem', 'path' = '/orders', 'format' = 'debezium-json');
  CREATE VIEW sums AS SELECT k, SUM(v) AS total FROM t GROUP BY k;
)";

v1::JobGraph GraphOf(const std::string& script) {
  v1::JobGraph graph = *Must(PlanScript(script, "job.sql", Options())).steps.back().job;
  EXPECT_OK(NameOperators(graph));
  return graph;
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

// `text` with the first and then with the second in its gaps.
std::vector<std::string> EditGap(const std::string& text, const std::string& before, const std::string& after) {
  return Edit(fmt::format(fmt::runtime(text), before), fmt::format(fmt::runtime(text), after));
}

auto IsHarmless() { return Each(Not(HasSubstr("! "))); }

auto Says(const std::string& kind, const std::string& detail) {
  return AllOf(StartsWith(kind + " "), HasSubstr(detail));
}

std::string Together(const std::string& first, const std::string& second) {
  return fmt::format("EXECUTE STATEMENT SET BEGIN INSERT INTO {}; INSERT INTO {}; END", first, second);
}

v1::JobGraph EveryState() {
  std::stringstream text;
  text << std::ifstream(WEIR_FIXTURES "/kinds/every_state.sql").rdbuf();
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

TEST(StateChangesTest, AChangedConditionOverRetractionsMustBeAllowed) {
  for (const std::string query : {
           "SELECT k, SUM(n) FROM log WHERE n > {} GROUP BY k",
           "SELECT k, SUM(v) FROM orders WHERE v > {} GROUP BY k",
           "SELECT k, SUM(v) FROM orders WHERE id > {} GROUP BY k",
           "SELECT COUNT(*) FROM sums WHERE total > {}",
           "INSERT INTO keyed SELECT k, SUM(v) FROM t GROUP BY k HAVING SUM(v) > {}",
           "SELECT name FROM u JOIN sums s ON u.k = s.k WHERE total > {}",
           "SELECT v FROM t JOIN sums s ON t.k = s.k AND v > total + {}",
           "SELECT k FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY v) AS place FROM t) WHERE place <= {}",
       }) {
    SCOPED_TRACE(query);
    EXPECT_THAT(EditGap(query, "5", "3"), Contains(Says("kept!", "changed")));
    EXPECT_THAT(EditGap(query, "3", "5"), Contains(Says("kept!", "changed")));
  }
}

TEST(StateChangesTest, AChangedConditionThatNoRetractionPassesIsHarmless) {
  for (const std::string query : {
           "SELECT v FROM t JOIN sums s ON t.k = s.k WHERE v > {}",
           "SELECT v FROM t JOIN u ON t.k = u.k AND v > CHAR_LENGTH(name) + {}",
           "SELECT k, SUM(n) FROM (SELECT * FROM log UNION ALL SELECT k, v FROM t WHERE v > {}) GROUP BY k",
           "INSERT INTO x SELECT k, SUM(v) FROM t GROUP BY k HAVING SUM(v) > {}",
       }) {
    EXPECT_THAT(EditGap(query, "5", "3"), IsHarmless()) << query;
  }
  EXPECT_THAT(EditGap("SELECT SUM(n) FROM log WHERE {}", "k > 1 AND n < 2", "n < 2 AND k > 1"), IsEmpty());
}

TEST(StateChangesTest, AFilterComesTooLateForATableThatIsJoinedToAStream) {
  const std::string join = R"(
      CREATE TABLE f (k INT, n INT) WITH ('connector' = 'filesystem', 'path' = '/f', 'format' = 'csv');
      SELECT v, n FROM t JOIN f ON t.k = f.k WHERE {})";
  EXPECT_THAT(EditGap(join, "n > 1", "n > 2"), ElementsAre(Says("kept!", "bounded table")));
  EXPECT_THAT(EditGap(join, "v > 1", "v > 2"), IsHarmless());
}

TEST(StateChangesTest, ASinkThatTakesOtherUpdatesMustBeAllowed) {
  const std::string top = "(SELECT k, total FROM sums ORDER BY total LIMIT 3)";
  const std::string both = Together("x SELECT * FROM " + top, "keyed SELECT * FROM {}");
  EXPECT_THAT(EditGap(both, "sums", top), Contains(Says("kept!", "from elsewhere")));
}

TEST(StateChangesTest, AWindowHasOnlyTheRanksThatItKept) {
  const std::string top = R"(SELECT k FROM (
      SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY v) AS place
      FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) WHERE place <= {})";
  EXPECT_THAT(EditGap(top, "3", "5"), ElementsAre(Says("kept!", "lack rows")));
  EXPECT_THAT(EditGap(top, "5", "3"), ElementsAre(Says("kept", "from now on")));
}

TEST(StateChangesTest, AnAggregateThatStartsOverMustBeAllowed) {
  const std::string groups = "SELECT k, {} FROM t GROUP BY k";
  EXPECT_THAT(EditGap(groups, "SUM(v)", "SUM(v * 2)"), ElementsAre(Says("migrated!", "takes the place of SUM(v)")));
  EXPECT_THAT(EditGap(groups, "COUNT(v)", "COUNT(DISTINCT v)"), ElementsAre(Says("migrated!", "takes the place")));
  EXPECT_THAT(EditGap("INSERT INTO keyed " + groups, "SUM(v)", "MAX(v)"), Contains(Says("kept!", "'n' start over")));
  EXPECT_THAT(EditGap(groups, "SUM(j)", "SUM(CAST(j AS BIGINT))"), IsEmpty());
  EXPECT_THAT(EditGap("SELECT k, {} FROM orders GROUP BY k", "SUM(v)", "SUM(v), MAX(w)"),
              Contains(Says("migrated!", "goes wrong")));
}

TEST(StateChangesTest, AnOpenWindowGainsOnlyACountOfItsRows) {
  const std::string windows =
      "SELECT {} FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end";
  EXPECT_THAT(EditGap(windows, "SUM(v)", "SUM(v), COUNT(*)"), ElementsAre(Says("migrated", "number of rows")));
  EXPECT_THAT(EditGap(windows, "SUM(v)", "SUM(v), COUNT(w)"), ElementsAre(Says("migrated!", "windows that are open")));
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
              ElementsAre(AllOf(Says("migrated!", "NULL for 'city'"), HasSubstr("lose 'name'"))));
  EXPECT_THAT(EditGap("SELECT v{} FROM t JOIN u ON t.k = u.k", ", name", ""), ElementsAre(Says("migrated", "lose")));
}

TEST(StateChangesTest, OnlyAColumnThatIsNewInItsTableIsNullInEarlierRows) {
  const auto job = [](const std::string& columns, const std::string& selected) {
    return GraphOfQuery(
        fmt::format("CREATE TABLE f (k INT, {}) WITH ('connector' = 'datagen'); SELECT {} FROM f JOIN u ON f.k = u.k",
                    columns, selected));
  };
  const v1::JobGraph before = job("a INT, r ROW<x INT, y INT>", "a, r.x");
  EXPECT_THAT(Differences(before, job("a INT, b INT, r ROW<x INT, y INT, z INT>", "a, b, r.x, r.z")),
              ElementsAre(Says("migrated", "NULL")));
  EXPECT_THAT(Differences(before, job("renamed INT, r ROW<x INT, y INT>", "renamed, r.x")),
              ElementsAre(Says("migrated!", "wrong in 'renamed'")));
  EXPECT_THAT(Differences(before, job("a INT, r ROW<x INT, renamed INT>", "a, r.x")),
              ElementsAre(Says("migrated!", "wrong in")));
}

TEST(StateChangesTest, RowsThatAreKeptOnlyToBeRetractedMayLackAColumn) {
  EXPECT_THAT(EditGap("SELECT id, v{} FROM orders", "", ", w"), IsHarmless());
  EXPECT_THAT(EditGap("SELECT name, v{} FROM orders o JOIN u ON o.k = u.k", "", ", w"),
              Contains(Says("migrated!", "wrong in 'w'")));
}

TEST(StateChangesTest, ANewOperatorThatNeedsEarlierRowsMustBeAllowed) {
  const std::string old = "INSERT INTO x SELECT * FROM sums";
  const auto with = [](const std::string& query) { return Together("x SELECT * FROM sums", "y " + query); };
  EXPECT_THAT(Edit(old, with("SELECT 1, SUM(total) FROM sums")), Contains(Says("new!", "lacks the earlier rows")));
  EXPECT_THAT(Edit(old, with("SELECT u.k, v FROM u JOIN t ON u.k = t.k")), Contains(Says("new!", "no match")));
  EXPECT_THAT(Edit(old, with("SELECT u.k, v FROM t JOIN u ON u.k = t.k")), IsHarmless());
  EXPECT_THAT(Edit(old, with("SELECT j, COUNT(*) FROM t GROUP BY j")), IsHarmless());
}

TEST(StateChangesTest, AChangeLogGetsNoRetractionOfARowThatItLacks) {
  const auto guards = [](const std::string& before, const std::string& after) {
    return std::ranges::any_of(Must(CompareState(GraphOfQuery(before), GraphOfQuery(after))),
                               &StateChange::guards_sink);
  };
  const std::string old = "INSERT INTO log SELECT * FROM sums WHERE total > 1";
  EXPECT_TRUE(guards("INSERT INTO x SELECT * FROM sums", old));
  EXPECT_FALSE(guards("INSERT INTO x SELECT * FROM sums", "INSERT INTO keyed SELECT * FROM sums"));
  EXPECT_TRUE(guards(old, "INSERT INTO log SELECT * FROM sums"));
  EXPECT_FALSE(guards(old, old + " AND total < 9"));
  const std::string doubled = " SELECT k, total{} FROM sums";
  EXPECT_THAT(EditGap("INSERT INTO log" + doubled, "", " * 2"), ElementsAre(Says("kept!", "no longer retracted")));
  EXPECT_THAT(EditGap("INSERT INTO keyed" + doubled, "", " * 2"), ElementsAre(Says("kept", "keep their values")));
}

TEST(StateChangesTest, AChangeLogMayLoseItsOrderButNotGainIt) {
  const auto job = [](const std::string& ordered) {
    return GraphOfQuery(fmt::format(
        "SET 'table.exec.source.cdc-events-duplicate' = '{}'; SELECT k, SUM(v) FROM orders WHERE id > 0 GROUP BY k",
        ordered));
  };
  EXPECT_THAT(Differences(job("true"), job("false")), ElementsAre(StartsWith("dropped Normalize")));
  EXPECT_THAT(Differences(job("false"), job("true")), ElementsAre(StartsWith("new! Normalize")));
  EXPECT_THAT(UnorderedChangeLogsOf(job("true")), IsEmpty());
  EXPECT_THAT(UnorderedChangeLogsOf(job("false")), ElementsAre("orders"));
}

TEST(StateChangesTest, AnotherTimeZoneDropsOnlyWhatDependsOnIt) {
  const auto moved = [](const std::string& query) {
    v1::JobGraph before = GraphOfQuery(
        "CREATE TABLE z (n BIGINT, at_ AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR at_ AS at_) WITH ('connector' = "
        "'datagen');" +
        query);
    v1::JobGraph after = before;
    (*before.mutable_options())["table.local-time-zone"] = "UTC";
    (*after.mutable_options())["table.local-time-zone"] = "Asia/Tokyo";
    return Differences(before, after);
  };
  const std::string days = ", INTERVAL '1' DAY) GROUP BY window_start, window_end";
  const auto drops = Contains(Says("dropped!", "Asia/Tokyo"));
  EXPECT_THAT(moved("SELECT COUNT(*) FROM TUMBLE(TABLE z, DESCRIPTOR(at_)" + days), drops);
  EXPECT_THAT(moved("SELECT COUNT(*) FROM z GROUP BY CAST(at_ AS DATE)"), drops);
  EXPECT_THAT(moved("SELECT COUNT(*) FROM z GROUP BY DATE_FORMAT(at_, 'HH')"), drops);
  EXPECT_THAT(moved("SELECT COUNT(*) FROM z GROUP BY FROM_UNIXTIME(n, 'dd')"), drops);
  EXPECT_THAT(moved("SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts)" + days), IsEmpty());
  EXPECT_THAT(moved("SELECT MAX(at_ + INTERVAL '1' HOUR) FROM z GROUP BY n"), IsEmpty());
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

std::vector<std::string> UidsOf(const v1::JobGraph& graph) {
  std::vector<std::string> uids;
  for (const v1::Operator& op : graph.operators()) {
    if (TraitsOf(op).has_state()) uids.push_back(op.uid());
  }
  return uids;
}

TEST(IdentityTest, AUidGoesByMeaningAndNotByNames) {
  const auto uids = [](const std::string& key, const std::string& alias) {
    return UidsOf(
        GraphOfQuery(fmt::format("SELECT COUNT(*) FROM (SELECT {0} + 1 AS {1} FROM t) GROUP BY {1}", key, alias)));
  };
  EXPECT_EQ(uids("k", "a"), uids("k", "b"));
  EXPECT_NE(uids("k", "a"), uids("j", "a"));
}

TEST(IdentityTest, SuccessorsKeepTheUidsThatWereStored) {
  const std::string counts = "x SELECT k, COUNT(*) FROM t GROUP BY k";
  v1::JobGraph before = GraphOfQuery("INSERT INTO " + counts);
  for (v1::Operator& op : *before.mutable_operators()) op.set_uid("stored-" + op.uid());

  v1::JobGraph same = GraphOfQuery("INSERT INTO " + counts);
  InheritUids(before, Must(CompareState(before, same)), same);
  EXPECT_TRUE(std::ranges::equal(before.operators(), same.operators(), {}, &v1::Operator::uid, &v1::Operator::uid));

  v1::JobGraph more = GraphOfQuery(Together("y SELECT j, SUM(v) FROM t GROUP BY j", counts));
  InheritUids(before, Must(CompareState(before, more)), more);
  EXPECT_THAT(UidsOf(more), ElementsAre(StartsWith("stored-source"), StartsWith("groupaggregate-"), StartsWith("sink-"),
                                        StartsWith("stored-groupaggregate"), StartsWith("stored-sink")));
}

TEST(StateChangesTest, AnOperatorThatDeclaresNothingKeepsStateOnlyIfNothingChanged) {
  const auto job = [](const std::string& column) {
    v1::JobGraph graph = GraphOfQuery(fmt::format("INSERT INTO x SELECT k, {} FROM t", column));
    graph.mutable_operators()->rbegin()->clear_spec();
    return graph;
  };
  EXPECT_THAT(Differences(job("v"), job("v")), IsEmpty());
  EXPECT_THAT(Differences(job("v"), job("w")), Contains(StartsWith("dropped!")));
}

TEST(StateChangesTest, JobsComputeTheSameUnlessTheirResultsDiffer) {
  const auto is_same = [](const std::string& query) {
    return ComputesTheSame(GraphOfQuery("SELECT k, SUM(v) FROM t WHERE v > 1 GROUP BY k"), GraphOfQuery(query));
  };
  EXPECT_TRUE(is_same("SET 'table.exec.state.ttl' = '1 h'; SELECT k AS id, SUM(v) FROM t WHERE v > 1 GROUP BY k"));
  EXPECT_FALSE(is_same("SELECT k, SUM(v) FROM t WHERE v > 2 GROUP BY k"));
  EXPECT_FALSE(is_same("SELECT k, SUM(v) + 1 FROM t WHERE v > 1 GROUP BY k"));
  EXPECT_FALSE(is_same("SELECT j, SUM(v) FROM t WHERE v > 1 GROUP BY j"));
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
  const auto job = [](const std::string& query, const std::string& library, uint32_t index) {
    v1::UserFunction median;
    median.set_name("MEDIAN");
    median.mutable_cpp()->set_library(library);
    median.mutable_cpp()->set_index(index);
    v1::JobGraph graph = GraphOfQuery(query);
    for (v1::Operator& op : *graph.mutable_operators()) {
      if (op.has_group_aggregate()) *op.mutable_group_aggregate()->mutable_calls(0)->mutable_user() = median;
    }
    return graph;
  };
  const v1::JobGraph before = job("SELECT SUM(v) FROM t", "old", 0);
  EXPECT_THAT(Differences(before, job("SELECT SUM(v) FROM t", "new", 3)), IsEmpty());
  const auto changes = Must(CompareState(before, job("SELECT SUM(v), MAX(w) FROM t", "new", 3)));
  const v1::UserFunction& rebound = changes.back().migration->calls().before().calls(0).user();
  EXPECT_EQ(rebound.name(), "MEDIAN");
  EXPECT_EQ(rebound.cpp().library(), "new");
  EXPECT_EQ(rebound.cpp().index(), 3);
  EXPECT_THAT(Differences(before, GraphOfQuery("SELECT SUM(v) FROM t")), Contains(Says("dropped!", "MEDIAN")));
}

// In a state directory, the checkpoint that a worker refused is the only one that is left.
TEST(StateChangesTest, AllowingALossFreesAMigrationThatWasRefused) {
  const v1::JobGraph refused = GraphOfQuery("SELECT SUM(v) FROM t");
  v1::JobGraph allowed = refused;
  (*allowed.mutable_options())[std::string(opt::kAllowDroppedState.key)] = "true";
  EXPECT_TRUE(ShareCheckpoints(refused, refused));
  EXPECT_FALSE(ShareCheckpoints(refused, allowed));

  v1::CheckpointMetadata checkpoint;
  v1::SubtaskState& state = *checkpoint.add_states();
  state.set_operator_uid(refused.operators(0).uid());
  state.add_migrations()->add_rows()->set_expects_no_rows(true);
  const auto expects_no_rows = [&](const v1::JobGraph& after) {
    const v1::CheckpointMetadata inherited = Must(InheritStates(refused, checkpoint, /*committed=*/false, after));
    return inherited.states(0).migrations(0).rows(0).expects_no_rows();
  };
  EXPECT_TRUE(expects_no_rows(refused));
  EXPECT_FALSE(expects_no_rows(allowed));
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
