#pragma once

#include <map>
#include <memory>
#include <vector>

#include "common/connector/source.h"
#include "worker/task/stage.h"

namespace weir {

// A source's table, as its connector gives it to one subtask. For the task's thread.
class SourceTable {
 public:
  static StatusOr<std::unique_ptr<SourceTable>> Open(Stage& head);

  [[nodiscard]] const SourceTraits& traits() const { return *traits_; }
  [[nodiscard]] Reader& reader() { return *reader_; }

  // Follows each read. It sheds load if the table asks for that and the split is too far behind. `lag` is the split's
  // as of the read before, and is brought up to date.
  Status KeepUp(SplitReader& split, bool ended, uint64_t& lag);

  // These three tell the reader how far completed checkpoints have read.
  void OnEnded(Split split) { ended_.push_back(std::move(split)); }
  void OnBarrier(uint64_t checkpoint, std::vector<Split> splits);
  void OnCheckpointComplete(uint64_t checkpoint);

 private:
  explicit SourceTable(Stage& head) : head_(head) {}

  Stage& head_;
  std::unique_ptr<Source> source_;
  const SourceTraits* traits_ = nullptr;
  std::unique_ptr<Reader> reader_;

  uint64_t max_lag_ = UINT64_MAX;
  // Of all splits.
  uint64_t lag_ = 0;
  // The splits that have ended since the last barrier, and those of the checkpoints that are under way.
  std::vector<Split> ended_;
  std::map<uint64_t, std::vector<Split>> unacknowledged_;
};

}  // namespace weir
