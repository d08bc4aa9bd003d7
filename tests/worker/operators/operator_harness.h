// Runs all subtasks of a job's operators on the test's thread, with real state, and with no cluster and no connector.
#pragma once

#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "common/base/executor.h"
#include "tests/worker/operators/test_job.h"
#include "weir/v1/worker.pb.h"
#include "worker/network/output_channel.h"

namespace weir {

class Stage;

// One attempt of a job. Each call returns once all that it causes has happened, and any error fails the test.
// Destroying it is a crash. The stages, routers, gates and state are those of a worker; only the loop is its own.
class OperatorHarness {
 public:
  // What a reader says of its rows. See ReadResult.
  struct Marks {
    bool begins_version = false;
    bool ends_version = false;
  };

  explicit OperatorHarness(TestJob& job, const AttemptSetup& setup = {});
  ~OperatorHarness();

  // The table's first reader has read these rows, which are as for BatchOf, with all the table's physical columns.
  // What its source had still to give out comes first.
  void Push(std::string_view table, const RowTexts& rows, Marks marks);
  void Push(std::string_view table, const RowTexts& rows) { Push(table, rows, Marks()); }
  // Each subtask of the table's source emits up to so many batches from its state.
  void GiveOut(std::string_view table, size_t batches = SIZE_MAX);
  // The table's readers have read all there is, which for a lookup ends a version.
  void CatchUp(std::string_view table);
  // The watermark of all tables that have one.
  void AdvanceTo(Millis watermark);
  // All tables end. Operators that pause get so many more turns in all, and then only Snapshot may follow.
  void Finish(size_t turns = SIZE_MAX);

  // Takes a checkpoint, which completes at once.
  SavedState Snapshot();

  // The results since the last call.
  RowTexts TakeRows() { return attempt_.TakeRows(); }
  // Of all operators.
  uint64_t LateRows() const;
  uint64_t EntriesOnDisk() const;

 private:
  struct Subtask;

  void AddStage(uint32_t op, uint32_t subtask);
  void Connect(const v1::Operator& receiver, int input);
  void Open(Subtask& subtask, const SavedState* restore_from);
  // The subtasks that read the table, or with no name, any table.
  std::vector<Subtask*> Sources(std::string_view table = {});
  // Lets every subtask work until none has anything left to do.
  void Settle();
  Status Drain(Subtask& subtask);
  std::vector<v1::OperatorMetrics> Metrics() const;

  TestJob& job_;
  TestAttempt attempt_;
  uint64_t last_completed_;
  size_t turns_left_ = SIZE_MAX;
  Executor writer_;
  const Stage* blame_ = nullptr;
  std::deque<OutputChannel> channels_;
  // By vertex and by operator, each with the number of the subtask. Every vertex comes after its inputs.
  std::map<std::pair<uint32_t, uint32_t>, std::unique_ptr<Subtask>> subtasks_;
  std::map<std::pair<uint32_t, uint32_t>, Stage*> stages_;
};

}  // namespace weir
