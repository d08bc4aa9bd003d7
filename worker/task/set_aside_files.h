// Writes the lines of DroppedRows to an operator's set_aside_path, exactly once.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/connector/sink.h"
#include "worker/operators/operator.h"

namespace weir {

class SetAsideFiles {
 public:
  // Takes its own items out of `context.restored_items`. What is left is a sink's.
  static StatusOr<std::unique_ptr<SetAsideFiles>> Open(OperatorContext& context);

  Status Write(const std::vector<std::string>& lines);
  // As in SinkWriter.
  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool closing);
  Status Commit(uint64_t checkpoint) { return writer_->Commit(checkpoint); }

 private:
  // What its items begin with.
  std::string_view tag_;
  std::unique_ptr<Sink> sink_;
  std::unique_ptr<SinkWriter> writer_;
};

}  // namespace weir
