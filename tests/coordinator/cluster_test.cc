#include "tests/coordinator/rig.h"

namespace weir {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::UnorderedElementsAre;
using State = v1::JobStatus;

// Runs "job" at parallelism 2, on workers "a" and "b" with one slot each.
void Launch(Rig& rig, const std::map<std::string, std::string>& options = {}) {
  rig.Join("a", 1);
  rig.Join("b", 1);
  ASSERT_OK(rig.Submit(TwoVertexJob("job", 2, options)));
  rig.AllRun();
  ASSERT_EQ(rig.status().state(), State::RUNNING);
}

void CrashAndRelease(Rig& rig) {
  rig.Fail(Unavailable("a hiccup"));
  rig.AllRelease();
}

TEST(LifeCycleTest, FinishesOnlyAfterEveryTaskHasCommitted) {
  Rig rig;
  Launch(rig, {{"execution.checkpointing.interval", "0"}});
  rig.Pass(3'600'000);
  EXPECT_EQ(rig.trigger.checkpoint(), 0);
  rig.AllFinish();
  EXPECT_TRUE(rig.trigger.last());
  rig.AllAck();
  rig.Pass(1000);
  EXPECT_THAT(rig.completions, ElementsAre(1, 1, 1, 1));
  EXPECT_FALSE(rig.release.has_attempt());
  rig.AllCommit();
  EXPECT_TRUE(rig.release.job_over());
  EXPECT_FALSE(rig.status().ended());
  rig.AllRelease();
  EXPECT_EQ(rig.status().state(), State::FINISHED);
  EXPECT_THAT(rig.disk.files, ElementsAre(Key("/jobs/job.job")));
  EXPECT_EQ(rig.cluster().NextDeadline(), kMaxTime);
}

TEST(LifeCycleTest, TheLastCheckpointDoesNotWaitForAnEarlierOne) {
  Rig rig;
  Launch(rig);
  rig.TaskSays(0, 0, &v1::TaskEvent::mutable_request);
  ASSERT_EQ(rig.trigger.checkpoint(), 1);
  rig.AllFinish();
  ASSERT_EQ(rig.trigger.checkpoint(), 2);
  EXPECT_TRUE(rig.trigger.last());
  rig.AllSay([](v1::TaskEvent& event) { event.mutable_decline()->set_checkpoint(1); });
  rig.AllAck();
  rig.AllCommit();
  rig.AllRelease();
  EXPECT_EQ(rig.status().state(), State::FINISHED);
  EXPECT_EQ(rig.status().checkpoints().completed(), 1);
  EXPECT_EQ(rig.status().checkpoints().failed(), 0);
}

TEST(LifeCycleTest, WaitsForSlotsAndSpreadsThem) {
  Rig rig;
  rig.Join("a", 3);
  ASSERT_OK(rig.Submit(TwoVertexJob("job", 4)));
  EXPECT_EQ(rig.status().waiting(), "waiting for slots: the job needs 4, and 3 are free");
  rig.Join("b", 3);
  EXPECT_THAT(rig.status().workers(), UnorderedElementsAre("a", "a", "b", "b"));
  EXPECT_EQ(rig.status().waiting(), "");
}

TEST(LifeCycleTest, ASmallJobPassesOneThatDoesNotFit) {
  Rig rig;
  rig.Join("a", 1);
  ASSERT_OK(rig.Submit(TwoVertexJob("large", 2)));
  ASSERT_OK(rig.Submit(TwoVertexJob("small", 1)));
  EXPECT_EQ(rig.deploy.attempt().job_id(), "small");
}

TEST(LifeCycleTest, SubmittingAgainChangesNothing) {
  Rig rig;
  Launch(rig);
  ASSERT_OK(rig.Submit(TwoVertexJob("job", 1)));
  EXPECT_EQ(rig.status().parallelism(), 2);
  v1::SubmitRequest other = TwoVertexJob("job", 2);
  other.mutable_graph()->mutable_operators(1)->set_uid("another");
  EXPECT_TRUE(absl::IsFailedPrecondition(rig.Submit(other)));
}

TEST(LifeCycleTest, AStoppedJobResumesAtAnotherParallelism) {
  Rig rig;
  Launch(rig);
  ASSERT_OK(rig.Stop());
  EXPECT_TRUE(rig.trigger.last());
  rig.AllAck();
  rig.AllCommit();
  rig.AllRelease();
  EXPECT_EQ(rig.status().state(), State::STOPPED);

  rig.RestartCoordinator();
  rig.Join("c", 1);
  v1::SubmitRequest request = TwoVertexJob("job", 1, {{"pipeline.max-parallelism", "64"}});
  request.set_resume(true);
  EXPECT_THAT(Message(rig.Submit(request)), HasSubstr("128 key groups"));
  request.mutable_graph()->clear_options();
  ASSERT_OK(rig.Submit(request));
  EXPECT_EQ(rig.deploy.slots_size(), 1);
  EXPECT_EQ(rig.deploy.attempt().number(), 2);
  EXPECT_EQ(rig.deploy.restore().id(), 1);
}

TEST(LifeCycleTest, RetentionDecidesWhatACancelledJobLeaves) {
  for (const bool keep : {false, true}) {
    Rig rig;
    Launch(rig, {{"execution.checkpointing.externalized-checkpoint-retention",
                  keep ? "RETAIN_ON_CANCELLATION" : "DELETE_ON_CANCELLATION"}});
    rig.TakeCheckpoint();
    ASSERT_OK(rig.Cancel());
    EXPECT_EQ(rig.status().state(), State::CANCELLING);
    rig.AllRelease();
    EXPECT_EQ(rig.status().state(), State::CANCELED);
    EXPECT_EQ(rig.status().resumable(), keep);
    EXPECT_EQ(rig.disk.files.contains("/c/job/checkpoint-1"), keep);
  }
}

TEST(LifeCycleTest, AWorkerThatNeverReleasesIsEvicted) {
  Rig rig;
  Launch(rig);
  ASSERT_OK(rig.Cancel());
  rig.Pass(60'000);
  EXPECT_THAT(rig.disconnected, ElementsAre("a", "b"));
  EXPECT_EQ(rig.status().state(), State::CANCELED);
}

TEST(LifeCycleTest, AJobWhoseClientIsGoneIsCancelled) {
  Rig rig;
  v1::SubmitRequest request = TwoVertexJob("job", 1);
  request.set_attached(true);
  ASSERT_OK(rig.Submit(request));
  rig.Pass(59'999);
  EXPECT_FALSE(rig.status().ended());
  rig.Pass(1);
  EXPECT_EQ(rig.status().state(), State::CANCELED);
  EXPECT_THAT(rig.status().failure().message(), HasSubstr("no client"));
}

TEST(LifeCycleTest, HistoryIsBounded) {
  Rig rig({.history = 2});
  for (const char* id : {"j1", "j2", "j3"}) {
    v1::SubmitRequest request = TwoVertexJob(id, 1);
    request.set_attached(true);
    ASSERT_OK(rig.Submit(request));
    rig.Pass(60'000);
  }
  EXPECT_EQ(rig.cluster().ListJobs().jobs_size(), 2);
  EXPECT_THAT(rig.disk.files, ElementsAre(Key("/jobs/j2.job"), Key("/jobs/j3.job")));
}

TEST(FailureTest, TheDeadWorkerIsTheCauseAndTheSurvivorKeepsItsSlot) {
  Rig rig;
  Launch(rig);
  rig.Join("c", 4);
  rig.TakeCheckpoint();
  rig.Fail(Unavailable("connection reset"));
  rig.Kill("b");
  rig.AllRelease();
  EXPECT_THAT(rig.status().recent_restarts(0).cause(), HasSubstr("worker b"));
  EXPECT_THAT(rig.status().workers(), ElementsAre("a", "c"));
  EXPECT_EQ(rig.deploy.restore().id(), 1);
}

TEST(FailureTest, ASilentWorkerFailsAJobThatMayNotRestart) {
  Rig rig({.heartbeat_timeout = 5000});
  Launch(rig, {{"restart-strategy.type", "none"}});
  v1::WorkerMessage heartbeat;
  heartbeat.mutable_heartbeat();
  rig.Pass(4999);
  rig.Say("a", heartbeat);
  rig.Pass(1);
  EXPECT_THAT(rig.disconnected, ElementsAre("b"));
  rig.AllRelease();
  EXPECT_EQ(rig.status().state(), State::FAILED);
  EXPECT_THAT(rig.status().failure().message(),
              AllOf(HasSubstr("worker b"), HasSubstr("no heartbeat"), HasSubstr("restart-strategy.type is none")));
  EXPECT_TRUE(rig.release.job_over());
}

TEST(FailureTest, APermanentErrorOutranksItsEchoAndFailsTheJob) {
  Rig rig;
  Launch(rig);
  rig.Fail(Unavailable("connection reset"));
  rig.Fail(InvalidArgument("cannot cast 'x'"));
  rig.AllRelease();
  EXPECT_EQ(rig.status().failure().message(), "cannot cast 'x'");
  EXPECT_EQ(rig.status().restarts(), 0);
}

TEST(FailureTest, BackOffBeginsWithTheSecondRestartAndEndsAtACheckpoint) {
  Rig rig;
  Launch(rig);
  CrashAndRelease(rig);
  EXPECT_EQ(rig.deploy.attempt().number(), 2);
  CrashAndRelease(rig);
  rig.Pass(999);
  EXPECT_EQ(rig.deploy.attempt().number(), 2);
  rig.Pass(1);
  EXPECT_EQ(rig.deploy.attempt().number(), 3);
  rig.AllRun();
  rig.TakeCheckpoint();
  CrashAndRelease(rig);
  EXPECT_EQ(rig.deploy.attempt().number(), 4);
}

TEST(FailureTest, ARestartingJobKeepsItsSlotsFromAnOlderOneThatWaits) {
  Rig rig;
  ASSERT_OK(rig.Submit(TwoVertexJob("older", 3)));
  Launch(rig, {{"drill.restart-parallelism", "1"}});
  rig.Join("c", 1);
  CrashAndRelease(rig);
  EXPECT_EQ(rig.deploy.attempt().job_id(), "job");
  EXPECT_EQ(rig.deploy.slots_size(), 1);
}

TEST(FailureTest, ARestartedCoordinatorReusesNoNumber) {
  Rig rig;
  Launch(rig);
  rig.TakeCheckpoint();
  rig.Pass(10'000);
  ASSERT_EQ(rig.trigger.checkpoint(), 2);
  rig.RestartCoordinator();
  EXPECT_EQ(rig.status().state(), State::RESTARTING);
  rig.Join("c", 2);
  EXPECT_EQ(rig.deploy.attempt().number(), 2);
  rig.AllRun();
  rig.TakeCheckpoint();
  EXPECT_EQ(rig.trigger.checkpoint(), 3);
  EXPECT_EQ(rig.trigger.last_completed(), 1);
  rig.RestartCoordinator(false);
  EXPECT_EQ(rig.status().state(), State::STOPPED);
}

TEST(CheckpointTest, FollowsTheIntervalAndTheMinimumPause) {
  Rig rig;
  Launch(rig, {{"execution.checkpointing.interval", "100"}, {"execution.checkpointing.min-pause", "50"}});
  rig.Pass(100);
  rig.Pass(500);
  EXPECT_EQ(rig.status().checkpoints().in_progress(), 1);
  rig.AllAck();
  rig.Pass(49);
  EXPECT_EQ(rig.trigger.checkpoint(), 1);
  rig.Pass(1);
  EXPECT_EQ(rig.trigger.checkpoint(), 2);
}

TEST(CheckpointTest, FailuresAreShownAndToleratedUpToTheOption) {
  Rig rig;
  Launch(rig,
         {{"execution.checkpointing.tolerable-failed-checkpoints", "1"}, {"execution.checkpointing.timeout", "1s"}});
  rig.Pass(10'000);
  rig.Pass(1000);
  rig.AllAck();
  EXPECT_THAT(rig.completions, IsEmpty());
  EXPECT_THAT(rig.status().checkpoints().latest_failure(), HasSubstr("3 task(s) did not answer"));
  EXPECT_FALSE(rig.release.has_attempt());
  rig.Pass(9000);
  rig.Decline(NotFound("cannot write '/c/job/state/2-x'"));
  rig.AllRelease();
  EXPECT_EQ(rig.status().checkpoints().failed(), 2);
  EXPECT_THAT(rig.status().recent_restarts(0).cause(), HasSubstr("/c/job/state/2-x"));
}

TEST(CheckpointTest, ALastCheckpointThatKeepsFailingFailsTheJob) {
  Rig rig;
  Launch(rig);
  for (int i = 0; i < 3; ++i) {
    rig.AllRun();
    rig.AllFinish();
    rig.Decline(Unavailable("the disk is full"));
    rig.AllRelease();
    rig.Pass(1000);
  }
  EXPECT_EQ(rig.status().state(), State::FAILED);
  EXPECT_THAT(rig.status().failure().message(), HasSubstr("the disk is full"));
}

TEST(CheckpointTest, WhileAPublishIsInDoubtNothingIsCommittedDeletedOrDeployed) {
  Rig rig;
  Launch(rig);
  rig.TakeCheckpoint();
  rig.completions.clear();
  // The metadata is written, and so is the record, but its rename reports an error.
  rig.disk.fails = [chances = 0]() mutable { return ++chances > 3; };
  rig.TakeCheckpoint();
  CrashAndRelease(rig);
  rig.Pass(5000);
  EXPECT_THAT(rig.completions, IsEmpty());
  EXPECT_TRUE(rig.disk.files.contains("/c/job/checkpoint-1"));
  EXPECT_EQ(rig.deploy.attempt().number(), 1);
  EXPECT_EQ(rig.status().checkpoints().completed(), 1);
  EXPECT_THAT(rig.status().waiting(), HasSubstr("job.job"));

  rig.disk.fails = [] { return false; };
  rig.Pass(500);
  EXPECT_EQ(rig.deploy.restore().id(), 2);
  EXPECT_FALSE(rig.disk.files.contains("/c/job/checkpoint-1"));
}

TEST(CheckpointTest, SlowStorageStallsNoHeartbeat) {
  Rig rig({.heartbeat_timeout = 5000});
  Launch(rig);
  rig.hold_storage = true;
  rig.TakeCheckpoint();
  rig.Pass(5000);
  EXPECT_THAT(rig.disconnected, ElementsAre("a", "b"));
  EXPECT_THAT(rig.completions, IsEmpty());
}

TEST(CheckpointTest, AnOlderOneStandsInOnlyWhenAsked) {
  for (const bool asked : {false, true}) {
    Rig rig;
    Launch(rig, {{"execution.checkpointing.num-retained", "2"},
                 {"execution.checkpointing.fall-back-to-older", asked ? "true" : "false"}});
    rig.TakeCheckpoint();
    rig.TakeCheckpoint();
    rig.disk.files.erase("/c/job/checkpoint-2");
    CrashAndRelease(rig);
    EXPECT_EQ(rig.deploy.restore().id(), asked ? 1 : 0);
    if (asked) {
      // No checkpoint is left to stand in for this one, and empty state never does.
      rig.Fail(DataLoss("the state file '/c/job/state/1-x' is damaged"));
      rig.AllRelease();
    }
    EXPECT_EQ(rig.status().state(), State::FAILED);
    EXPECT_THAT(rig.status().failure().message(), HasSubstr(asked ? "/c/job/state/1-x" : "/c/job/checkpoint-2"));
  }
}

TEST(AdmissionTest, RefusesWhatIsMalformed) {
  using Edit = std::function<void(v1::SubmitRequest&, v1::Operator&)>;
  const std::vector<std::pair<Edit, std::string>> cases = {
      {[](auto& request, auto&) { request.set_job_id("../x"); }, "job id"},
      {[](auto& request, auto&) { request.set_parallelism(129); }, "pipeline.max-parallelism"},
      {[](auto& request, auto&) { request.clear_graph(); }, "no operators"},
      {[](auto& request, auto&) { request.mutable_graph()->add_vertices(); }, "a vertex has no operators"},
      {[](auto& request, auto&) { (*request.mutable_graph()->mutable_options())["no.such"] = "1"; }, "no.such"},
      {[](auto&, auto& sink) { sink.set_uid("values"); }, "not unique"},
      {[](auto&, auto& sink) { sink.set_vertex(7); }, "no vertex 7"},
      {[](auto&, auto& sink) { sink.set_vertex(0); }, "chained"},
      {[](auto&, auto& sink) { sink.clear_spec(); }, "kind"},
      {[](auto&, auto& sink) { sink.clear_inputs(); }, "inputs"},
      {[](auto&, auto& sink) { sink.mutable_inputs(0)->set_from(1); }, "does not come before"},
      {[](auto&, auto& sink) { sink.mutable_inputs(0)->add_keys(0); }, "not a column"},
      {[](auto&, auto& sink) { sink.mutable_inputs(0)->set_partitioning(v1::Edge::FORWARD); }, "forward edge"},
  };
  for (const auto& [edit, problem] : cases) {
    v1::SubmitRequest request = TwoVertexJob("job", 2);
    edit(request, *request.mutable_graph()->mutable_operators(1));
    const Status status = Rig().Submit(request);
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    EXPECT_THAT(Message(status), HasSubstr(problem));
  }
}

TEST(AdmissionTest, AJobTakesTheCoordinatorsOptionsUnlessItHasItsOwn) {
  const std::map<std::string, std::string> defaults = {
      {"execution.checkpointing.dir", "/theirs"}, {"parallelism.default", "3"}, {"heartbeat.timeout", "1h"}};
  const v1::SubmitRequest admitted =
      Must(Admit(TwoVertexJob("job", 0, {{"state.checkpoints.dir", "/mine"}}), Must(Options::From(defaults))));
  EXPECT_FALSE(admitted.graph().options().contains("heartbeat.timeout"));
  const JobConfig config = Must(ConfigOf(admitted, "/default"));
  EXPECT_EQ(config.parallelism, 3);
  EXPECT_EQ(config.checkpoint_dir, "/mine/job");
}

}  // namespace
}  // namespace weir
