// A source's table: from its connector's splits to the rows that the operator emits.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "common/connector/source.h"
#include "worker/source/held_split.h"
#include "worker/source/table_copy.h"
#include "worker/task/stage.h"

namespace weir {

class SourceTable {
 public:
  explicit SourceTable(Stage& head) : head_(head), context_(head.context()) {}
  Status Open();

  [[nodiscard]] const Source& source() const { return *source_; }
  [[nodiscard]] const Type& output_type() const { return output_type_; }

  StatusOr<std::unique_ptr<SplitReader>> OpenSplit(const Split& split);
  // Reports what went wrong in a read, and gives its rows as output.
  StatusOr<Batch> Accept(ReadResult& result);
  // Whether the split that is being read goes into a HeldSplit.
  [[nodiscard]] bool takes_rows_in() const { return held_ && held_->takes_in(); }
  // Whether rows that were read earlier wait to be given out. They come before any read, watermark or end.
  [[nodiscard]] bool holds_rows() const { return held_ && held_->gives_out(); }
  // Some of them, or none, as output.
  StatusOr<Batch> GiveOut();
  // Sheds load if the table asks for that and the reader is too far behind. `lag` is the split's as last reported.
  Status KeepUp(SplitReader& reader, const ReadResult& result, uint64_t& lag);

  // These three tell the source how far completed checkpoints have read, if it wants to know.
  void OnEnded(const SplitReader& reader);
  void OnBarrier(uint64_t checkpoint, std::vector<Split> splits);
  void OnCheckpointComplete(uint64_t checkpoint);

  // After a restore, a source that feeds a broadcast sends what it sent before, a batch at a time.
  [[nodiscard]] bool replays() const { return replay_bucket_ < TableCopy::kBuckets; }
  StatusOr<Batch> Replay();

 private:
  Status OpenCopy(const TableSpec& table);
  Status Hold(ReadResult& result);
  StatusOr<Batch> Pass(Batch rows);
  StatusOr<Batch> Project(const Batch& rows) { return rows.size > 0 ? project_->Evaluate(rows) : Batch{}; }

  Stage& head_;
  OperatorContext& context_;
  std::unique_ptr<Source> source_;
  ReadRequest request_;
  // The fields that are read, then the metadata.
  Type read_type_;
  Type output_type_;
  std::unique_ptr<Evaluator> project_;
  std::optional<TableCopy> copy_;
  std::optional<HeldSplit> held_;
  int64_t replay_bucket_ = TableCopy::kBuckets;

  uint64_t max_lag_ = UINT64_MAX;
  // Of all splits.
  uint64_t lag_ = 0;
  // The splits that have ended since the last barrier, and those of the checkpoints that are under way.
  std::vector<Split> ended_;
  std::map<uint64_t, std::vector<Split>> unacknowledged_;
};

}  // namespace weir
