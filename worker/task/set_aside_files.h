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
  // What the items of an operator's files begin with, so that they are told from those of a sink.
  static std::string_view TagOf(const v1::Operator& op) { return op.has_sink() ? "set aside:" : ""; }
  // REQUIRES: the operator's committers have recovered. That of its files hands nothing back.
  static StatusOr<std::unique_ptr<SetAsideFiles>> Open(const OperatorContext& context);

  Status Write(const std::vector<std::string>& lines);
  // As SinkWriter's Prepare and OnCompleted.
  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool closing);
  Status Commit(uint64_t checkpoint) { return writer_->OnCompleted(checkpoint); }

 private:
  std::string_view tag_;
  std::unique_ptr<Sink> sink_;
  std::unique_ptr<SinkWriter> writer_;
};

}  // namespace weir
