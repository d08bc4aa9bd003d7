// Writes the lines of DroppedRows to an operator's set_aside_path, exactly once.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/connector/connector.h"
#include "worker/operators/operator.h"

namespace weir {

class SetAsideFiles {
 public:
  static StatusOr<std::unique_ptr<SetAsideFiles>> Open(const OperatorContext& context);

  Status Write(const std::vector<std::string>& lines);
  // For the two phases of a commit.
  SinkWriter& writer() { return *writer_; }

 private:
  std::unique_ptr<Sink> sink_;
  std::unique_ptr<SinkWriter> writer_;
};

}  // namespace weir
