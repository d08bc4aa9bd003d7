// Carries a job's counts, and what else is worth knowing of its metrics, from one attempt to the next.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/base/clock.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// An operator's total is its count as of the checkpoint that its tasks began from, plus theirs. So a row that is
// replayed counts once. Until the replay is over, the totals from before the restart are shown. Operators go by uid.
class JobTotals {
 public:
  // From the job's record.
  explicit JobTotals(const v1::JobStatus& stored);

  // `status` has the counts of the latest attempt of `graph`, as from JobMetrics. Takes note of them, and replaces them
  // with totals.
  void Update(const v1::JobGraph& graph, Millis wall, v1::JobStatus& status);
  // The tasks of all operators, or of one, begin anew from the newest checkpoint.
  void Restart();
  void Restart(const std::string& uid);

  void OnAck(const v1::TaskEvent::CheckpointAck& ack);
  // All tasks have answered, but those of the `carried` operators.
  void OnCheckpointTaken(const v1::JobGraph& graph, uint64_t id, const std::set<std::string>& carried);
  // That checkpoint is now the newest.
  void OnCheckpointListed(const v1::JobGraph& graph);

  // For the job's record.
  const v1::Tally& tally() const { return tally_; }

 private:
  struct Account {
    // As of the checkpoint that its tasks began from.
    v1::OperatorMetrics base;
    v1::OperatorMetrics shown;
    // What was shown when they began, until both a checkpoint and their heartbeats have got as far.
    std::optional<v1::OperatorMetrics> held;
    bool checkpoint_has_passed = false;
  };

  void UpdateOperator(const v1::Operator& spec, Millis wall, const v1::JobStatus& status, v1::OperatorStatus& op);

  v1::Tally tally_;
  std::map<std::string, Account> accounts_;
  // The answers to one checkpoint, by uid and subtask.
  uint64_t answered_ = 0;
  std::map<std::string, std::map<uint32_t, v1::OperatorMetrics>> answers_;
  // The totals of the checkpoint that is being written.
  std::map<std::string, v1::OperatorMetrics> taken_;
  // Since this coordinator has had the job.
  int checkpoints_listed_ = 0;
  Millis running_since_ = kMaxTime;
};

// By the sources of the job and of its earlier versions. It never goes back.
uint64_t MostRowsRead(const v1::Tally& tally);

// Sets the lags of all watermarks. A job that has ended as it was meant to falls no further behind.
void MeasureLags(Millis wall, v1::JobStatus& status);

}  // namespace weir
