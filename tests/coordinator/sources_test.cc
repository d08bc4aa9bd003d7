// Enumerators, and the orders that their readers get.
#include <future>
#include <numeric>

#include "common/base/cancel.h"
#include "coordinator/sources/enumerator_threads.h"
#include "coordinator/sources/source_coordinator.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Its turns are played by the test, unless it is run on a thread. Then it waits until it is cancelled, if it `hangs`.
class PlayedEnumerator final : public Enumerator {
 public:
  explicit PlayedEnumerator(bool hangs = false) : hangs_(hangs) {}

  StatusOr<Enumeration> Begin() override { return Enumeration(); }
  StatusOr<Handout> Poll(const News& /*news*/) override {
    while (hangs_) WEIR_RETURN_IF_ERROR(Pause(1000));
    return Handout();
  }

 private:
  const bool hangs_;
};

v1::JobGraph OneSource() {
  v1::JobGraph graph;
  graph.add_vertices();
  v1::Operator& source = *graph.add_operators();
  source.set_uid("source");
  source.mutable_source()->mutable_watermark();
  return graph;
}

// One source with a watermark and two subtasks, on the workers "a" and "b".
class SourcesTest : public ::testing::Test {
 protected:
  void Start(const SourceTraits& traits, Handout first) {
    first.state = "first";
    const SourceStarts starts = {{"source", {traits, std::make_shared<PlayedEnumerator>(), std::move(first)}}};
    Placement placement(2);
    placement[0].set_worker_id("a");
    placement[1].set_worker_id("b");
    sources.emplace(v1::Attempt(), OneSource(), placement, starts, 0);
    for (const v1::ReaderOrders& each : sources->TakeFirstOrders()) orders[each.subtask()] = each;
  }

  void Do(const std::function<void(Step&)>& event) {
    Step step;
    event(step);
    sources->Advance(step);
    for (const Action& action : step.actions) {
      if (const auto* next = std::get_if<EnumeratorTurn>(&action)) turn = *next;
      const auto* send = std::get_if<SendToWorker>(&action);
      if (send != nullptr && send->message.has_reader_orders())
        orders[send->message.reader_orders().subtask()] = send->message.reader_orders();
      if (send != nullptr && send->message.has_alignment()) alignments[send->worker] = send->message.alignment();
    }
  }

  void HandOut(const StatusOr<Handout>& handout) {
    turn.reset();
    Do([&](Step& step) { sources->OnEnumerated(step, 0, handout); });
  }

  void Report(uint32_t subtask, uint64_t received, Millis lowest, const std::vector<Split>& returned = {}) {
    v1::TaskEvent event;
    event.mutable_task()->set_subtask(subtask);
    v1::ReaderReport& report = *event.mutable_reader_report();
    report.set_received(received);
    report.set_lowest_watermark(lowest);
    report.set_highest_watermark(lowest != kMaxTime ? lowest : kMinTime);
    for (const Split& split : returned) SplitToProto(split, report.add_returned());
    Do([&](Step& step) { sources->OnTaskEvent(step, event); });
  }

  v1::SubtaskState Stored() {
    v1::CheckpointMetadata checkpoint;
    checkpoint.add_states()->set_operator_uid("source");
    sources->AddStates(checkpoint);
    return checkpoint.states(0);
  }

  Millis Limit(uint32_t subtask) {
    return orders[subtask].has_watermark_limit() ? orders[subtask].watermark_limit() : kMaxTime;
  }

  std::optional<SourceCoordinator> sources;
  // The latest of each.
  std::map<uint32_t, v1::ReaderOrders> orders;
  std::map<std::string, v1::Alignment> alignments;
  std::optional<EnumeratorTurn> turn;
};

TEST_F(SourcesTest, ACheckpointHasTheTurnsBeforeItsTriggerAndWaitsForNone) {
  Start({}, {.pause = 0});
  Do([](Step& /*step*/) {});
  ASSERT_TRUE(turn);
  sources->OnTrigger(1);
  HandOut(Handout{.splits = {{"x"}}, .state = "second"});
  EXPECT_EQ(Stored().enumerator(), "first");
  sources->OnTrigger(2);
  EXPECT_EQ(Stored().enumerator(), "second");
}

TEST_F(SourcesTest, AReturnedSplitIsAnsweredOnlyByTheTurnThatHeardOfIt) {
  Start({}, {.splits = {{"x"}, {"y"}, {"z"}}});
  Report(0, 2, 0, {{.id = "x", .ended = true}});
  ASSERT_TRUE(turn);
  EXPECT_EQ(turn->news.returned.at(0).subtask, 0);
  Report(0, 2, 0, {{.id = "z", .ended = true}});
  HandOut(Handout{.recalls = {"y", "z"}});
  EXPECT_EQ(orders[0].answered(), 1);
  EXPECT_THAT(orders[0].recalls(), IsEmpty());
  EXPECT_THAT(orders[1].recalls(), ElementsAre("y"));
  ASSERT_TRUE(turn);
  EXPECT_EQ(turn->news.returned.at(0).id, "z");
}

// As a change log follows its snapshot, and a shard its parents.
TEST_F(SourcesTest, ASplitCanFollowOthersAcrossACheckpoint) {
  Start({}, {.splits = {{"parent"}}, .owed_watermark = kMinTime});
  EXPECT_TRUE(orders[1].incomplete());
  EXPECT_EQ(Limit(1), kMinTime);
  Report(0, 1, 0, {{.id = "parent", .ended = true}});
  sources->OnTrigger(1);
  HandOut(Handout{.owed_watermark = kMinTime, .wants_checkpoint = true});
  Do([&](Step& /*step*/) { sources->OnCheckpointComplete(1); });
  EXPECT_FALSE(turn);
  EXPECT_TRUE(sources->wants_checkpoint());
  sources->OnTrigger(2);
  Do([&](Step& /*step*/) { sources->OnCheckpointComplete(2); });
  ASSERT_TRUE(turn && turn->news.checkpointed);
  EXPECT_FALSE(sources->wants_checkpoint());
  HandOut(Handout{.splits = {{.id = "child", .subtask = 1}}, .last = true});
  EXPECT_EQ(orders[1].splits(0).id(), "child");
  EXPECT_TRUE(orders[0].last() && orders[1].last());
}

TEST_F(SourcesTest, SharedTimeWaitsForSplitsOnTheirWay) {
  Start({.shares_time = true}, {.splits = {{"x"}}});
  EXPECT_TRUE(orders[1].idle());
  EXPECT_EQ(Limit(0), kMaxTime);
  Report(0, 1, 50);

  HandOut(Handout{.splits = {{.id = "y", .watermark = 10}}});
  EXPECT_TRUE(orders[0].rouse() && orders[1].rouse() && !orders[1].idle());
  EXPECT_EQ(Limit(1), 50);
  Report(1, 0, kMaxTime);
  EXPECT_EQ(Limit(0), 10);
  Report(1, 1, 70);
  EXPECT_EQ(Limit(0), 70);
}

TEST_F(SourcesTest, TimeGoesAsFarAsASplitThatHasEndedElsewhere) {
  Start({.shares_time = true}, {.splits = {{"x"}, {"y"}}});
  Report(1, 1, kMaxTime, {{.id = "y", .watermark = 90, .ended = true}});
  EXPECT_EQ(orders[0].highest_watermark(), 90);
  sources->OnTrigger(1);
  EXPECT_EQ(Stored().highest_watermark(), 90);
}

TEST_F(SourcesTest, OneSubtaskStaysToHoldSharedTime) {
  Start({.shares_time = true}, {});
  EXPECT_FALSE(orders[0].idle());
  EXPECT_TRUE(orders[1].idle());
  Start({}, {});
  EXPECT_TRUE(orders[0].idle() && orders[1].idle());
}

TEST_F(SourcesTest, AnErrorFailsTheFirstSubtaskAndEndsTheTurns) {
  Start({}, {.pause = 0});
  HandOut(Unavailable("no answer"));
  EXPECT_EQ(orders[0].failure().message(), "no answer");
  EXPECT_EQ(sources->NextDeadline(), kMaxTime);
}

TEST_F(SourcesTest, AWorkerHearsHowFarTheOthersAre) {
  Start({}, {.last = true});
  v1::TaskEvent event;
  event.mutable_task()->set_subtask(1);
  event.mutable_alignment()->set_watermark(7);
  event.mutable_alignment()->set_state_is_large(true);
  Do([&](Step& step) { sources->OnTaskEvent(step, event); });
  EXPECT_FALSE(alignments.contains("b"));
  EXPECT_TRUE(alignments["a"].watermark() == 7 && alignments["a"].state_is_large());
  event.mutable_alignment()->clear_watermark();
  Do([&](Step& step) { sources->OnTaskEvent(step, event); });
  EXPECT_FALSE(alignments["a"].has_watermark());
}

TEST_F(SourcesTest, AnEnumeratorThatHangsHoldsUpNoOtherAndEndsWithItsAttempt) {
  Start({}, {.pause = 0});
  Do([](Step& /*step*/) {});
  std::array<std::promise<Status>, 2> results;
  EnumeratorThreads threads([&](const EnumeratorTurn& done, const StatusOr<Handout>& handout) {
    results[done.source.op].set_value(handout.status());
  });
  turn->enumerator = std::make_shared<PlayedEnumerator>(/*hangs=*/true);
  threads.Start(*turn);
  threads.Start(EnumeratorTurn{.source = {.op = 1}, .enumerator = std::make_shared<PlayedEnumerator>()});
  EXPECT_OK(results[1].get_future().get());
  Do([&](Step& step) { sources->Stop(step); });
  EXPECT_TRUE(absl::IsCancelled(results[0].get_future().get()));
}

TEST(SplitLedgerTest, ASubtaskMayHaveTimedOutSinceItsLastReport) {
  SplitLedger ledger({.shares_time = true, .has_watermark = true, .has_idle_timeout = true}, 2);
  ledger.EndTurn({.splits = {{"x"}, {"y"}}});
  EXPECT_FALSE(ledger.TakeOrders().at(1).rouse());
  v1::ReaderReport report;
  report.set_received(1);
  report.set_lowest_watermark(50);
  ledger.OnReport(0, report);
  ledger.EndTurn({.splits = {{.id = "z", .subtask = 0}}});
  EXPECT_TRUE(ledger.TakeOrders().at(1).rouse());
}

TEST(SplitLedgerTest, SharesSplitsOutByWeight) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 100; ++round) {
    Handout handout = {.splits = std::vector<Split>(random() % 40), .last = true};
    uint64_t total = 0;
    for (size_t i = 0; i < handout.splits.size(); ++i) {
      handout.splits[i] = {.id = std::to_string(i), .weight = random() % 100};
      total += handout.splits[i].weight;
    }
    SplitLedger ledger({}, 1 + (random() % 7));
    ledger.EndTurn(handout);
    std::vector<uint64_t> weights;
    for (const v1::ReaderOrders& orders : ledger.TakeOrders()) {
      uint64_t& weight = weights.emplace_back();
      for (const v1::Split& split : orders.splits()) weight += split.weight();
    }
    EXPECT_EQ(std::accumulate(weights.begin(), weights.end(), uint64_t{0}), total);
    EXPECT_LT(std::ranges::max(weights) - std::ranges::min(weights), 100);
  }
}

}  // namespace
}  // namespace weir
