#pragma once

#include <cstdint>
#include <string>

#include "common/base/status.h"

namespace weir {

// Notes, among the job's checkpoints, which commits have begun with all their files in place. By that a restore tells
// output that was committed and then moved away from output that was lost before its commit.
class CommitReceipts {
 public:
  explicit CommitReceipts(const std::string& checkpoint_dir) : directory_(checkpoint_dir + "/file-commits") {}

  // The last checkpoint that was noted under the name, or 0.
  [[nodiscard]] StatusOr<uint64_t> Read(const std::string& name) const;
  Status Write(const std::string& name, uint64_t checkpoint);

 private:
  std::string directory_;
  bool has_directory_ = false;
};

}  // namespace weir
