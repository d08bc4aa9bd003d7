// The small state machines, each on its own.
#include <numeric>

#include "coordinator/diagnosis/job_metrics.h"
#include "coordinator/job/restart_policy.h"
#include "coordinator/job/result_relay.h"
#include "coordinator/server/awake_clock.h"
#include "tests/coordinator/requests.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using Strategy = RestartConfig::Strategy;

TEST(AwakeClockTest, APauseCountsForOneStep) {
  AwakeClock clock(100, 5000);
  EXPECT_EQ(clock.Read(5050), 50);
  EXPECT_EQ(clock.Read(65'050), 150);
  EXPECT_EQ(clock.Read(65'060), 160);
}

TEST(RestartPolicyTest, ExponentialDelayGrowsToItsBound) {
  RestartPolicy policy({.delay = 100, .max_delay = 500, .multiplier = 2});
  for (const Millis delay : {0, 100, 200, 400, 500}) EXPECT_EQ(Must(policy.OnFailure(0)), delay);
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(Must(policy.OnFailure(0)), 500);
  EXPECT_EQ(Must(policy.OnFailure(7'200'000)), 0);
}

TEST(RestartPolicyTest, FixedDelayCountsOverTheJobsLife) {
  RestartPolicy policy({.strategy = Strategy::kFixedDelay, .limit = 1, .delay = 30});
  EXPECT_EQ(Must(policy.OnFailure(0)), 30);
  policy.OnCheckpointCompleted();
  EXPECT_THAT(Message(policy.OnFailure(1).status()), testing::HasSubstr("fixed-delay.attempts is 1"));
}

TEST(RestartPolicyTest, FailureRateCountsWithinItsInterval) {
  RestartPolicy policy({.strategy = Strategy::kFailureRate, .limit = 2, .interval = 100});
  for (const Millis now : {0, 60, 120}) EXPECT_OK(policy.OnFailure(now).status());
  EXPECT_FALSE(policy.OnFailure(130).ok());
}

v1::ResultChunk ChunkOf(uint32_t attempt) {
  v1::ResultChunk chunk;
  chunk.mutable_attempt()->set_number(attempt);
  return chunk;
}

std::string Drain(const ResultRelay& relay, ResultRelay::Cursor& cursor) {
  std::string told;
  while (const auto event = relay.Next(cursor)) {
    if (event->has_attempt_started()) told += fmt::format("from{} ", event->attempt_started().restored_checkpoint());
    if (event->has_rows()) told += fmt::format("rows{} ", event->rows().sequence());
    if (event->has_checkpoint_completed()) told += fmt::format("done{} ", event->checkpoint_completed());
  }
  return told;
}

TEST(ResultRelayTest, ANewStreamRepeatsWhatWasNotAcknowledged) {
  ResultRelay relay;
  ResultRelay::Cursor first;
  EXPECT_EQ(Drain(relay, first), "");
  relay.BeginAttempt(1, 0);
  relay.Offer(ChunkOf(1));
  relay.Offer(ChunkOf(1));
  EXPECT_EQ(Drain(relay, first), "from0 rows1 rows2 ");
  v1::ResultRequest::Ack ack;
  ack.set_attempt(1);
  ack.set_sequence(1);
  relay.OnAck(ack);
  relay.OnCheckpointCompleted(4);
  EXPECT_EQ(relay.FateOf(1, 1), ResultRelay::Fate::kPrinted);
  EXPECT_EQ(relay.FateOf(1, 2), ResultRelay::Fate::kWaiting);

  ResultRelay::Cursor second;
  EXPECT_EQ(Drain(relay, second), "from0 done4 rows2 ");
  relay.EndAttempt();
  EXPECT_FALSE(relay.AwaitsAck(second));
  relay.BeginAttempt(2, 4);
  EXPECT_FALSE(relay.Accepts(1));
  relay.Offer(ChunkOf(2));
  relay.OnAck(ack);
  EXPECT_EQ(Drain(relay, second), "from4 rows1 ");
  EXPECT_EQ(relay.FateOf(1, 2), ResultRelay::Fate::kStale);
}

TEST(JobMetricsTest, SumsRowsAndShowsTheWorstRecentBackpressure) {
  JobMetrics metrics;
  const auto report = [&](uint32_t subtask, uint64_t elapsed, uint64_t backpressured, uint64_t rows) {
    v1::AttemptMetrics attempt;
    v1::TaskMetrics& task = *attempt.add_tasks();
    task.mutable_task()->set_subtask(subtask);
    task.set_elapsed_us(elapsed);
    task.set_backpressured_us(backpressured);
    task.add_operators()->set_rows_out(rows);
    task.add_operators()->set_index(99);
    metrics.Update(attempt, false);
  };
  report(0, 900, 0, 5);
  report(0, 1000, 75, 6);
  report(1, 1000, 500, 4);
  v1::JobStatus status;
  metrics.Describe(TwoVertexJob("job", 2).graph(), status);
  EXPECT_EQ(status.operators(0).rows_out(), 10);
  EXPECT_DOUBLE_EQ(status.operators(0).backpressured(), 0.75);
  EXPECT_DOUBLE_EQ(status.operators(0).busy(), 0.5);
}

}  // namespace
}  // namespace weir
