// Makes the versions of a table that is read again and again count whole or not at all. See Versioning.
#pragma once

#include <optional>

#include "common/connector/source.h"
#include "worker/operators/operator.h"
#include "worker/operators/rows/row_queue.h"
#include "worker/operators/versions/table_copy.h"
#include "worker/state/value_state.h"

namespace weir {

// Keeps a version in state, dead letters too, and gives it out once it has ended. A restore then goes on giving it
// out, whatever has become of the files. For a singleton.
class StagedVersions {
 public:
  // With a `copy`, which must outlive it, it gives only what differs from that, and makes the copy follow.
  static StatusOr<StagedVersions> Make(OperatorContext& context, const Type& row_type, TableCopy* copy);

  [[nodiscard]] bool gives_out() const { return next_bucket_.has_value(); }

  // A version that has not ended is dropped when the next begins. REQUIRES: it does not give out.
  Status TakeIn(const ReadResult& read);
  // Emits a batch or so, or nothing. REQUIRES: it gives out.
  Status GiveOut(Output& out);

 private:
  StagedVersions(OperatorContext& context, TableCopy* copy, RowQueue rows, RowQueue letters, ValueState& progress)
      : context_(&context), copy_(copy), rows_(std::move(rows)), letters_(std::move(letters)), progress_(&progress) {}

  Status DropVersion();
  StatusOr<ValueState::Handle> FindProgress(Access access);
  Status SetNextBucket(std::optional<int64_t> bucket);
  void WarnOfRepeatedKeys();

  OperatorContext* context_;
  TableCopy* copy_;
  // Unless there is a copy.
  RowQueue rows_;
  RowQueue letters_;
  // Its one entry is `next_bucket_`.
  ValueState* progress_;
  // Of the copy. Present while a version is given out.
  std::optional<int64_t> next_bucket_;
};

}  // namespace weir
