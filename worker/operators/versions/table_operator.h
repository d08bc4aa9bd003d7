// The operator of a source: from what its readers read to the rows that the job sees.
#pragma once

#include <memory>
#include <optional>

#include "common/connector/source.h"
#include "worker/operators/operator.h"
#include "worker/operators/versions/held_split.h"
#include "worker/operators/versions/staged_versions.h"
#include "worker/operators/versions/table_copy.h"

namespace weir {

// Most tables' rows only get their computed columns here. But rows that must count whole or not at all are staged in
// state first, and the table of a lookup is sent on as the changes from one version to the next.
//
// It has the source's spec, uid and state. The loop that reads the splits owns it and calls it, as that loop derives
// the watermark from what it emits. The rest of the contract is that of Operator.
class TableOperator final : public Operator {
 public:
  // `versioning` is that of the table's connector. InvalidArgument for a malformed spec, and FailedPrecondition if
  // rows were staged with other columns.
  static StatusOr<std::unique_ptr<TableOperator>> Make(OperatorContext& context, Versioning versioning);

  // Takes the rows of a read, its bad rows, and its marks of where a version begins and ends.
  // REQUIRES: it does not give out.
  Status Take(const ReadResult& read, Output& out);
  // Whether a split is being staged, so that its rows say nothing of time yet.
  [[nodiscard]] bool takes_in() const { return held_ && held_->takes_in(); }
  // Whether it has rows to emit from its state, which WakeUp does a batch at a time, so that barriers pass between.
  // They come before any further read, watermark or end.
  [[nodiscard]] bool gives_out() const { return replays() || (staged_ && staged_->gives_out()) || gives_held_rows(); }
  // Whether it feeds a lookup that waits for EndVersion, which is due once the readers have caught up with the table.
  [[nodiscard]] bool owes_version_end() const { return feeds_lookup_ && version_is_open_; }

  // `rows` are as they were read, and are not staged.
  Status Process(int input, const Batch& rows, Output& out) override;
  Status EndVersion(Output& out) override;
  [[nodiscard]] Millis NextWakeUp() const override { return gives_out() ? 0 : kMaxTime; }
  Status WakeUp(Millis now, Output& out) override;

  [[nodiscard]] const Type& output_type() const { return output_type_; }

 private:
  TableOperator(OperatorContext& context, Versioning versioning);

  Status Open();
  Status OpenCopy();
  Status Hold(const ReadResult& read);
  Status GiveOutStaged(Output& out);
  Status Emit(const Batch& rows, Output& out);
  [[nodiscard]] bool replays() const { return replay_bucket_ < TableCopy::kBuckets; }
  [[nodiscard]] bool gives_held_rows() const { return held_ && held_->gives_out(); }

  OperatorContext& context_;
  const v1::SourceSpec& spec_;
  const Versioning versioning_;
  const bool feeds_lookup_;
  // The fields that are read, then the metadata.
  Type read_type_;
  Type output_type_;
  std::unique_ptr<Evaluator> project_;
  std::optional<TableCopy> copy_;
  std::optional<StagedVersions> staged_;
  std::optional<HeldSplit> held_;
  // No checkpoint holds a table that is broadcast, so after a restore the copy is sent again, from here on.
  int64_t replay_bucket_ = TableCopy::kBuckets;
  // Each attempt ends a first version, even if it is empty, as joins wait for that.
  bool version_is_open_ = true;
};

}  // namespace weir
