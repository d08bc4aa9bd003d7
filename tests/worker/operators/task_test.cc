// A task on its own thread, with the test in the place of its senders and its coordinator.
#include "worker/task/task.h"

#include <set>

#include "tests/worker/operators/test_job.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using Kind = Element::Kind;

// Its result shows which rows of a key have come, and in what order.
constexpr const char* kListing = "SELECT k, LISTAGG(CAST(v AS STRING)) FROM a GROUP BY k";

// A subtask of the job's last vertex.
class TaskRig {
 public:
  struct Setup {
    uint32_t subtask = 0;
    // For each channel, the input that it feeds.
    std::vector<int> inputs = {0, 0};
    Barriers barriers = Barriers::kAligned;
  };

  TaskRig(TestJob& job, const AttemptSetup& attempt, const Setup& setup)
      : attempt_(job, attempt),
        restore_from_(attempt.restore_from),
        inputs_(setup.inputs),
        gate_(
            attempt_.buffers(), kTestBatchRows, [this] { task_.Wake(); }, setup.barriers),
        task_({}, /*buffer_timeout=*/0, attempt_.buffers(), [this](v1::TaskEvent event) { Note(std::move(event)); }) {
    const v1::JobGraph& graph = job.graph();
    Stage* previous = nullptr;
    for (int index = 0; index < graph.operators_size(); ++index) {
      if (graph.operators(index).vertex() != graph.operators().rbegin()->vertex()) continue;
      auto [state, context] = attempt_.Equip(index, setup.subtask, task_.BaseStateConfig());
      Stage& stage = task_.AddStage(index, std::move(state), std::move(context));
      previous != nullptr ? previous->AddSuccessor(&stage) : AddChannels(stage.context());
      previous = &stage;
    }
  }
  ~TaskRig() { Cancel(); }

  void Start() {
    task_.Start(OkStatus, restore_from_, [this](Stage& head, InFlightLog replay) {
      return MakeGateInput(gate_, inputs_, head.context().spec, std::move(replay));
    });
  }
  void Cancel() {
    task_.Cancel();
    task_.Join();
  }

  void Send(size_t channel, Element element) { gate_.Receive(channel, std::move(element), 0); }
  void SendRows(size_t channel, const RowTexts& rows) { Send(channel, {.batch = BatchOf(types_[channel], rows)}); }
  void SendBarrier(size_t channel, Barrier barrier) { Send(channel, {.kind = Kind::kBarrier, .barrier = barrier}); }
  void SendToAll(const Element& element) {
    for (size_t channel = 0; channel < inputs_.size(); ++channel) Send(channel, element);
  }
  void Hurry(uint64_t checkpoint) { gate_.Hurry(checkpoint); }

  RowTexts AwaitRows(size_t count) { return attempt_.TakeRows(count); }
  // Takes the first event of that kind.
  v1::TaskEvent Await(v1::TaskEvent::KindCase kind) {
    MutexLock lock(mutex_);
    const auto has_come = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return events_.contains(kind); };
    if (reported_.wait_for(lock, kPatience, has_come)) return events_.extract(events_.lower_bound(kind)).mapped();
    ADD_FAILURE() << "no event of kind " << kind;
    return {};
  }
  bool HasReported(v1::TaskEvent::KindCase kind) {
    const MutexLock lock(mutex_);
    return events_.contains(kind);
  }
  SavedState AwaitSnapshot() {
    const v1::TaskEvent::CheckpointAck ack = Await(v1::TaskEvent::kAck).ack();
    SavedState saved;
    saved.set_id(ack.checkpoint());
    *saved.mutable_states() = ack.states();
    return saved;
  }
  // Returns once all that was sent before has been processed.
  SavedState Checkpoint(uint64_t id) {
    SendToAll({.kind = Kind::kBarrier, .barrier = {.checkpoint = id}});
    return AwaitSnapshot();
  }

 private:
  void AddChannels(const OperatorContext& head) {
    for (const int input : inputs_) {
      types_.push_back(head.input_types[input]);
      gate_.BorrowExclusive(gate_.AddChannel(types_.back(), [](uint32_t /*credit*/) {}));
    }
  }

  void Note(v1::TaskEvent event) {
    const MutexLock lock(mutex_);
    const v1::TaskEvent::KindCase kind = event.kind_case();
    events_.emplace(kind, std::move(event));
    reported_.notify_all();
  }

  TestAttempt attempt_;
  const SavedState* const restore_from_;
  const std::vector<int> inputs_;
  std::vector<Type> types_;
  Mutex mutex_;
  std::condition_variable reported_;
  std::multimap<v1::TaskEvent::KindCase, v1::TaskEvent> events_ ABSL_GUARDED_BY(mutex_);
  InputGate gate_;
  Task task_;
};

TEST(Task, SnapshotHoldsWhatCameBeforeTheBarrierOnEachChannel) {
  TestJob job(kListing);
  TaskRig before(job, {}, {});
  before.Start();
  before.SendRows(0, {"1, early"});
  before.SendBarrier(0, {.checkpoint = 1});
  before.SendRows(0, {"1, held"});
  EXPECT_THAT(before.AwaitRows(1), ElementsAre("+I[1, early]"));
  before.SendRows(1, {"1, slow"});
  EXPECT_THAT(before.AwaitRows(2), ElementsAre("-U[1, early]", "+U[1, early,slow]"));
  EXPECT_FALSE(before.HasReported(v1::TaskEvent::kAck));
  before.SendBarrier(1, {.checkpoint = 1});
  const SavedState saved = before.AwaitSnapshot();
  EXPECT_THAT(before.AwaitRows(2), ElementsAre("-U[1, early,slow]", "+U[1, early,slow,held]"));

  TaskRig after(job, {.restore_from = &saved}, {});
  after.Start();
  after.SendRows(1, {"1, new"});
  EXPECT_THAT(after.AwaitRows(2), ElementsAre("-U[1, early,slow]", "+U[1, early,slow,new]"));
}

TEST(Task, LaterBarrierAbandonsAnAlignment) {
  TestJob job(kListing);
  TaskRig task(job, {}, {});
  task.SendBarrier(0, {.checkpoint = 1});
  task.SendRows(0, {"1, between"});
  task.Start();
  EXPECT_EQ(task.Checkpoint(2).id(), 2);
  EXPECT_THAT(task.AwaitRows(0), ElementsAre("+I[1, between]"));
}

TEST(Task, RowsThatABarrierOvertookAreReplayedByTheirNewOwners) {
  TestJob job(kListing);
  TaskRig before(job, {}, {.barriers = Barriers::kOvertaking});
  before.SendRows(0, {"1, a", "2, a", "3, a"});
  before.SendRows(1, {"4, a", "5, a", "6, a"});
  before.SendToAll({.kind = Kind::kBarrier, .barrier = {.checkpoint = 1}});
  before.SendRows(0, {"7, behind"});
  before.Hurry(1);
  before.Start();
  const SavedState saved = before.AwaitSnapshot();
  EXPECT_TRUE(saved.states(0).has_in_flight());
  EXPECT_EQ(before.AwaitRows(7).size(), 7);

  RowTexts replayed;
  for (const uint32_t subtask : {0, 1}) {
    TaskRig after(job, {.parallelism = 2, .restore_from = &saved}, {.subtask = subtask});
    after.Start();
    after.Checkpoint(2);
    const RowTexts own = after.AwaitRows(0);
    EXPECT_THAT(own, ::testing::Not(IsEmpty()));
    replayed.insert(replayed.end(), own.begin(), own.end());
  }
  EXPECT_THAT(replayed, UnorderedElementsAre("+I[1, a]", "+I[2, a]", "+I[3, a]", "+I[4, a]", "+I[5, a]", "+I[6, a]"));
}

// It emits all its rows as time passes them, with no need to be told their keys.
constexpr const char* kWaiting = "SELECT k, COUNT(*) OVER (PARTITION BY k ORDER BY ts) FROM a";

std::string RowAt(int key, int second) { return fmt::format("{}, 1970-01-01 00:00:{:02}", key, second); }

TEST(Task, SubtasksShareOutTheStateOfOne) {
  TestJob job(kWaiting);
  TaskRig before(job, {}, {});
  before.Start();
  before.SendRows(0, {RowAt(1, 1), RowAt(2, 1), RowAt(3, 1), RowAt(4, 1)});
  const SavedState saved = before.Checkpoint(1);

  RowTexts released;
  for (const uint32_t subtask : {0, 1, 2}) {
    TaskRig after(job, {.parallelism = 3, .restore_from = &saved}, {.subtask = subtask});
    after.Start();
    after.SendToAll({.kind = Kind::kEnd});
    after.Await(v1::TaskEvent::kFinished);
    std::ranges::move(after.AwaitRows(0), std::back_inserter(released));
  }
  EXPECT_THAT(released, UnorderedElementsAre("+I[1, 1]", "+I[2, 1]", "+I[3, 1]", "+I[4, 1]"));
}

// Its parameter is a query with a result for each key, and what ends the wait for those.
class LongFiring : public ::testing::TestWithParam<std::tuple<const char*, Kind>> {};

TEST_P(LongFiring, LetsABarrierPassAndGoesOnAfterARestore) {
  constexpr int kKeys = 3000;
  TestJob job(std::get<const char*>(GetParam()));
  const Element cause = {.kind = std::get<Kind>(GetParam()), .watermark = At(50)};
  TaskRig filling(job, {}, {});
  filling.Start();
  RowTexts rows;
  for (int key = 0; key < kKeys; ++key) rows.push_back(RowAt(key, 1));
  filling.SendRows(0, rows);
  const SavedState filled = filling.Checkpoint(1);

  TaskRig before(job, {.restore_from = &filled}, {});
  before.SendToAll(cause);
  before.SendToAll({.kind = Kind::kBarrier, .barrier = {.checkpoint = 2}});
  before.Start();
  const SavedState paused = before.AwaitSnapshot();
  EXPECT_TRUE(paused.states(0).has_settled_watermark());
  const RowTexts all = before.AwaitRows(kKeys);
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), kKeys);

  // No watermark comes again.
  TaskRig after(job, {.restore_from = &paused}, {});
  after.Start();
  RowTexts rest = after.AwaitRows(1);
  after.SendToAll({.kind = Kind::kEnd});
  after.Await(v1::TaskEvent::kFinished);
  std::ranges::move(after.AwaitRows(0), std::back_inserter(rest));
  ASSERT_LE(rest.size(), all.size());
  EXPECT_EQ(std::set(rest.begin(), rest.end()), std::set(all.end() - std::ssize(rest), all.end()));
}

INSTANTIATE_TEST_SUITE_P(
    Of, LongFiring,
    ::testing::Combine(
        ::testing::Values(kWaiting,
                          "SELECT k, COUNT(DISTINCT k) FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '5' "
                          "SECOND) GROUP BY k, window_start, window_end",
                          "SELECT k, COUNT(*) FROM SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), "
                          "INTERVAL '5' SECOND) GROUP BY k, window_start, window_end"),
        ::testing::Values(Kind::kWatermark, Kind::kEnd)));

TEST(Task, TimeFollowsTheSlowestChannelThatIsNotIdle) {
  TestJob job(kWaiting);
  TaskRig task(job, {}, {});
  task.Start();
  task.SendRows(0, {RowAt(1, 1), RowAt(2, 5)});
  task.Send(0, {.kind = Kind::kWatermark, .watermark = At(9)});
  task.Send(1, {.kind = Kind::kWatermark, .watermark = At(3)});
  EXPECT_EQ(task.Checkpoint(1).states(0).watermark(), At(3));
  EXPECT_THAT(task.AwaitRows(0), ElementsAre("+I[1, 1]"));
  task.Send(1, {.kind = Kind::kIdle});
  EXPECT_THAT(task.AwaitRows(1), ElementsAre("+I[2, 1]"));
}

TEST(Task, TakesBarriersAfterItsEndAndKeepsNoState) {
  TestJob job(kListing);
  TaskRig task(job, {}, {});
  task.Start();
  task.SendRows(0, {"1, a"});
  task.Send(0, {.kind = Kind::kEnd});
  EXPECT_FALSE(task.Checkpoint(1).states(0).finished());
  task.Send(1, {.kind = Kind::kEnd});
  task.Await(v1::TaskEvent::kFinished);
  const SavedState saved = task.Checkpoint(2);
  EXPECT_TRUE(saved.states(0).finished());
  EXPECT_THAT(saved.states(0).files(), IsEmpty());
}

TEST(Task, CancelInTheMiddleOfAnAlignmentReportsNothing) {
  TestJob job(kListing);
  TaskRig task(job, {}, {});
  task.Start();
  task.SendBarrier(0, {.checkpoint = 1});
  task.SendRows(1, {"1, a"});
  task.AwaitRows(1);
  task.Cancel();
  EXPECT_FALSE(task.HasReported(v1::TaskEvent::kFailed));
  EXPECT_FALSE(task.HasReported(v1::TaskEvent::kAck));
}

TEST(Task, FailureNamesTheOperatorInWhichItBegan) {
  TestJob job("SELECT CAST(LISTAGG(CAST(v AS STRING)) AS INT) FROM a GROUP BY k");
  TaskRig task(job, {}, {});
  task.Start();
  task.SendRows(0, {"1, twelve"});
  const std::string message = task.Await(v1::TaskEvent::kFailed).failed().message();
  EXPECT_THAT(message, ::testing::StartsWith("Calc"));
  EXPECT_THAT(message, HasSubstr("twelve"));
}

TEST(Task, VersionIsWholeOnceAllSendersHaveEndedItAndMovesNoTime) {
  TestJob job("SELECT a.k, t.v FROM a JOIN appended FOR SYSTEM_TIME AS OF a.pt AS t ON a.k = t.k");
  TaskRig task(job, {}, {.inputs = {0, 1, 1}});
  task.Start();
  task.SendRows(0, {"1", "2"});
  task.Send(0, {.kind = Kind::kEnd});
  task.SendRows(1, {"1, 100"});
  task.Send(1, {.kind = Kind::kVersionEnd, .version = 1});
  EXPECT_EQ(task.Checkpoint(1).states(0).watermark(), kMinTime);
  EXPECT_THAT(task.AwaitRows(0), IsEmpty());
  EXPECT_FALSE(task.HasReported(v1::TaskEvent::kFinished));

  task.SendRows(2, {"2, 200"});
  task.Send(2, {.kind = Kind::kVersionEnd, .version = 1});
  // The table has not ended, and need not.
  task.Await(v1::TaskEvent::kFinished);
  EXPECT_THAT(task.AwaitRows(0), ElementsAre("+I[1, 100]", "+I[2, 200]"));
}

}  // namespace
}  // namespace weir
