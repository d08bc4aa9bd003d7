// A savepoint or a checkpoint, opened with the worker's own code to look inside.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/checkpoint/table_summary.h"
#include "common/data/batch.h"
#include "weir/v1/savepoint.pb.h"

namespace weir {

struct OperatorState;

// It points into its StoredJob.
struct StoredOperator {
  std::string uid;
  // A checkpoint of release 0.1 does not know it, and has the uid here too.
  std::string name;
  // Null in such a checkpoint.
  const v1::Operator* spec = nullptr;
  // At least one.
  std::vector<const v1::SubtaskState*> subtasks;
};

// For one thread. It only reads what is stored, and keeps its copies in a temporary directory for as long as it lives.
class StoredJob {
 public:
  // `path` is a savepoint, a checkpoint's metadata file, or a job's checkpoint directory, which stands for its newest.
  static StatusOr<std::unique_ptr<StoredJob>> Open(const std::string& path);
  ~StoredJob() { Cleanup()(); }

  bool is_savepoint() const { return is_savepoint_; }
  // Of a checkpoint, only the fields `checkpoint` and `graph` are set.
  const v1::Savepoint& contents() const { return contents_; }
  // In the order of the job.
  const std::vector<StoredOperator>& operators() const { return operators_; }

  // The operator's tables without their counts, for which it reads no file.
  StatusOr<std::vector<TableSummary>> Describe(const StoredOperator& op) const;
  // These two verify each file that they read, and DataLoss names one that is missing or damaged. Entries whose TTL is
  // over are left out.
  StatusOr<std::vector<TableSummary>> Measure(const StoredOperator& op) const;
  Status Dump(const StoredOperator& op, const std::string& table,
              const std::function<Status(const Batch&)>& visit) const;

  // As LocalCluster::Cleanup.
  std::function<void()> Cleanup() const;

 private:
  StoredJob() = default;
  // Gives the directory that holds `state`.
  StatusOr<std::string> ReadMetadata(const std::string& path);
  void ListOperators();
  OperatorState StateOf(const StoredOperator& op) const;

  v1::Savepoint contents_;
  bool is_savepoint_ = false;
  std::vector<StoredOperator> operators_;
  std::string state_dir_;
  std::string scratch_dir_;
};

}  // namespace weir
