#include "coordinator/backfill/backfill_plan.h"

#include "coordinator/evolution/inheritance.h"
#include "coordinator/job/job_config.h"
#include "sql/script.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

constexpr std::string_view kTables = R"(
  CREATE TABLE t (k INT, j INT, v BIGINT, ts TIMESTAMP(3), now AS PROCTIME(), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'filesystem', 'path' = '/t', 'format' = 'csv', 'source.monitor-interval' = '1 s');
  CREATE TABLE u (k INT, w BIGINT) WITH ('connector' = 'filesystem', 'path' = '/u', 'format' = 'csv');
  CREATE TABLE clocked (k INT, ts TIMESTAMP(3)) WITH ('connector' = 'datagen');
  CREATE TABLE scanned (k INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1:1/d', 'table-name' = 's');
  CREATE TABLE x (k INT, n BIGINT) WITH ('connector' = 'filesystem', 'path' = '/x', 'format' = 'csv');
  CREATE TABLE log (k INT, n BIGINT) WITH ('connector' = 'filesystem', 'path' = '/log', 'format' = 'debezium-json');
  CREATE TABLE keyed (k INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('connector' = 'upsert-kafka', 'topic' = 'keyed',
    'properties.bootstrap.servers' = '127.0.0.1:1', 'key.format' = 'json', 'value.format' = 'json');
  CREATE VIEW sums AS SELECT k, SUM(v) FROM t GROUP BY k;
  CREATE VIEW some_sums AS SELECT k, SUM(v) FROM t WHERE j > 0 GROUP BY k;
  CREATE VIEW by_clock AS SELECT k, SUM(v) FROM TUMBLE(TABLE t, DESCRIPTOR(now), INTERVAL '1' HOUR)
    GROUP BY k, window_start, window_end;
)";

v1::JobGraph Admitted(v1::JobGraph graph) {
  v1::SubmitRequest request;
  request.set_job_id("job");
  *request.mutable_graph() = std::move(graph);
  return Must(Admit(request, Options())).graph();
}

v1::JobGraph GraphOf(const std::string& inserts) {
  const std::string script = fmt::format("{} EXECUTE STATEMENT SET BEGIN {}; END;", kTables, inserts);
  return Admitted(*Must(PlanScript(script, "job.sql", Options())).steps.back().job);
}

// The refusal, or the operators that are rebuilt and those that the user must allow, as "Sink(x)! detail".
std::vector<std::string> Outcome(const v1::JobGraph& before, v1::JobGraph after, const EarlierVersions& earlier = {}) {
  const auto plan = PlanBackfill(before, earlier, "/job", after);
  if (!plan.ok()) return {std::string(Message(plan.status()))};
  std::vector<std::string> lines;
  if (*plan == nullptr) return lines;
  Admitted((*plan)->shadow);
  for (const v1::StatePlan::Change& change : (*plan)->states.changes()) {
    if (change.loses_state()) {
      lines.push_back(change.operator_name() + "! " + change.detail());
    } else if (change.kind() == v1::StatePlan::Change::REBUILT) {
      lines.push_back(change.operator_name());
    }
  }
  return lines;
}
std::vector<std::string> Edit(const std::string& before, const std::string& after) {
  return Outcome(GraphOf(before), GraphOf(after));
}

TEST(BackfillPlanTest, ALogWhoseOldRowsDependOnTheirOrderIsCorrectedOnlyIfAllowed) {
  const v1::JobGraph after = GraphOf("INSERT INTO log TABLE some_sums");
  const auto warns = ::testing::Contains(HasSubstr("in another order"));
  EXPECT_THAT(Outcome(GraphOf("INSERT INTO log TABLE sums"), after), ::testing::Not(warns));
  for (const char* query : {"SELECT k, CAST(SUM(CAST(v AS DOUBLE)) AS BIGINT) FROM t GROUP BY k",
                            "SELECT k, LAST_VALUE(v) FROM t GROUP BY k", "SELECT k, v FROM t ORDER BY v LIMIT 3"}) {
    EXPECT_THAT(Outcome(GraphOf(fmt::format("INSERT INTO log {}", query)), after), warns) << query;
  }
  v1::JobGraph restored = GraphOf("INSERT INTO log TABLE sums");
  (*restored.mutable_options())["execution.state-recovery.path"] = "/savepoint";
  EXPECT_THAT(Outcome(restored, after), ::testing::Contains(HasSubstr("began from a savepoint")));
}

TEST(BackfillPlanTest, RebuildsNothingThatHistoryWouldLeaveAsItIs) {
  EXPECT_THAT(Edit("INSERT INTO keyed TABLE sums", "INSERT INTO keyed SELECT k, SUM(v) AS total FROM t GROUP BY k"),
              IsEmpty());
  EXPECT_THAT(Edit("INSERT INTO x SELECT k, v FROM t", "INSERT INTO x SELECT j, v FROM t WHERE k > 0"), IsEmpty());
  EXPECT_THAT(Edit("INSERT INTO keyed TABLE sums", "INSERT INTO keyed TABLE sums; INSERT INTO x SELECT j, v FROM t"),
              IsEmpty());
  EXPECT_THAT(Edit("INSERT INTO x SELECT k, v FROM t",
                   "INSERT INTO x SELECT k, v FROM t; INSERT INTO keyed SELECT k, SUM(w) FROM u GROUP BY k"),
              IsEmpty());
}

TEST(BackfillPlanTest, RebuildsWhatAnEditWouldApplyOnlyFromNowOn) {
  const auto aggregate_and_sink = ElementsAre(StartsWith("GroupAggregate"), "Sink(keyed)");
  EXPECT_THAT(Edit("INSERT INTO keyed TABLE sums", "INSERT INTO keyed TABLE some_sums"), aggregate_and_sink);
  EXPECT_THAT(Edit("INSERT INTO keyed TABLE sums", "INSERT INTO keyed SELECT k, SUM(v) + MAX(j) FROM t GROUP BY k"),
              aggregate_and_sink);
  EXPECT_THAT(Edit("INSERT INTO keyed TABLE sums", "INSERT INTO keyed SELECT k, 2 * SUM(v) FROM t GROUP BY k"),
              aggregate_and_sink);
  EXPECT_THAT(Edit("INSERT INTO keyed TABLE sums", "INSERT INTO keyed SELECT j, SUM(v) FROM t GROUP BY j"),
              aggregate_and_sink);
  EXPECT_THAT(Edit("INSERT INTO keyed SELECT k, v FROM t", "INSERT INTO keyed SELECT k, v FROM t WHERE j > 0"),
              ElementsAre("Sink(keyed)"));
}

TEST(BackfillPlanTest, LeavesAloneWhatTheEditDoesNotReach) {
  EXPECT_THAT(Edit("INSERT INTO x TABLE by_clock; INSERT INTO keyed TABLE sums",
                   "INSERT INTO x TABLE by_clock; INSERT INTO keyed TABLE some_sums"),
              ElementsAre(StartsWith("GroupAggregate"), "Sink(keyed)"));
}

TEST(BackfillPlanTest, NamesWhatHistoryWouldNotGiveAgain) {
  const auto refusal = [](const std::string& query) {
    return Edit("INSERT INTO keyed TABLE sums", "INSERT INTO keyed " + query);
  };
  EXPECT_THAT(refusal("TABLE by_clock"),
              ElementsAre(AllOf(HasSubstr("WindowAggregate"), HasSubstr("processing time"))));
  EXPECT_THAT(refusal("SELECT t.k, w FROM t JOIN u FOR SYSTEM_TIME AS OF t.now ON t.k = u.k"),
              ElementsAre(HasSubstr("looks up")));
  EXPECT_THAT(refusal("SELECT k, SUM(v) FROM t WHERE RAND() < 0.5 GROUP BY k"), ElementsAre(HasSubstr("goes by RAND")));
  EXPECT_THAT(refusal("SELECT k, MAX(UNIX_TIMESTAMP()) FROM t GROUP BY k"), ElementsAre(HasSubstr("UNIX_TIMESTAMP")));
  EXPECT_THAT(refusal("SELECT k, UNIX_TIMESTAMP() FROM t"), ElementsAre("Sink(keyed)"));

  const auto counts = [](std::string_view table, std::string_view filter) {
    return Edit(fmt::format("INSERT INTO keyed SELECT k, COUNT(*) FROM {} GROUP BY k", table),
                fmt::format("INSERT INTO keyed SELECT k, COUNT(*) FROM {} WHERE {} GROUP BY k", table, filter));
  };
  EXPECT_THAT(counts("scanned", "k > 0"), ElementsAre(HasSubstr("Source(scanned) cannot be read again")));
  EXPECT_THAT(counts("clocked", "HOUR(ts) > 8"), ElementsAre(HasSubstr("its column 'ts' tells the time")));
}

TEST(BackfillPlanTest, SaysWhereASinkWouldBeLeftWrong) {
  EXPECT_THAT(
      Edit("INSERT INTO keyed TABLE by_clock", "INSERT INTO keyed TABLE sums"),
      ElementsAre(StartsWith("GroupAggregate"), AllOf(StartsWith("Sink(keyed)!"), HasSubstr("keeps the keys"))));
  EXPECT_THAT(Edit("INSERT INTO x SELECT k, v FROM t",
                   "INSERT INTO x SELECT k, SUM(v) OVER (PARTITION BY k ORDER BY ts) FROM t"),
              ElementsAre(StartsWith("Over"), AllOf(StartsWith("Sink(x)!"), HasSubstr("the latest again"))));
}

TEST(BackfillPlanTest, RemembersASinkThatAnEditHasLeftUncorrected) {
  const auto after_plain_upgrade = [](const std::string& sink) {
    const v1::JobGraph first = GraphOf(fmt::format("INSERT INTO {} TABLE sums", sink));
    const v1::JobGraph edited = GraphOf(fmt::format("INSERT INTO {} TABLE some_sums", sink));
    v1::JobGraph second = edited;
    EXPECT_OK(FitToPredecessor(first, second));
    EarlierVersions earlier;
    NoteUncorrected(first, second, earlier);
    return Outcome(second, sink == "log" ? first : edited, earlier);
  };
  EXPECT_THAT(after_plain_upgrade("keyed"), ElementsAre(StartsWith("GroupAggregate"), "Sink(keyed)"));
  EXPECT_THAT(after_plain_upgrade("log"), ElementsAre(HasSubstr("write the new result to a table of another name")));
}

TEST(BackfillPlanTest, ShufflesRowsOnlyForASinkWhoseKeysAreSpreadOtherwise) {
  const auto more_vertices = [](const std::string& before, const std::string& edited) {
    v1::JobGraph after = GraphOf(edited);
    EXPECT_NE(Must(PlanBackfill(GraphOf(before), {}, "/job", after)), nullptr);
    v1::JobGraph again = GraphOf(edited);
    EXPECT_OK(FitToPredecessor(after, again));
    EXPECT_TRUE(ShareCheckpoints(after, again));
    return Admitted(after).vertices_size() - GraphOf(edited).vertices_size();
  };
  EXPECT_EQ(more_vertices("INSERT INTO keyed TABLE sums", "INSERT INTO keyed TABLE some_sums"), 0);
  EXPECT_EQ(more_vertices("INSERT INTO log TABLE sums", "INSERT INTO log TABLE some_sums"), 1);
}

}  // namespace
}  // namespace weir
