// The unit of data everywhere between a source and a sink.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "common/data/column.h"

namespace weir {

// The numbers are part of the wire encoding.
enum class Change : uint8_t { kInsert = 0, kUpdateBefore = 1, kUpdateAfter = 2, kDelete = 3 };

inline bool IsRetraction(Change change) { return (static_cast<uint8_t>(change) & 1) != 0; }
// "+I", "-U", "+U" or "-D".
std::string_view ChangeSymbol(Change change);

// Whoever copies or decodes rows into a batch ends it at about this many bytes, so large rows go a few at a time.
inline constexpr size_t kBatchBytes = size_t{2} << 20;

// Copying a batch shares its columns, which never change. So a copy is how to keep a borrowed batch, or to hand it to
// another thread. It may keep far more memory alive than its rows need, such as a reader's buffer: to keep a few rows
// for long, copy them with a BatchBuilder. A batch may have rows but no columns.
struct Batch {
  size_t size = 0;
  std::vector<ColumnPtr> columns;
  // One for each row, or none if all are inserts.
  std::vector<Change> changes;

  const Column& column(size_t index) const { return *columns[index]; }
  Change change(size_t row) const { return changes.empty() ? Change::kInsert : changes[row]; }

  // These share memory with this batch, and may outlive it. See Column::Take. A kNullRow is an insert.
  Batch Take(Rows rows) const;
  Batch Slice(size_t first, size_t count) const;
  Batch Select(std::span<const uint32_t> column_indexes) const;
  // The bytes that a deep copy of each row takes.
  void RowSizes(std::vector<uint32_t>& sizes) const;
  // Those of all rows together. Shared strings and lists count each time. Columns remember theirs, so it is cheap.
  size_t DeepBytes() const;
  // How many rows from `first` on make a part of at most `most_rows` and `most_bytes`. A part has at least one row, and
  // never ends between the two rows of an update. REQUIRES: first < size.
  size_t RowsOfPart(size_t first, size_t most_rows, size_t most_bytes = SIZE_MAX) const;
};

// Collects deep copies of rows, which keep nothing of their batches alive. For one thread at a time.
class BatchBuilder {
 public:
  explicit BatchBuilder(Type row_type);

  size_t size() const { return size_; }
  // See Column::filled_bytes. It costs a few nanoseconds for each column.
  size_t filled_bytes() const;
  // REQUIRES, for these two: `from` has the builder's row type.
  void AppendRows(const Batch& from, Rows rows);
  void AppendBatch(const Batch& from);

  // For writing values directly: append one to each column, then call EndRow.
  Column& column(size_t index) { return *columns_[index]; }
  std::span<const MutableColumnPtr> columns() { return columns_; }
  void EndRow(Change change = Change::kInsert) {
    if (change != Change::kInsert || !changes_.empty()) {
      changes_.resize(size_);
      changes_.push_back(change);
    }
    ++size_;
  }
  // Drops what was appended since the last EndRow.
  void AbandonRow();

  // Leaves the builder empty, with new columns.
  Batch Finish();

 private:
  Type row_type_;
  size_t size_ = 0;
  std::vector<MutableColumnPtr> columns_;
  std::vector<Change> changes_;
};

// One empty column for each field.
std::vector<MutableColumnPtr> MakeColumns(const Type& row_type);

// Replaces `rows` with those where the BOOLEAN column is TRUE.
void TrueRows(const Column& condition, std::vector<uint32_t>& rows);

}  // namespace weir
