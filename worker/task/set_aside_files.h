// Writes the lines of an operator's DroppedRows to its directories, exactly once.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/connector/output_items.h"
#include "common/connector/sink.h"
#include "worker/operators/operator.h"

namespace weir {

class SetAsideFiles {
 public:
  // Null if the operator has no directory. REQUIRES: its committers have recovered. Those of files hand nothing back.
  static StatusOr<std::unique_ptr<SetAsideFiles>> Open(const OperatorContext& context);

  // Takes the lines that `dropped` has.
  Status Write(DroppedRows& dropped);
  // As SinkWriter's Prepare and OnCompleted.
  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool closing);
  Status Commit(uint64_t checkpoint);

 private:
  struct Outlet {
    SetAsidePlace place;
    std::unique_ptr<Sink> sink = {};
    std::unique_ptr<SinkWriter> writer = {};
  };

  std::vector<Outlet> outlets_;
};

}  // namespace weir
