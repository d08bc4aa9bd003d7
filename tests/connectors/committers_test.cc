// The engine's committers with real file writers, in a job whose coordinator is the test.
#include "worker/task/committers.h"

#include <filesystem>

#include "common/connector/connector.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr Millis kDay = 86'400'000;

class CommittersTest : public ::testing::Test {
 protected:
  // Starts the next attempt from the last checkpoint that was taken.
  void Deploy(uint32_t parallelism) {
    committers_.reset();
    writers_.clear();
    plan_.mutable_attempt()->set_number(plan_.attempt().number() + 1);
    plan_.set_checkpoint_dir(dir_ / "checkpoints");
    plan_.clear_slots();
    plan_.clear_graph();
    plan_.mutable_graph()->add_vertices();
    v1::Operator& op = *plan_.mutable_graph()->add_operators();
    op.set_uid("sink");
    op.set_name("Sink(t)");
    op.add_inputs();
    TableToProto(table_, op.mutable_sink()->mutable_table());
    for (uint32_t subtask = 0; subtask < parallelism; ++subtask) plan_.add_slots();
    committers_.emplace(plan_, std::vector<Committers::Writer>{{.op = &op}}, TimeZone(),
                        [this](v1::TaskEvent event) { events_.push_back(std::move(event)); });
    committers_->Start([] { return OkStatus(); });
    ASSERT_TRUE(TakeEvents().at(0).has_recovered());
    const SinkContext context = {"", "sink", plan_.attempt().number(), parallelism, {}, plan_.checkpoint_dir()};
    for (uint32_t subtask = 0; subtask < parallelism; ++subtask)
      writers_.push_back(Must(sink_->OpenWriter({context, subtask})));
  }

  std::vector<v1::TaskEvent> TakeEvents() {
    committers_->Join();
    return std::exchange(events_, {});
  }

  void Write(uint32_t subtask, const std::string& row, Millis watermark) {
    ASSERT_OK(writers_[subtask]->Write(BatchOf(table_.row_type, {row})));
    ASSERT_OK(writers_[subtask]->AdvanceWatermark(watermark));
  }

  void Acknowledge(uint64_t checkpoint) {
    for (uint32_t subtask = 0; subtask < writers_.size(); ++subtask) {
      v1::TaskEvent event;
      event.mutable_ack()->set_checkpoint(checkpoint);
      v1::SubtaskState& state = *event.mutable_ack()->add_states();
      state.set_operator_uid("sink");
      state.set_subtask(subtask);
      for (const std::string& item : Must(writers_[subtask]->Prepare(checkpoint, false))) state.add_items(item);
      committers_->PassOn(std::move(event));
    }
  }

  void TakeCheckpoint(uint64_t checkpoint) {
    committers_->OnTrigger(checkpoint, completed_);
    Acknowledge(checkpoint);
    plan_.clear_restore();
    for (const v1::TaskEvent& event : TakeEvents())
      plan_.mutable_restore()->mutable_states()->MergeFrom(event.ack().states());
  }

  void Complete(uint64_t checkpoint) {
    v1::CheckpointComplete notice;
    notice.set_checkpoint(completed_ = checkpoint);
    v1::PreparedItems& prepared = *notice.add_prepared();
    prepared.set_operator_uid("sink");
    for (const v1::SubtaskState& state : plan_.restore().states()) prepared.mutable_items()->MergeFrom(state.items());
    committers_->OnComplete(notice);
    for (const std::unique_ptr<SinkWriter>& writer : writers_) ASSERT_OK(writer->OnCompleted(checkpoint));
  }

  // The files of a partition, as "part" or "_SUCCESS".
  std::vector<std::string> FilesOf(const std::string& day) {
    committers_->Join();
    std::vector<std::string> names;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(dir_ / ("out/day=" + day), ignored)) {
      const std::string name = entry.path().filename();
      names.push_back(name.substr(0, name.find('-')));
    }
    std::ranges::sort(names);
    return names;
  }

  TempDir dir_;
  const TableSpec table_ = {.row_type = Type::Row({{"n", Type::String()}, {"day", Type::String()}}),
                            .partition_keys = {"day"},
                            .options = {{"connector", "filesystem"},
                                        {"path", dir_ / "out"},
                                        {"format", "csv"},
                                        {"sink.partition-commit.trigger", "partition-time"},
                                        {"sink.partition-commit.delay", "1 d"},
                                        {"sink.partition-commit.policy.kind", "success-file"}}};
  const std::unique_ptr<Sink> sink_ = Must(MakeSink(table_));
  v1::Deploy plan_;
  uint64_t completed_ = 0;
  std::vector<v1::TaskEvent> events_;
  std::vector<std::unique_ptr<SinkWriter>> writers_;
  std::optional<Committers> committers_;
};

TEST_F(CommittersTest, RowsOfAFailedCheckpointAppearWithTheNextAndOnlyOnce) {
  Deploy(2);
  Write(0, "a, 1970-01-01", 0);
  TakeCheckpoint(1);
  Write(1, "b, 1970-01-01", 0);
  TakeCheckpoint(2);
  EXPECT_THAT(FilesOf("1970-01-01"), IsEmpty());
  Complete(2);
  Complete(2);
  EXPECT_THAT(FilesOf("1970-01-01"), ElementsAre("part", "part"));
  std::filesystem::remove_all(dir_ / "out/day=1970-01-01");
  Deploy(1);
  EXPECT_THAT(FilesOf("1970-01-01"), IsEmpty());
}

TEST_F(CommittersTest, APartitionWaitsForTheSlowestWriterAcrossARescale) {
  Deploy(2);
  Write(1, "a, 1970-01-01", 2 * kDay);
  TakeCheckpoint(1);
  Complete(1);
  // Its writer has forgotten the partition by now, so only what the committer holds over names it.
  TakeCheckpoint(2);
  Deploy(1);
  EXPECT_THAT(FilesOf("1970-01-01"), ElementsAre("part"));
  Write(0, "b, 1970-01-03", 2 * kDay);
  TakeCheckpoint(3);
  Complete(3);
  EXPECT_THAT(FilesOf("1970-01-01"), ElementsAre("_SUCCESS", "part"));
  EXPECT_THAT(FilesOf("1970-01-03"), ElementsAre("part"));
}

TEST_F(CommittersTest, AFailedCommitHoldsBackEveryLaterAnswer) {
  Deploy(1);
  Write(0, "a, 1970-01-01", 0);
  TakeCheckpoint(1);
  std::filesystem::remove_all(dir_ / "out");
  Complete(1);
  v1::TaskEvent committed;
  committed.set_committed(1);
  committers_->PassOn(committed);
  committers_->OnTrigger(2, 1);
  Acknowledge(2);
  const std::vector<v1::TaskEvent> events = TakeEvents();
  ASSERT_EQ(events.size(), 1);
  EXPECT_THAT(events[0].failed().message(), HasSubstr("Sink(t): the output file"));
}

TEST_F(CommittersTest, AnAnswerThatOutrunsItsTriggerWaitsForIt) {
  Deploy(1);
  Acknowledge(1);
  EXPECT_THAT(TakeEvents(), IsEmpty());
  committers_->OnTrigger(1, 0);
  EXPECT_TRUE(TakeEvents().at(0).has_ack());
}

TEST_F(CommittersTest, ALostNoticeFailsTheAttempt) {
  Deploy(1);
  TakeCheckpoint(1);
  committers_->OnTrigger(2, 1);
  EXPECT_THAT(TakeEvents().at(0).failed().message(), HasSubstr("was lost"));
}

}  // namespace
}  // namespace weir
