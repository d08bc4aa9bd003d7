// What takes a real cluster too long, or too much luck, to show.
#include "coordinator/diagnosis/findings.h"
#include "coordinator/diagnosis/job_metrics.h"
#include "coordinator/diagnosis/job_totals.h"
#include "tests/coordinator/requests.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class DiagnosisTest : public testing::Test {
 protected:
  static v1::OperatorMetrics Counts(uint64_t rows, uint64_t late) {
    v1::OperatorMetrics counts;
    counts.set_rows_in(rows);
    counts.set_rows_out(rows);
    counts.set_late_rows(late);
    return counts;
  }

  // The first operator has counted these in its attempt.
  void Report(Millis wall, uint64_t rows, uint64_t late = 0) {
    v1::AttemptMetrics attempt;
    *attempt.add_tasks()->add_operators() = Counts(rows, late);
    JobMetrics metrics;
    metrics.Update(attempt, /*over=*/false);
    status_.set_state(v1::JobStatus::RUNNING);
    metrics.Describe(graph_, status_);
    totals_.Update(graph_, wall, status_);
  }

  void Checkpoint(uint64_t rows, uint64_t late = 0, const std::set<std::string>& carried = {}) {
    v1::TaskEvent::CheckpointAck ack;
    ack.set_checkpoint(++checkpoint_);
    ack.add_states()->set_operator_uid(graph_.operators(0).uid());
    *ack.add_metrics() = Counts(rows, late);
    totals_.OnAck(ack);
    totals_.OnCheckpointTaken(graph_, checkpoint_, carried);
    totals_.OnCheckpointListed(graph_);
  }

  std::vector<v1::Finding::Kind> FindingsAt(Millis wall) {
    Diagnose(graph_, status_, wall);
    std::vector<v1::Finding::Kind> kinds;
    for (const v1::Finding& finding : status_.findings()) kinds.push_back(finding.kind());
    return kinds;
  }

  v1::JobGraph graph_ = TwoVertexJob("job", 1).graph();
  v1::JobStatus status_;
  JobTotals totals_{status_};
  uint64_t checkpoint_ = 0;
};

TEST_F(DiagnosisTest, LateRowsAreAFindingOnlyWhileTheyCome) {
  Report(100'000, 10, 1);
  Report(120'000, 20, 1);
  EXPECT_THAT(FindingsAt(120'000), ElementsAre(v1::Finding::LATE_ROWS));
  EXPECT_THAT(FindingsAt(131'000), IsEmpty());
  totals_.Restart();
  Report(140'000, 20, 1);
  EXPECT_THAT(FindingsAt(140'000), IsEmpty());
  Report(150'000, 30, 2);
  EXPECT_THAT(FindingsAt(150'000), ElementsAre(v1::Finding::LATE_ROWS));
}

TEST_F(DiagnosisTest, ARestartLoopEndsOnceTheJobHasRunForLonger) {
  Report(0, 0);
  for (const Millis at : {100'000, 130'000}) status_.add_recent_restarts()->set_at_ms(at);
  EXPECT_THAT(FindingsAt(131'000), IsEmpty());
  status_.add_recent_restarts()->set_at_ms(160'000);
  EXPECT_THAT(FindingsAt(200'000), ElementsAre(v1::Finding::RESTART_LOOP));
  EXPECT_THAT(FindingsAt(221'000), IsEmpty());
  status_.set_state(v1::JobStatus::RESTARTING);
  EXPECT_THAT(FindingsAt(221'000), ElementsAre(v1::Finding::RESTART_LOOP));
}

TEST_F(DiagnosisTest, ARowThatIsOnTimeInTheReplayWasNotDropped) {
  Checkpoint(10);
  Report(0, 20, 1);
  totals_.Restart();
  Report(0, 5);
  EXPECT_EQ(status_.rows_read(), 20);
  EXPECT_EQ(status_.dropped_rows(), 1);
  Checkpoint(15);
  Report(0, 5);
  EXPECT_EQ(status_.rows_read(), 20);
  Report(0, 15);
  EXPECT_EQ(status_.rows_read(), 25);
  EXPECT_EQ(status_.dropped_rows(), 0);
  EXPECT_EQ(status_.tally().operators().at("values").highest().dropped_rows(), 1);
}

TEST_F(DiagnosisTest, TheAnswerOfAPipelineThatThenFailsDoesNotCount) {
  Checkpoint(10);
  Checkpoint(20, 0, {"values"});
  totals_.Restart("values");
  Report(0, 15);
  EXPECT_EQ(status_.rows_read(), 25);
}

TEST_F(DiagnosisTest, RowsThatARemovedSourceHasReadStayRead) {
  Report(0, 10);
  Checkpoint(10);
  graph_.mutable_operators(0)->set_uid("other");
  totals_.Restart();
  Report(0, 1);
  EXPECT_EQ(status_.rows_read(), 11);
  Checkpoint(2);
  Report(0, 2);
  EXPECT_EQ(status_.rows_read(), 12);
  EXPECT_FALSE(status_.tally().operators().contains("values"));
}

TEST_F(DiagnosisTest, TheNextCoordinatorIsBehindOnlyIfRowsWereFlowing) {
  const auto next_is_behind = [&] {
    *status_.mutable_tally() = totals_.tally();
    return JobTotals(status_).tally().behind();
  };
  Checkpoint(10);
  EXPECT_TRUE(next_is_behind());
  Checkpoint(10);
  EXPECT_FALSE(next_is_behind());
  Report(0, 11);
  EXPECT_TRUE(next_is_behind());
}

}  // namespace
}  // namespace weir
