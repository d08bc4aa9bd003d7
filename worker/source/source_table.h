// A source's table, as its connector gives it.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "common/connector/source.h"
#include "worker/task/stage.h"

namespace weir {

class SourceTable {
 public:
  explicit SourceTable(Stage& head) : head_(head), context_(head.context()) {}
  Status Open();

  [[nodiscard]] const Source& source() const { return *source_; }

  StatusOr<std::unique_ptr<SplitReader>> OpenSplit(const Split& split) { return source_->Open(split, request_); }
  // Sheds load if the table asks for that and the reader is too far behind. `lag` is the split's as last reported.
  Status KeepUp(SplitReader& reader, const ReadResult& result, uint64_t& lag);

  // These three tell the source how far completed checkpoints have read, if it wants to know.
  void OnEnded(const SplitReader& reader);
  void OnBarrier(uint64_t checkpoint, std::vector<Split> splits);
  void OnCheckpointComplete(uint64_t checkpoint);

 private:
  Stage& head_;
  OperatorContext& context_;
  std::unique_ptr<Source> source_;
  ReadRequest request_;

  uint64_t max_lag_ = UINT64_MAX;
  // Of all splits.
  uint64_t lag_ = 0;
  // The splits that have ended since the last barrier, and those of the checkpoints that are under way.
  std::vector<Split> ended_;
  std::map<uint64_t, std::vector<Split>> unacknowledged_;
};

}  // namespace weir
