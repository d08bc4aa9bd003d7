// Savepoints, rescales, upgrades, drains, reactive jobs and pipelines, with workers that a test plays by hand.
#include "tests/coordinator/rig.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using State = v1::JobStatus;

void LaunchOn(Rig& rig, uint32_t slots, const v1::SubmitRequest& job) {
  rig.Join("a", slots);
  ASSERT_OK(rig.Submit(job));
  rig.AllRun();
  ASSERT_EQ(rig.status().state(), State::RUNNING);
}

void PassLastCheckpoint(Rig& rig) {
  ASSERT_TRUE(rig.trigger.last());
  rig.AllAck();
  rig.AllCommit();
  rig.AllRelease();
}

v1::OperationRequest RescaleTo(uint32_t parallelism) {
  v1::OperationRequest request;
  request.mutable_rescale()->set_parallelism(parallelism);
  return request;
}

v1::OperationRequest UpgradeTo(const std::string& name, const std::map<std::string, std::string>& options = {}) {
  v1::OperationRequest request;
  (*request.mutable_upgrade()->mutable_graph() = SinkJob("job", 0, options).graph()).set_name(name);
  return request;
}

v1::OperationRequest StopAt(const std::string& directory, bool drain = false) {
  v1::OperationRequest request;
  request.mutable_savepoint()->set_directory(directory);
  request.mutable_savepoint()->set_stop(true);
  request.mutable_savepoint()->set_drain(drain);
  return request;
}

TEST(RescaleTest, SlotsThatWerePromisedGoToNoOtherJob) {
  Rig rig;
  LaunchOn(rig, 3, SinkJob("job", 1));
  EXPECT_THAT(Message(rig.Operate(RescaleTo(4))), HasSubstr("would need 4 slots"));
  EXPECT_EQ(rig.trigger.checkpoint(), 0);
  ASSERT_OK(rig.Operate(RescaleTo(3)));
  ASSERT_OK(rig.Submit(SinkJob("other", 1)));
  PassLastCheckpoint(rig);
  rig.AllRun();
  EXPECT_EQ(rig.status().parallelism(), 3);
  EXPECT_EQ(rig.status().restarts(), 0);
  EXPECT_EQ(rig.status().operations(0).description(), "rescale from 1 to 3");
  EXPECT_THAT(rig.status("other").waiting(), HasSubstr("waiting for slots"));
}

TEST(RescaleTest, LetsRowsFlowWhileMuchStateIsUploaded) {
  for (const std::vector<Millis>& warm_ups : {std::vector<Millis>{100}, {5000, 100}, {5000, 5000, 5000}}) {
    Rig rig;
    LaunchOn(rig, 3, SinkJob("job", 1));
    v1::WorkerMessage message;
    v1::AttemptMetrics& metrics = *message.mutable_heartbeat()->add_attempts();
    *metrics.mutable_attempt() = rig.deploy.attempt();
    metrics.add_tasks()->add_operators()->set_state_memory_bytes(uint64_t{1} << 30);
    rig.Say("a", message);
    ASSERT_OK(rig.Operate(RescaleTo(3)));
    for (const Millis duration : warm_ups) {
      ASSERT_FALSE(rig.trigger.last());
      rig.Pass(duration);
      rig.AllAck();
    }
    PassLastCheckpoint(rig);
    EXPECT_EQ(rig.deploy.slots_size(), 3);
  }
}

TEST(RescaleTest, GoesBackIfTheJobCannotStart) {
  struct Case {
    std::string strategy;
    Status cause;
    int tries;
  };
  for (const auto& [strategy, cause, tries] :
       {Case{"fixed-delay", FailedPrecondition("no room"), 1}, Case{"fixed-delay", Unavailable("no room"), 2},
        Case{"none", Unavailable("no room"), 1}}) {
    Rig rig;
    LaunchOn(rig, 3, SinkJob("job", 2, {{"restart-strategy.type", strategy}}));
    ASSERT_OK(rig.Operate(RescaleTo(3)));
    PassLastCheckpoint(rig);
    for (int attempt = 0; attempt < tries; ++attempt) {
      ASSERT_EQ(rig.deploy.slots_size(), 3);
      rig.Fail(cause);
      rig.AllRelease();
      rig.Pass(2000);
    }
    rig.AllRun();
    EXPECT_EQ(rig.status().state(), State::RUNNING);
    EXPECT_EQ(rig.status().parallelism(), 2);
    EXPECT_EQ(rig.status().operations(0).failure().message(),
              "the job did not start, so it goes on at parallelism 2: no room");
    rig.RestartCoordinator();
    rig.Join("b", 3);
    EXPECT_EQ(rig.deploy.slots_size(), 2);
  }
}

TEST(RescaleTest, StandsOnceTheJobHasRun) {
  Rig rig;
  LaunchOn(rig, 3, SinkJob("job", 2));
  ASSERT_OK(rig.Operate(RescaleTo(3)));
  PassLastCheckpoint(rig);
  rig.AllRun();
  rig.Fail(InvalidArgument("a bad row"));
  rig.AllRelease();
  EXPECT_EQ(rig.status().state(), State::FAILED);
}

TEST(ReactiveTest, StaysAtTheSizeThatItWentBackTo) {
  Rig rig;
  LaunchOn(rig, 2, SinkJob("job", 1, {{"scheduler-mode", "reactive"}}));
  rig.Join("b", 1);
  rig.Pass(1000);
  PassLastCheckpoint(rig);
  ASSERT_EQ(rig.deploy.slots_size(), 3);
  rig.Fail(FailedPrecondition("no room"));
  rig.AllRelease();
  rig.AllRun();
  const uint64_t checkpoint = rig.trigger.checkpoint();
  rig.Pass(1000);
  rig.Pass(1000);
  EXPECT_EQ(rig.trigger.checkpoint(), checkpoint);
  EXPECT_EQ(rig.status().parallelism(), 2);
  EXPECT_THAT(rig.status().operations(0).description(), HasSubstr("rescale from 2 to 3"));
  EXPECT_THAT(rig.status().operations(0).failure().message(), HasSubstr("no room"));
}

TEST(RescaleTest, GoesBackToTheWorkersOnWhichTheJobRan) {
  Rig rig;
  LaunchOn(rig, 2, SinkJob("job", 2));
  rig.Join("b", 1);
  ASSERT_OK(rig.Operate(RescaleTo(3)));
  PassLastCheckpoint(rig);
  ASSERT_EQ(rig.deploy.slots_size(), 3);
  rig.Fail(FailedPrecondition("no room on b"));
  rig.AllRelease();
  ASSERT_EQ(rig.deploy.slots_size(), 2);
  for (const v1::Deploy::Slot& slot : rig.deploy.slots()) EXPECT_EQ(slot.worker_id(), "a");
}

TEST(UpgradeTest, KeepsOptionsButNotThoseOfThePlanner) {
  Rig rig;
  LaunchOn(rig, 2, SinkJob("job", 2, {{"execution.checkpointing.interval", "7s"}, {"table.exec.state.ttl", "1h"}}));
  EXPECT_THAT(Message(rig.Operate(UpgradeTo("new", {{"pipeline.max-parallelism", "64"}}))), HasSubstr("cannot change"));
  ASSERT_OK(rig.Operate(UpgradeTo("new")));
  PassLastCheckpoint(rig);
  EXPECT_EQ(rig.deploy.slots_size(), 2);
  EXPECT_EQ(rig.deploy.graph().options().at("execution.checkpointing.interval"), "7s");
  EXPECT_FALSE(rig.deploy.graph().options().contains("table.exec.state.ttl"));
}

TEST(UpgradeTest, GoesBackUntilTheNewJobsFirstCheckpoint) {
  for (const bool checkpointed : {false, true}) {
    Rig rig;
    LaunchOn(rig, 1, SinkJob("job", 1));
    ASSERT_OK(rig.Operate(UpgradeTo("new")));
    PassLastCheckpoint(rig);
    rig.AllRun();
    if (checkpointed) rig.TakeCheckpoint();
    rig.RestartCoordinator();
    rig.Join("b", 1);
    EXPECT_EQ(rig.deploy.graph().name(), checkpointed ? "new" : "");
    EXPECT_EQ(rig.deploy.restore().id(), checkpointed ? 3 : 1);
  }
}

TEST(UpgradeTest, EachWaitsItsTurnAndSeesTheJobAsItThenIs) {
  Rig rig;
  LaunchOn(rig, 3, SinkJob("job", 1));
  ASSERT_OK(rig.Operate(UpgradeTo("new", {{"execution.checkpointing.interval", "7s"}})));
  ASSERT_OK(rig.Operate(RescaleTo(2)));
  ASSERT_OK(rig.Operate(RescaleTo(4)));
  ASSERT_OK(rig.Operate(UpgradeTo("newer")));
  for (const bool is_upgrade : {true, false, true}) {
    PassLastCheckpoint(rig);
    rig.AllRun();
    if (is_upgrade) rig.TakeCheckpoint();
  }
  EXPECT_EQ(rig.deploy.graph().name(), "newer");
  EXPECT_EQ(rig.deploy.slots_size(), 2);
  EXPECT_EQ(rig.deploy.graph().options().at("execution.checkpointing.interval"), "7s");
  ASSERT_EQ(rig.status().operations_size(), 4);
  EXPECT_TRUE(rig.status().operations(2).refused());
  EXPECT_THAT(rig.status().operations(2).failure().message(), HasSubstr("would need 4 slots"));
}

TEST(UpgradeTest, ADeclarativeOneDropsOptionsAndIsDoneOnce) {
  Rig rig;
  LaunchOn(rig, 2, SinkJob("job", 2, {{"execution.checkpointing.interval", "7s"}, {"pipeline.max-parallelism", "64"}}));
  v1::OperationRequest apply = UpgradeTo("new");
  apply.mutable_upgrade()->set_declarative(true);
  ASSERT_OK(rig.Operate(apply));
  ASSERT_OK(rig.Operate(apply));
  PassLastCheckpoint(rig);
  rig.AllRun();
  rig.TakeCheckpoint();
  EXPECT_FALSE(rig.deploy.graph().options().contains("execution.checkpointing.interval"));
  EXPECT_EQ(rig.deploy.graph().options().at("pipeline.max-parallelism"), "64");
  EXPECT_EQ(rig.status().attempt(), 2);
  EXPECT_TRUE(rig.status().operations(1).unchanged());
}

TEST(ResumeTest, GoesOnFromTheSavepointOfAStopUnderAnyCoordinator) {
  Rig rig;
  LaunchOn(rig, 1, SinkJob("job", 1));
  v1::OperationRequest resume;
  resume.mutable_resume();
  EXPECT_THAT(Message(rig.Operate(resume)), HasSubstr("has not ended"));
  ASSERT_OK(rig.Operate(StopAt("/s")));
  PassLastCheckpoint(rig);
  rig.RestartCoordinator();
  ASSERT_TRUE(rig.status().resumable());
  ASSERT_OK(rig.Operate(resume));
  rig.RestartCoordinator();
  rig.Join("b", 1);
  EXPECT_EQ(rig.deploy.attempt().number(), 2);
  EXPECT_GT(rig.deploy.restore().id(), 1);
}

TEST(CrashTest, AJobThatCrashesAWorkerIsNotTriedOnAnother) {
  for (const bool is_rescaled : {false, true}) {
    Rig rig;
    LaunchOn(rig, 2, SinkJob("job", 1));
    if (is_rescaled) {
      ASSERT_OK(rig.Operate(RescaleTo(2)));
      PassLastCheckpoint(rig);
    }
    rig.Join("b", 2);
    rig.TaskSays(0, 0, [](v1::TaskEvent& event) { *event.mutable_crashed() = ToFailure(Internal("SIGSEGV")); });
    rig.Pass(60'000);
    EXPECT_EQ(rig.status().state(), State::FAILED);
    EXPECT_TRUE(rig.status().resumable());
    EXPECT_EQ(rig.deploy.slots(0).worker_id(), "a");
  }
}

TEST(NameTest, OneThatWasGivenIsHeldUntilItsJobEnds) {
  Rig rig({.heartbeat_timeout = kMaxTime, .history = 1});
  const auto named = [](const std::string& id, const std::string& name, bool explicitly = true) {
    v1::SubmitRequest job = SinkJob(id, 1);
    if (explicitly) (*job.mutable_graph()->mutable_options())["pipeline.name"] = name;
    job.mutable_graph()->set_name(name);
    return job;
  };
  ASSERT_OK(rig.Submit(named("job", "orders")));
  ASSERT_OK(rig.Submit(named("job", "orders")));
  EXPECT_TRUE(absl::IsAlreadyExists(rig.Submit(named("retry", "orders"))));
  ASSERT_OK(rig.Submit(named("twin-1", "sink", /*explicitly=*/false)));
  ASSERT_OK(rig.Submit(named("twin-2", "sink", /*explicitly=*/false)));
  EXPECT_EQ(rig.status("orders").id(), "job");
  EXPECT_EQ(rig.status("j").id(), "job");
  EXPECT_THAT(Message(rig.cluster().Find("sink").status()), HasSubstr("give an id"));
  EXPECT_THAT(Message(rig.cluster().Find("twin").status()), HasSubstr("give more of it"));

  ASSERT_OK(rig.Cancel());
  v1::SubmitRequest successor = named("retry", "orders");
  successor.set_follows("");
  EXPECT_TRUE(absl::IsAlreadyExists(rig.Submit(successor)));
  successor.set_follows("job");
  ASSERT_OK(rig.Submit(successor));
  EXPECT_EQ(rig.status("orders").id(), "retry");
}

TEST(SavepointTest, AJobWhoseSavepointCannotBeWrittenIsNotStopped) {
  Rig rig;
  LaunchOn(rig, 1, SinkJob("job", 1));
  ASSERT_OK(rig.Operate(StopAt("/s")));
  rig.AllAck();
  rig.disk.fails = [chances = 0]() mutable { return ++chances == 1; };
  rig.AllCommit();
  rig.AllRelease();
  rig.AllRun();
  EXPECT_THAT(rig.status().operations(0).failure().message(), HasSubstr("the savepoint cannot be written"));
  EXPECT_EQ(rig.status().state(), State::RUNNING);
}

TEST(SavepointTest, ADrainIsCompletedByTheNextCoordinator) {
  Rig rig;
  LaunchOn(rig, 1, SinkJob("job", 1));
  ASSERT_OK(rig.Operate(StopAt("/s", /*drain=*/true)));
  EXPECT_TRUE(rig.trigger.drain());
  rig.AllAck();
  rig.RestartCoordinator();
  rig.Join("b", 1);
  EXPECT_THAT(Message(rig.Operate(RescaleTo(1))), HasSubstr("is ending"));
  ASSERT_OK(rig.Operate(StopAt("/s", /*drain=*/true)));
  rig.AllRun();
  PassLastCheckpoint(rig);
  EXPECT_EQ(rig.status().state(), State::STOPPED);
  EXPECT_TRUE(rig.disk.files.contains(rig.status().operations(0).savepoint() + "/_metadata"));
}

TEST(DrainTest, AWorkerIsLetGoOnlyAfterItsJobsHaveCommitted) {
  Rig rig;
  LaunchOn(rig, 1, SinkJob("job", 1, {{"restart-strategy.type", "none"}}));
  rig.Join("b", 1);
  v1::WorkerMessage drain;
  drain.mutable_drain();
  rig.Say("a", drain);
  EXPECT_THAT(rig.drained, IsEmpty());
  PassLastCheckpoint(rig);
  EXPECT_THAT(rig.drained, ElementsAre("a"));
  EXPECT_THAT(rig.status().workers(), ElementsAre("b"));
}

TEST(ReactiveTest, TakesNewSlotsAfterAWhileAndMakesRoomForOtherJobs) {
  Rig rig;
  LaunchOn(rig, 2, SinkJob("job", 1, {{"scheduler-mode", "reactive"}}));
  EXPECT_EQ(rig.status().parallelism(), 2);
  rig.Join("b", 1);
  rig.Pass(999);
  rig.Join("c", 2);
  EXPECT_EQ(rig.trigger.checkpoint(), 0);
  rig.Pass(1);
  PassLastCheckpoint(rig);
  rig.AllRun();
  EXPECT_EQ(rig.status().parallelism(), 5);

  ASSERT_OK(rig.Submit(SinkJob("never-fits", 5)));
  EXPECT_EQ(rig.trigger.checkpoint(), 1);
  ASSERT_OK(rig.Submit(SinkJob("fits", 3)));
  PassLastCheckpoint(rig);
  EXPECT_EQ(rig.status().parallelism(), 2);
  EXPECT_THAT(rig.status("fits").workers(), Not(IsEmpty()));
}

TEST(PipelineTest, OneRestartsWhileTheOtherGoesOnCommitting) {
  Rig rig;
  rig.Join("a", 1);
  v1::SubmitRequest job = SinkJob("job", 1, {{"restart-strategy.type", "fixed-delay"}});
  AddPipeline(*job.mutable_graph(), "second");
  ASSERT_OK(rig.Submit(job));
  const auto act_for = [&](uint32_t pipeline) { rig.deploy.mutable_attempt()->set_pipeline(pipeline); };
  for (const uint32_t pipeline : {0, 1}) {
    act_for(pipeline);
    rig.AllRun();
  }
  rig.Fail(Unavailable("a hiccup"));
  rig.AllRelease();
  EXPECT_EQ(rig.release.attempt().pipeline(), 1);
  EXPECT_THAT(rig.status().waiting(), HasSubstr("second-sink"));
  act_for(0);
  rig.TakeCheckpoint();
  EXPECT_THAT(rig.completions, ElementsAre(1));
  rig.Pass(1000);
  EXPECT_EQ(rig.deploy.graph().operators(0).uid(), "second-values");
  EXPECT_EQ(rig.deploy.restore().id(), 1);
  EXPECT_EQ(rig.status().state(), State::RUNNING);
}

}  // namespace
}  // namespace weir
