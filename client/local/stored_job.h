// A savepoint or a checkpoint, opened with the worker's own code to look inside.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "weir/v1/savepoint.pb.h"
#include "worker/inspect/operator_state.h"

namespace weir {

struct StoredOperator {
  std::string uid;
  // A checkpoint does not know it, and has the uid here too.
  std::string name;
  OperatorState state;
};

class StoredJob {
 public:
  // `path` is a savepoint, a checkpoint's metadata file, or a job's checkpoint directory, which stands for its newest.
  static StatusOr<std::unique_ptr<StoredJob>> Open(const std::string& path);
  ~StoredJob() { Cleanup()(); }

  bool is_savepoint() const { return contents_.has_graph(); }
  // Of a checkpoint, only the field `checkpoint` is set.
  const v1::Savepoint& contents() const { return contents_; }
  // In the order of the job.
  const std::vector<StoredOperator>& operators() const { return operators_; }

  // As LocalCluster::Cleanup.
  std::function<void()> Cleanup() const;

 private:
  StoredJob() = default;
  // Gives the directory that holds `state`.
  StatusOr<std::string> ReadMetadata(const std::string& path);
  void ListOperators(const std::string& state_dir);

  v1::Savepoint contents_;
  std::vector<StoredOperator> operators_;
  std::string scratch_dir_;
};

}  // namespace weir
