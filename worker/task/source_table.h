// A source's table: from its connector's splits to the rows that the operator emits.
#pragma once

#include <memory>
#include <optional>

#include "common/connector/connector.h"
#include "worker/task/stage.h"
#include "worker/task/table_copy.h"

namespace weir {

class SourceTable {
 public:
  explicit SourceTable(Stage& head) : head_(head), context_(head.context()) {}
  Status Open();

  [[nodiscard]] bool bounded() const { return source_->bounded(); }
  [[nodiscard]] const Type& output_type() const { return output_type_; }

  StatusOr<std::unique_ptr<SplitReader>> OpenSplit(const Split& split);
  // Reports what went wrong in a read, and gives its rows as output.
  StatusOr<Batch> Accept(ReadResult& result);

  // After a restore, a source that feeds a broadcast sends what it sent before, a batch at a time.
  [[nodiscard]] bool replays() const { return replay_bucket_ < TableCopy::kBuckets; }
  StatusOr<Batch> Replay();

 private:
  Status OpenCopy(const TableSpec& table);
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
  int64_t replay_bucket_ = TableCopy::kBuckets;
};

}  // namespace weir
