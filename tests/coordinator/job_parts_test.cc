// The parts of a job, each with no more around it than a ledger.
#include "coordinator/cluster/slot_claim.h"
#include "coordinator/job/ending.h"
#include "coordinator/job/execution.h"
#include "coordinator/job/ledger.h"
#include "coordinator/job/restart_cycle.h"
#include "tests/coordinator/requests.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

JobVersion VersionNamed(const std::string& name) {
  JobVersion version{.request = SinkJob("job", 2), .config = {.parallelism = 2}};
  version.request.mutable_graph()->set_name(name);
  AddPipeline(*version.request.mutable_graph(), "second");
  return version;
}

class JobPartsTest : public testing::Test {
 protected:
  static Ledger MakeLedger() {
    const JobVersion version = VersionNamed("old");
    v1::JobRecord record;
    *record.mutable_request() = version.request;
    return {std::move(record), version.config, /*stored=*/true};
  }

  // The ledger's latest request, which is then answered.
  template <typename Operation>
  Operation Asked() {
    ledger.OnAnswer();
    return std::get<Operation>(std::get<StorageRequest>(step.actions.back()).operation);
  }
  // Gives what storage was to keep.
  v1::JobRecord Save(const Status& result = OkStatus()) {
    ledger.SaveIfDue(step);
    v1::JobRecord saved = Asked<SaveJob>().record;
    EXPECT_OK(ledger.OnSaved(step, result));
    return saved;
  }
  std::vector<std::pair<std::string, v1::CoordinatorMessage>> TakeSent() {
    std::vector<std::pair<std::string, v1::CoordinatorMessage>> sent;
    for (const Action& action : std::exchange(step.actions, {})) {
      if (const auto* send = std::get_if<SendToWorker>(&action)) {
        sent.emplace_back(send->worker, SendToWorker(*send).Assemble());
      }
    }
    return sent;
  }
  static Placement On(const std::vector<std::string>& workers) {
    Placement placement;
    for (const std::string& worker : workers) placement.emplace_back().set_worker_id(worker);
    return placement;
  }

  Step step;
  Ledger ledger = MakeLedger();
};

TEST_F(JobPartsTest, ACheckpointIdIsGivenOutOnlyOnceItIsReserved) {
  EXPECT_EQ(ledger.TakeCheckpointId(), std::nullopt);
  EXPECT_FALSE(ledger.settled());
  EXPECT_EQ(Save().highest_checkpoint(), 1);
  EXPECT_EQ(ledger.TakeCheckpointId(), 1);
  EXPECT_EQ(ledger.TakeCheckpointId(), std::nullopt);
}

TEST_F(JobPartsTest, AChangeDuringASaveNeedsAnother) {
  ledger.Amend();
  const uint64_t first = ledger.revision();
  ledger.SaveIfDue(step);
  ledger.Amend().set_drained(true);
  EXPECT_FALSE(Asked<SaveJob>().record.drained());
  EXPECT_OK(ledger.OnSaved(step, OkStatus()));
  EXPECT_TRUE(ledger.IsSaved(first));
  EXPECT_FALSE(ledger.IsSaved(ledger.revision()));
  EXPECT_TRUE(Save().drained());
  EXPECT_TRUE(ledger.settled());
}

TEST_F(JobPartsTest, AJobOnTrialIsSavedAsTheOldOneUntilItsFirstCheckpoint) {
  ledger.AddCheckpoint(4);
  ledger.BeginTrial(VersionNamed("new"));
  EXPECT_EQ(ledger.graph()->name(), "new");
  const v1::JobRecord on_trial = Save();
  EXPECT_EQ(on_trial.request().graph().name(), "old");
  EXPECT_THAT(on_trial.retained(), ElementsAre(4));

  ledger.AddCheckpoint(6);
  const v1::JobRecord upgraded = Save();
  EXPECT_EQ(upgraded.request().graph().name(), "new");
  EXPECT_THAT(upgraded.retained(), ElementsAre(6));
}

TEST_F(JobPartsTest, AnAttemptIsLaunchedOnlyAfterItsBackOffAndOnceItIsRecorded) {
  ledger.AddCheckpoint(4);
  Save();
  RestartCycle cycle(ledger);
  const auto advance = [&] { return cycle.Advance(step, ledger.graph(), 2); };
  cycle.BackOffUntil(100);
  EXPECT_FALSE(advance());
  EXPECT_FALSE(cycle.awaits_plan());

  step.now = cycle.NextDeadline();
  EXPECT_FALSE(advance());
  EXPECT_EQ(Asked<PrepareAttempt>().checkpoint, 4);
  EXPECT_OK(cycle.OnPlanned(AttemptPlan{.checkpoint = 4}));
  EXPECT_FALSE(advance());
  Save(Unavailable("disk full"));
  EXPECT_FALSE(advance());

  step.now = ledger.NextDeadline();
  EXPECT_EQ(Save().status().attempt(), 1);
  EXPECT_EQ(advance().value().attempt, 1);
}

TEST_F(JobPartsTest, TheLikeliestCauseOfSeveralIsKept) {
  RestartCycle cycle(ledger);
  cycle.OnFailure({.cause = Unavailable("connection reset"), .may_be_echo = true, .while_restoring = true});
  cycle.OnFailure({.cause = DataLoss("bad file")});
  cycle.OnFailure({.cause = Unavailable("worker lost")});
  const TaskFailure failure = cycle.TakeFailure().value();
  EXPECT_EQ(Message(failure.cause), "bad file");
  EXPECT_TRUE(failure.while_restoring);
  EXPECT_FALSE(cycle.has_failure());
}

TEST_F(JobPartsTest, AnEndIsShownOnlyOnceItIsSaved) {
  ledger.AddCheckpoint(4);
  ledger.Report().set_state(v1::JobStatus::RUNNING);
  Ending ending(ledger);
  const auto shown = [&] {
    v1::JobStatus status = ledger.status();
    ending.Conceal(status);
    return status.state();
  };
  ending.Decide(v1::JobStatus::FAILED, Internal("first"));
  ending.Decide(v1::JobStatus::CANCELED);
  ending.Record(step);
  ending.Advance(step);
  EXPECT_EQ(shown(), v1::JobStatus::RUNNING);
  EXPECT_TRUE(Save().status().resumable());
  ending.Advance(step);
  EXPECT_EQ(shown(), v1::JobStatus::FAILED);
}

TEST_F(JobPartsTest, AClaimShrinksAtOnceAndGrowsOnlyWhenTheOfferHasHeld) {
  JobVersion reactive = VersionNamed("reactive");
  reactive.config = {.parallelism = 8, .scaling = {.most = 8, .slot_stabilization = 100}};
  ledger.BeginTrial(reactive);
  const Ending ending(ledger);
  SlotClaim slots(ledger, ending);
  slots.Offer(0, 2);
  slots.Grant(On({"a", "b"}));
  slots.Offer(10, 3);
  slots.Offer(50, 4);
  EXPECT_FALSE(slots.must_move());
  slots.Offer(slots.NextDeadline(), 4);
  EXPECT_EQ(slots.claimed(), 4);
  slots.Offer(120, 1);
  EXPECT_EQ(slots.claimed(), 1);
}

TEST_F(JobPartsTest, OnlyTheCommittersOfAPipelineGetWhatItsSinksPrepared) {
  Execution execution(step, ledger, On({"b", "a"}), {.attempt = 1});
  TakeSent();
  v1::CheckpointMetadata checkpoint;
  for (const auto& [uid, item] : {std::pair("first-sink", "x"), {"second-sink", "y"}, {"first-sink", "z"}}) {
    v1::SubtaskState& state = *checkpoint.add_states();
    state.set_operator_uid(uid);
    state.add_items(item);
  }
  execution.Complete(step, checkpoint, /*insist=*/false);
  std::map<std::pair<std::string, uint32_t>, std::string> told;
  for (const auto& [worker, message] : TakeSent()) {
    std::string& items = told[{worker, message.complete().attempt().pipeline()}];
    for (const v1::PreparedItems& prepared : message.complete().prepared()) {
      for (const std::string& item : prepared.items()) items += item;
    }
  }
  EXPECT_THAT(told, ElementsAre(Pair(Pair("a", 0), ""), Pair(Pair("a", 1), ""), Pair(Pair("b", 0), "xz"),
                                Pair(Pair("b", 1), "y")));
}

TEST_F(JobPartsTest, TheCommittersRecoveryIsPassedOnOnlyWhileThePipelineDeploys) {
  Execution execution(step, ledger, On({"a", "b"}), {.attempt = 3});
  PipelineRun& run = execution.pipelines()[1];
  TakeSent();
  v1::TaskEvent event;
  event.mutable_recovered()->add_handed_back()->add_items("x");
  run.OnTaskEvent(step, event);
  const auto sent = TakeSent();
  ASSERT_EQ(sent.size(), 2);
  EXPECT_EQ(sent[1].second.recovered().attempt().number(), 3);
  EXPECT_EQ(sent[1].second.recovered().attempt().pipeline(), 1);
  EXPECT_THAT(sent[1].second.recovered().handed_back(0).items(), ElementsAre("x"));

  run.Release(step, /*job_over=*/false);
  TakeSent();
  run.OnTaskEvent(step, event);
  EXPECT_THAT(TakeSent(), IsEmpty());
}

}  // namespace
}  // namespace weir
