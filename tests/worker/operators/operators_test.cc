// What each family of operators carries over a crash and a change of parallelism, in memory and on disk.
#include "tests/worker/operators/operator_harness.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

constexpr OperatorHarness::Marks kBegins = {.begins_version = true};
constexpr OperatorHarness::Marks kEnds = {.ends_version = true};
constexpr OperatorHarness::Marks kWhole = {.begins_version = true, .ends_version = true};

// The parameter says whether state spills.
class Operators : public ::testing::TestWithParam<bool> {
 protected:
  static AttemptSetup Start(uint32_t parallelism) { return {.parallelism = parallelism, .spills = GetParam()}; }
  static AttemptSetup Restore(const SavedState& saved, uint32_t parallelism) {
    return {.parallelism = parallelism, .restore_from = &saved, .spills = GetParam()};
  }
};

INSTANTIATE_TEST_SUITE_P(State, Operators, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Spilled" : "InMemory"; });

TEST_P(Operators, StateReachesTheDiskBeforeACheckpointOnlyIfItSpills) {
  TestJob job("SELECT k, SUM(v) FROM a GROUP BY k");
  OperatorHarness harness(job, Start(1));
  // Each spill waits for the one before.
  for (int i = 0; i < 3; ++i) harness.Push("a", {"1, 10, 0", "2, 20, 0"});
  EXPECT_EQ(harness.EntriesOnDisk() > 0, GetParam());
}

TEST_P(Operators, AggregateCountsAReplayedRowOnce) {
  TestJob job("SELECT k, SUM(v), COUNT(DISTINCT v) FROM a GROUP BY k");
  OperatorHarness before(job, Start(2));
  before.Push("a", {"1, 10, 0", "2, 20, 0"});
  const SavedState saved = before.Snapshot();
  before.Push("a", {"1, 10, 0"});

  OperatorHarness after(job, Restore(saved, 3));
  after.Push("a", {"1, 10, 0"});
  EXPECT_THAT(after.TakeRows(), ElementsAre("-U[1, 10, 1]", "+U[1, 20, 1]"));
}

TEST_P(Operators, OpenWindowSurvivesAndClosedOneStaysClosed) {
  TestJob job(
      "SELECT k, SECOND(window_end), COUNT(*) FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '10' SECOND) "
      "GROUP BY k, window_start, window_end");
  OperatorHarness before(job, Start(2));
  before.Push("a", {"1, 0, 5", "1, 0, 11", "2, 0, 12"});
  before.AdvanceTo(At(10));
  EXPECT_THAT(before.TakeRows(), ElementsAre("+I[1, 10, 1]"));
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 3));
  after.Push("a", {"1, 0, 6", "1, 0, 13"});
  after.AdvanceTo(At(20));
  EXPECT_THAT(after.TakeRows(), UnorderedElementsAre("+I[1, 20, 2]", "+I[2, 20, 1]"));
  EXPECT_EQ(after.LateRows(), 1);
}

TEST_P(Operators, RowJoinsTwoRestoredSessions) {
  TestJob job(
      "SELECT k, COUNT(*) FROM SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' SECOND) "
      "GROUP BY k, window_start, window_end");
  OperatorHarness before(job, Start(3));
  before.Push("a", {"1, 0, 1", "1, 0, 9"});
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 2));
  after.Push("a", {"1, 0, 5"});
  after.AdvanceTo(At(20));
  EXPECT_THAT(after.TakeRows(), ElementsAre("+I[1, 3]"));
}

TEST_P(Operators, OuterJoinTakesBackARowThatItPaddedBeforeTheCrash) {
  TestJob job("SELECT a.v, b.v FROM a LEFT JOIN b ON a.k = b.k");
  OperatorHarness before(job, Start(1));
  before.Push("a", {"1, 10, 0"});
  EXPECT_THAT(before.TakeRows(), ElementsAre("+I[10, NULL]"));
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 4));
  after.Push("b", {"1, 20, 0"});
  EXPECT_THAT(after.TakeRows(), ElementsAre("-D[10, NULL]", "+I[10, 20]"));
}

TEST_P(Operators, IntervalJoinPadsOnlyTheRowsThatNeverMatched) {
  TestJob job("SELECT a.v, b.v FROM a LEFT JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '5' SECOND");
  OperatorHarness before(job, Start(2));
  before.Push("a", {"1, 10, 1", "2, 20, 1"});
  before.Push("b", {"1, 11, 2"});
  EXPECT_THAT(before.TakeRows(), ElementsAre("+I[10, 11]"));
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 1));
  after.AdvanceTo(At(10));
  EXPECT_THAT(after.TakeRows(), ElementsAre("+I[20, NULL]"));
}

TEST_P(Operators, TemporalJoinFindsTheVersionOfARowsTime) {
  TestJob job("SELECT a.v, u.v FROM a JOIN upserts FOR SYSTEM_TIME AS OF a.ts AS u ON a.k = u.k");
  OperatorHarness before(job, Start(2));
  before.Push("upserts", {"1, 100, 1", "1, 200, 5"});
  before.Push("a", {"1, 10, 3"});
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 3));
  after.Push("a", {"1, 20, 6"});
  after.AdvanceTo(At(10));
  EXPECT_THAT(after.TakeRows(), ElementsAre("+I[10, 100]", "+I[20, 200]"));
}

TEST_P(Operators, LookupNeverShowsHalfAVersion) {
  for (const char* hint : {"", "/*+ SHUFFLE_HASH(t) */"}) {
    SCOPED_TRACE(hint);
    TestJob job(
        fmt::format("SELECT {} a.v, t.v FROM a LEFT JOIN appended FOR SYSTEM_TIME AS OF a.pt AS t ON a.k = t.k", hint));
    OperatorHarness before(job, Start(2));
    before.Push("appended", {"1, 100, 0"});
    before.CatchUp("appended");
    before.Push("appended", {"2, 200, 0"});
    before.Push("a", {"1, 10, 0", "2, 20, 0"});
    EXPECT_THAT(before.TakeRows(), UnorderedElementsAre("+I[10, 100]", "+I[20, NULL]"));
    const SavedState saved = before.Snapshot();

    OperatorHarness after(job, Restore(saved, 3));
    after.Push("a", {"1, 11, 0", "2, 21, 0"});
    EXPECT_THAT(after.TakeRows(), IsEmpty());
    after.CatchUp("appended");
    EXPECT_THAT(after.TakeRows(), UnorderedElementsAre("+I[11, 100]", "+I[21, 200]"));
  }
}

TEST_P(Operators, TopPromotesARowThatLayBehindIt) {
  TestJob job(
      "SELECT k, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC) AS n FROM c) WHERE n <= 2");
  OperatorHarness before(job, Start(3));
  before.Push("c", {"1, 30, 0", "1, 20, 0", "1, 10, 0"});
  EXPECT_THAT(before.TakeRows(), UnorderedElementsAre("+I[1, 30]", "+I[1, 20]"));
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 2));
  after.Push("c", {"-D[1, 30, 0]"});
  EXPECT_THAT(after.TakeRows(), ElementsAre("-D[1, 30]", "+I[1, 10]"));
}

TEST_P(Operators, SortKeepsTiesInTheirOrderOfArrival) {
  TestJob job("SELECT v FROM a ORDER BY ts");
  OperatorHarness before(job, Start(2));
  before.Push("a", {"1, 30, 7", "1, 20, 5"});
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 1));
  after.Push("a", {"1, 10, 5", "1, 40, 2"});
  after.AdvanceTo(At(10));
  EXPECT_THAT(after.TakeRows(), ElementsAre("+I[40]", "+I[20]", "+I[10]", "+I[30]"));
}

TEST_P(Operators, OverKeepsItsFrameAndItsWaitingRows) {
  TestJob job("SELECT v, SUM(v) OVER (PARTITION BY k ORDER BY ts ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM a");
  OperatorHarness before(job, Start(2));
  before.Push("a", {"1, 1, 1", "1, 2, 2", "1, 8, 8"});
  before.AdvanceTo(At(3));
  EXPECT_THAT(before.TakeRows(), ElementsAre("+I[1, 1]", "+I[2, 3]"));
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 3));
  after.Push("a", {"1, 4, 4"});
  after.AdvanceTo(At(10));
  EXPECT_THAT(after.TakeRows(), ElementsAre("+I[4, 6]", "+I[8, 12]"));
}

TEST_P(Operators, PartialMatchIsCompletedAfterTheCrash) {
  TestJob job(R"(
      SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES SUM(S.v) AS small, L.v AS big
        AFTER MATCH SKIP PAST LAST ROW PATTERN (S+ L) DEFINE S AS v < 10, L AS v >= 10))");
  OperatorHarness before(job, Start(1));
  before.Push("a", {"1, 1, 1", "1, 2, 2", "1, 4, 4"});
  before.AdvanceTo(At(3));
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 2));
  after.Push("a", {"1, 50, 5"});
  after.AdvanceTo(At(10));
  EXPECT_THAT(after.TakeRows(), ElementsAre("+I[1, 7, 50]"));
}

TEST_P(Operators, UpsertRetractsTheRowFromBeforeTheCrash) {
  TestJob job("SELECT k, v FROM upserts");
  OperatorHarness before(job, Start(3));
  before.Push("upserts", {"+U[1, 10, 0]"});
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 2));
  after.Push("upserts", {"+U[1, 11, 0]"});
  EXPECT_THAT(after.TakeRows(), ElementsAre("-U[1, 10]", "+U[1, 11]"));
}

TEST_P(Operators, RetractionCarriesTheValueThatWasComputedBeforeTheCrash) {
  TestJob job("SELECT k, UUID() FROM c");
  OperatorHarness before(job, Start(2));
  before.Push("c", {"1, 10, 0"});
  const std::string added = before.TakeRows().at(0);
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 3));
  after.Push("c", {"-D[1, 10, 0]"});
  EXPECT_THAT(after.TakeRows(), ElementsAre("-D" + added.substr(2)));
}

TEST_P(Operators, VersionThatHadNotEndedIsDropped) {
  TestJob job("SELECT k, v FROM diffed");
  OperatorHarness before(job, Start(1));
  before.Push("diffed", {"1, 10, 0", "2, 20, 0", "3, 30, 0"}, kWhole);
  before.Push("diffed", {"4, 40, 0"}, kBegins);
  EXPECT_THAT(before.TakeRows(), UnorderedElementsAre("+I[1, 10]", "+I[2, 20]", "+I[3, 30]"));
  const SavedState saved = before.Snapshot();

  OperatorHarness after(job, Restore(saved, 2));
  after.Push("diffed", {"1, 10, 0"}, kBegins);
  after.Push("diffed", {"2, 21, 0"}, kEnds);
  after.GiveOut("diffed");
  EXPECT_THAT(after.TakeRows(), UnorderedElementsAre("-U[2, 20]", "+U[2, 21]", "-D[3, 30]"));
}

TEST_P(Operators, HeldSplitCountsWholeOrNotAtAll) {
  TestJob job("SELECT v FROM bounded");
  OperatorHarness before(job, Start(1));
  before.Push("bounded", {"0, 1, 0"}, kBegins);
  const SavedState in_the_middle = before.Snapshot();
  before.Push("bounded", {"0, 2, 0"}, kEnds);
  before.GiveOut("bounded", 1);
  EXPECT_THAT(before.TakeRows(), ElementsAre("+I[1]"));
  const SavedState giving_out = before.Snapshot();

  OperatorHarness early(job, Restore(in_the_middle, 2));
  early.Finish();
  EXPECT_THAT(early.TakeRows(), IsEmpty());
  OperatorHarness late(job, Restore(giving_out, 2));
  late.Finish();
  EXPECT_THAT(late.TakeRows(), ElementsAre("+I[2]"));
}

TEST_P(Operators, UsersStateTimersAndBroadcastAreRestored) {
  const std::unique_ptr<TestJob> job = TestJob::Summing();
  OperatorHarness before(*job, Start(2));
  before.Push("appended", {"1, 100, 0"});
  before.CatchUp("appended");
  before.Push("a", {"1, 10, 1", "2, 20, 1"});
  const SavedState saved = before.Snapshot();

  OperatorHarness after(*job, Restore(saved, 3));
  after.Push("a", {"1, 1, 8"});
  after.AdvanceTo(At(5));
  EXPECT_THAT(after.TakeRows(), UnorderedElementsAre("+I[1, 111]", "+I[2, 20]"));
}

}  // namespace
}  // namespace weir
