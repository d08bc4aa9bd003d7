// What a coordinator and a worker would give the operators of a job.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/mutex.h"
#include "tests/support/test_support.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/network/buffer_pool.h"
#include "worker/operators/operator.h"

namespace weir {

class Library;

using RowTexts = std::vector<std::string>;
// Its files last as long as the job.
using SavedState = v1::CheckpointMetadata;

inline constexpr uint32_t kTestKeyGroups = 16;
// So few that most operators need several batches for what they have to say.
inline constexpr size_t kTestBatchRows = 8;

constexpr Millis At(int64_t second) { return second * 1000; }

// A planned job, and what lasts from one of its attempts to the next.
class TestJob {
 public:
  // `script` reads the tables of test_tables.h. What it writes to a table is given to the test instead.
  explicit TestJob(std::string_view script);
  // The job of summing_job.cc.
  static std::unique_ptr<TestJob> Summing();

  const v1::JobGraph& graph() const { return graph_; }
  Type OutputOf(uint32_t op) const;
  uint64_t NextCheckpoint() { return ++checkpoints_; }

 private:
  friend class TestAttempt;

  TestJob(v1::JobGraph graph, std::shared_ptr<const Library> library);

  v1::JobGraph graph_;
  std::shared_ptr<const Library> library_;
  TempDir directory_;
  uint32_t attempts_ = 0;
  uint64_t checkpoints_ = 0;
};

struct AttemptSetup {
  uint32_t parallelism = 1;
  const SavedState* restore_from = nullptr;
  // State has no memory, and so goes to disk after each call of its operator.
  bool spills = false;
};

// One worker's part in one attempt of the job. It outlives the stages that it equips, and collects their results.
class TestAttempt final : private ResultChannel {
 public:
  struct StageParts {
    std::unique_ptr<StateBackend> state;
    OperatorContext context;
  };

  TestAttempt(TestJob& job, const AttemptSetup& setup);

  uint32_t SubtasksOf(uint32_t vertex) const;
  // So large that no sender waits.
  BufferPool& buffers() { return buffers_; }
  // `config` names the writer.
  StageParts Equip(uint32_t op, uint32_t subtask, StateConfig config);

  // The results since the last call, as RowsOf gives them, once there are `at_least` so many.
  RowTexts TakeRows(size_t at_least = 0);

 private:
  Status Deliver(uint64_t after_checkpoint, std::string batch) override;

  TestJob& job_;
  const uint32_t number_;
  const uint32_t parallelism_;
  StateBudget budget_;
  BufferPool buffers_;
  std::map<uint32_t, SharedSlot> shared_;
  Mutex mutex_;
  std::condition_variable delivered_;
  RowTexts rows_ ABSL_GUARDED_BY(mutex_);
};

// How long a test waits for another thread before it fails.
inline constexpr std::chrono::seconds kPatience{60};

}  // namespace weir
