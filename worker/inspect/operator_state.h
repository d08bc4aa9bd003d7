// Reads the stored state of one operator outside any job, for `weir inspect`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/checkpoint/table_summary.h"
#include "common/data/batch.h"
#include "weir/v1/checkpoint.pb.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

// Each call copies the files of one subtask after another to `scratch_dir`, and so verifies them. DataLoss names a file
// that is missing or damaged. Entries whose TTL is over are left out.
struct OperatorState {
  // Without the counts, so it reads no file.
  StatusOr<std::vector<TableSummary>> Describe() const;
  StatusOr<std::vector<TableSummary>> Measure() const;
  Status Dump(const std::string& table, const std::function<Status(const Batch&)>& visit) const;

  // The operator and the ROW on its first edge, if the job's graph is at hand. They make up for what the first version
  // of checkpoints did not store.
  const v1::Operator* op = nullptr;
  Type input;
  // At least one.
  std::vector<const v1::SubtaskState*> subtasks;
  // Where their files are.
  std::string state_dir;
  std::string scratch_dir;
};

}  // namespace weir
