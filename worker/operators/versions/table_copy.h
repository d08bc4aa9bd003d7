// The rows that a source has passed on so far, in its state.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "worker/operators/changes/marked_log.h"
#include "worker/operators/operator.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_emitter.h"
#include "worker/state/keys.h"
#include "worker/state/map_walk.h"

namespace weir {

// Rows are filed in buckets by the hash of their key, so the table is compared a bucket at a time. With a primary key,
// the last row of each key counts. Without, it is a multiset. For a singleton.
//
// It emits batches of bounded size, however many rows a change stands for. It calls Maintain, and so may `out`.
class TableCopy {
 public:
  static constexpr int64_t kBuckets = 4096;

  static StatusOr<TableCopy> Make(OperatorContext& context, const Type& row_type,
                                  std::span<const uint32_t> primary_key);

  // These emit the changes that were made.
  Status Apply(const Batch& changes, Output& out);
  // Makes buckets equal to the staged rows, from `bucket` on, until that gives a batch or so. Advances `bucket`.
  Status AdoptStaged(int64_t& bucket, Output& out);

  Status Stage(const Batch& rows);
  Status DropStaged();
  // How many staged rows had the key of an earlier one, since the last call.
  uint64_t TakeRepeatedKeys() { return std::exchange(repeated_keys_, 0); }

  // Emits a batch or so of rows, from `bucket` on, which it advances.
  Status Read(int64_t& bucket, Output& out);

 private:
  using Visitor = absl::FunctionRef<void(StateMap&, MapItems)>;

  TableCopy(OperatorContext& context, Type row_type, std::span<const uint32_t> primary_key);

  void Encode(const Batch& batch);
  Status ApplyRows(Batch changes, Output& out);
  Status Truncate(Output& out);
  // Gives how many rows it has compared.
  StatusOr<size_t> Adopt(int64_t bucket, Output& out);
  // Emits what `visit` notes, whenever that makes a batch.
  Status WalkRows(int64_t bucket, Output& out, Visitor visit);
  Status EraseStaged(int64_t bucket, Visitor visit);
  // Gives the key `count` copies of `row`, and notes the changes.
  void Set(StateMap& map, std::string_view key, std::string_view row, int64_t count);
  void Note(Change change, std::string_view row, int64_t count = 1);
  [[nodiscard]] bool HasBatch() const;
  // REQUIRES: no view of state is held.
  Status EmitNoted(Output& out);

  OperatorContext* context_;
  Type row_type_;
  bool keyed_;
  std::vector<uint32_t> key_columns_;
  // bucket -> key -> (count, row).
  MapState* rows_ = nullptr;
  // bucket -> packed keys and rows, in turn.
  MapState* staged_ = nullptr;
  std::optional<MarkedLog> log_;
  uint64_t repeated_keys_ = 0;

  Keys keys_;
  Keys buckets_;
  ByteRows encoded_;
  Concatenator value_;
  // The changes that wait to be emitted, and how many times each.
  ByteRows noted_;
  std::vector<std::pair<Change, int64_t>> noted_changes_;
  RowEmitter emitter_;
  // Since it was made.
  uint64_t rows_noted_ = 0;
};

}  // namespace weir
