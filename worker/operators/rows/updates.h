// Changes whose old and new rows are already in columns, and so are emitted without being encoded.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/operators/operator.h"

namespace weir {

// Rows are named by their numbers in two sets of columns of the same types: `before` and `after`.
class Updates {
 public:
  void Insert(uint32_t after) { Add(Change::kInsert, after); }
  void Delete(uint32_t before) { Add(Change::kDelete, before); }
  // A pair that is equal in all columns is left out, if DropUnchanged is called.
  void Update(uint32_t before, uint32_t after) {
    Add(Change::kUpdateBefore, before);
    Add(Change::kUpdateAfter, after);
  }

  // Values are equal if their row encodings are. Columns that cannot differ may be left out.
  void DropUnchanged(std::span<const ColumnPtr> before, std::span<const ColumnPtr> after);
  // In batches of `batch_rows`, or one more to keep an update whole. Forgets the changes.
  Status Emit(std::span<const ColumnPtr> before, std::span<const ColumnPtr> after, size_t batch_rows, Output& out);

 private:
  void Add(Change change, uint32_t row) {
    changes_.push_back(change);
    rows_.push_back(row);
  }

  std::vector<Change> changes_;
  std::vector<uint32_t> rows_;
  // Where the updates begin that are not yet known to differ.
  std::vector<uint32_t> alike_;
};

}  // namespace weir
