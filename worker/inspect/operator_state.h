// Reads the stored state of one operator outside any job, for `weir inspect`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/batch.h"
#include "weir/v1/checkpoint.pb.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

// Both are null if the job's graph is not at hand.
struct OperatorInJob {
  const v1::Operator* spec = nullptr;
  // Where its first edge comes from.
  const v1::Operator* input = nullptr;
};

struct TableSummary {
  std::string name;
  // "values", "maps" or "timers".
  std::string_view kind;
  Type key_type;
  // Of the rows that Dump gives.
  Type row_type;
  uint64_t keys = 0;
  uint64_t rows = 0;
  // Of keys and values, before compression.
  uint64_t bytes = 0;
};

// Each call copies the files of one subtask after another to `scratch_dir`, and so verifies them. DataLoss names a file
// that is missing or damaged. Entries whose TTL is over are left out.
struct OperatorState {
  // Without the counts, so it reads no file.
  StatusOr<std::vector<TableSummary>> Describe() const;
  StatusOr<std::vector<TableSummary>> Measure() const;
  Status Dump(const std::string& table, const std::function<Status(const Batch&)>& visit) const;

  OperatorInJob op;
  // At least one.
  std::vector<const v1::SubtaskState*> subtasks;
  // Where their files are.
  std::string state_dir;
  std::string scratch_dir;
};

}  // namespace weir
