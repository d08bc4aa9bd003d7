// Where decoders put values. Every cell starts as NULL and is set by its row number, so fields may
// come in any order, and one that is missing or NULL costs nothing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/batch.h"

namespace weir {

// Fills one column, and through its children the columns inside it. It stays at its address, and
// serves batch after batch.
class ColumnFiller {
 public:
  explicit ColumnFiller(Type type);

  const Type& type() const { return type_; }
  ColumnFiller& child(size_t index) { return children_[index]; }

  // T is the C++ type of the layout. A string is not copied.
  template <typename T>
  void Set(size_t row, T value) {
    static_cast<T*>(values_)[row] = value;
    SetPresent(row);
  }
  template <typename T>
  T at(size_t row) const {
    return static_cast<const T*>(values_)[row];
  }
  void SetCopy(size_t row, std::string_view text) { Set(row, Keep(text)); }
  // A copy that lasts as long as the column.
  std::string_view Keep(std::string_view text) { return column_->arena().Copy(text); }
  // For a ROW.
  void SetPresent(size_t row) { nulls_[row] = Flag::kPresent; }
  bool IsNull(size_t row) const { return nulls_[row] == Flag::kNull; }
  // Makes the cell NULL again, with the fields of a ROW.
  void Clear(size_t row) {
    if (!IsNull(row)) ClearPresent(row);
  }

  // For a list: adds a row to the children, and returns its number.
  uint32_t AddElement();
  uint32_t element_count() const { return element_count_; }

 private:
  friend class BatchFiller;
  // Not a character type, whose stores the compiler would have to assume to change anything.
  enum class Flag : uint8_t { kPresent = 0, kNull = 1 };

  void ClearPresent(size_t row);
  void Attach(Column& column, size_t* element_bytes);
  void Grow(size_t rows);
  void Finish(size_t rows, const std::vector<std::shared_ptr<const void>>& owners);

  void* values_ = nullptr;
  std::vector<Flag> nulls_;
  Type type_;
  Column* column_ = nullptr;
  std::vector<ColumnFiller> children_;
  uint32_t element_count_ = 0;
  // What the batch's lists have taken for their elements.
  size_t* element_bytes_ = nullptr;
};

// Makes batch after batch for one reader, on one thread. It must outlive the decoders that fill it. Its batches depend
// on nothing in it.
class BatchFiller {
 public:
  // `metadata` is some of Format::metadata(). Names in `primary_key` that the row type lacks are passed over.
  explicit BatchFiller(const Type& row_type, std::vector<Field> metadata = {},
                       std::span<const std::string> primary_key = {});

  // The ROWs whose fields are the batch's columns: first those of the one, and then those of the other.
  ColumnFiller& root() { return root_; }
  ColumnFiller& metadata() { return metadata_; }
  // Null if it is not read.
  ColumnFiller* FindMetadata(std::string_view key);
  size_t size() const { return size_; }
  // Whether another record should be decoded: the rows are fewer than `max_rows`, and their cells take less than about
  // twice kBatchBytes. A short record can fill many cells. SIZE_MAX stands for no limit of either kind.
  bool HasRoom(size_t max_rows) const {
    const bool is_small = (size_ * row_bytes_) + *element_bytes_ < 2 * kBatchBytes;
    return size_ < max_rows && (is_small || size_ == 0 || max_rows == SIZE_MAX);
  }
  Change change(size_t row) const { return row < changes_.size() ? changes_[row] : Change::kInsert; }

  std::span<const uint32_t> key_columns() const { return key_columns_; }
  // A row with a NULL in its primary key is bad. The error is as that of Decoder::Decode.
  bool HasKey(size_t row) const {
    return std::ranges::none_of(key_columns_, [&](uint32_t column) { return root_.children_[column].IsNull(row); });
  }
  [[gnu::cold]] Status NullKeyError(size_t row) const;

  // Adds a row of NULLs, and returns its number.
  size_t AddRow() {
    if (size_ == capacity_) [[unlikely]]
      Grow();
    return size_++;
  }
  size_t AddRow(Change change);
  // Drops the rows from `size` on.
  void Truncate(size_t size);

  // Keeps `owner` alive as long as the current batch, if that has strings to point into it.
  void Retain(const std::shared_ptr<const void>& owner);
  // Leaves the filler empty. Only this frees what dropped rows took, so call it even if no row is left.
  Batch Finish();

 private:
  void Grow();
  void StartColumns();

  ColumnFiller root_;
  ColumnFiller metadata_;
  MutableColumnPtr columns_;
  MutableColumnPtr metadata_columns_;
  std::vector<uint32_t> key_columns_;
  bool has_strings_;
  size_t row_bytes_;
  std::unique_ptr<size_t> element_bytes_ = std::make_unique<size_t>();
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t expected_size_ = 0;
  std::vector<Change> changes_;
  std::vector<std::shared_ptr<const void>> owners_;
};

}  // namespace weir
