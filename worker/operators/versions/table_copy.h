// The rows that a source has passed on so far, in its state.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "worker/operators/changes/marked_log.h"
#include "worker/operators/operator.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/state/keys.h"
#include "worker/state/map_state.h"

namespace weir {

// Rows are filed in buckets by the hash of their key, so the table is walked and compared a bucket at a time.
// With a primary key, the last row of each key counts. Without, it is a multiset. For a singleton.
class TableCopy {
 public:
  static constexpr int64_t kBuckets = 4096;

  static StatusOr<TableCopy> Make(OperatorContext& context, const Type& row_type,
                                  std::span<const uint32_t> primary_key);

  // These give the changes that were made.
  StatusOr<Batch> Apply(const Batch& changes);
  // Makes buckets equal to the staged rows, from `bucket` on, until that gives a batch or so. Advances `bucket`.
  StatusOr<Batch> AdoptStaged(int64_t& bucket);

  Status Stage(const Batch& rows);
  Status DropStaged();
  // How many staged rows had the key of an earlier one, since the last call.
  uint64_t TakeRepeatedKeys() { return std::exchange(repeated_keys_, 0); }

  // A batch or so of rows, from `bucket` on, which it advances.
  StatusOr<Batch> Read(int64_t& bucket);

 private:
  TableCopy(OperatorContext& context, Type row_type, std::span<const uint32_t> primary_key);

  void Encode(const Batch& batch);
  Status ApplyRows(Batch changes);
  Status Truncate();
  StatusOr<StateMap*> Bucket(MapState& table, int64_t bucket, Access access);
  // Gives the key `count` copies of `row`, and notes the changes.
  void Set(StateMap& map, std::string_view key, std::string_view row, int64_t count);
  void Adopt(const StateMap& staged, StateMap& current);
  void Note(Change change, std::string_view row, int64_t count = 1);
  [[nodiscard]] bool HasBatch() const;
  Batch TakeNoted();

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
  std::vector<StateMap*> maps_;
  ByteRows noted_;
  std::vector<Change> noted_changes_;
};

}  // namespace weir
