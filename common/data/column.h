// The values of one field for many rows.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "common/data/buffer.h"
#include "common/data/type.h"

namespace weir {

class Column;
// Once shared, a column never changes, so any thread may read it.
using ColumnPtr = std::shared_ptr<const Column>;
using MutableColumnPtr = std::shared_ptr<Column>;

// Row numbers, in any order and with repeats.
using Rows = std::span<const uint32_t>;
// Among Rows, stands for a NULL. Only Take accepts it.
inline constexpr uint32_t kNullRow = UINT32_MAX;

// The elements of one list, in its column's children. Ranges may overlap and leave gaps.
struct Range {
  uint32_t offset = 0;
  uint32_t size = 0;
};

// A flat array of values (see Layout), a flag for each row if any is NULL, and children.
//
// The value under a NULL is arbitrary but safe to read, so that kernels need not branch.
// Where a ROW is NULL, so are all its fields, so that a field can be shared as it is.
// Strings are views. The column keeps what they point into alive: its own arena, and whatever it retains.
//
// One thread fills a column through a MutableColumnPtr, and then shares it. Adding rows may move values() and nulls(),
// but never the bytes of a string. No row number or type is checked.
class Column {
 public:
  // Empty, with empty children.
  explicit Column(Type type);
  // `size` rows that are not NULL, with zero or empty values.
  static MutableColumnPtr Make(const Type& type, size_t size = 0);
  static MutableColumnPtr MakeNulls(const Type& type, size_t size);
  // A ROW over shared fields, or an ARRAY or MAP of empty ranges over shared children.
  static MutableColumnPtr MakeNested(const Type& type, size_t size, std::vector<ColumnPtr> children);

  const Type& type() const { return type_; }
  Layout layout() const { return layout_; }
  size_t size() const { return size_; }

  // T is the C++ type of the layout.
  template <typename T>
  const T* values() const {
    return reinterpret_cast<const T*>(values_.data());
  }
  template <typename T>
  T* mutable_values() {
    return reinterpret_cast<T*>(values_.data());
  }
  template <typename T>
  T at(size_t row) const {
    return values<T>()[row];
  }

  // One flag for each row, or nullptr if no row is NULL. The flags may all be false.
  const bool* nulls() const { return has_nulls_ ? reinterpret_cast<const bool*>(nulls_.data()) : nullptr; }
  bool* mutable_nulls() {
    if (!has_nulls_) [[unlikely]]
      AddNullFlags();
    return reinterpret_cast<bool*>(nulls_.data());
  }
  bool IsNull(size_t row) const { return has_nulls_ && nulls_.data()[row] != 0; }
  // For a ROW, the caller sees to the fields.
  void SetNull(size_t row) { mutable_nulls()[row] = true; }

  size_t child_count() const { return children_.size(); }
  const Column& child(size_t index) const { return *children_[index]; }
  const ColumnPtr& shared_child(size_t index) const { return children_[index]; }
  // REQUIRES: this column made its own children, and has not shared them.
  Column& mutable_child(size_t index) { return const_cast<Column&>(*children_[index]); }

  void Reserve(size_t rows);
  // Cuts rows off, or adds rows as Make does. The fields of a ROW follow.
  void Resize(size_t rows);

  // A string is not copied. A list's Range names rows that the caller adds to the children.
  template <typename T>
  void Append(T value) {
    std::memcpy(values_.Extend(sizeof(T)), &value, sizeof(T));
    EndRow();
  }
  void AppendCopy(std::string_view text) { Append(arena().Copy(text)); }
  // Also to the fields of a ROW.
  void AppendNull();
  // Counts one more row that is not NULL. For a ROW, call it after appending to each field.
  void EndRow() {
    if (has_nulls_) *nulls_.Extend(1) = 0;
    ++size_;
  }

  // These copy deeply, so `from` may go away. REQUIRES: it has the same layout, at every depth.
  void AppendRows(const Column& from, Rows rows);
  void AppendRange(const Column& from, size_t first, size_t count);
  void AppendRow(const Column& from, size_t row) { AppendRange(from, row, 1); }

  // Memory for this column's strings.
  Arena& arena() {
    if (!arena_) [[unlikely]]
      arena_ = std::make_shared<Arena>();
    return *arena_;
  }
  // Keeps `owner` alive, so that views may point into it.
  void Retain(std::shared_ptr<const void> owner);
  // Lets this column hold views of the strings of `other`, though not of its children's.
  void RetainStringsOf(const Column& other);

  // The chosen rows, sharing strings and list elements with this column.
  MutableColumnPtr Take(Rows rows) const;
  // The same values under another type of the same layout.
  MutableColumnPtr Relabel(const Type& type) const;

  // Adds to sizes[i] the bytes that a deep copy of row i takes.
  void AddRowSizes(std::span<uint32_t> sizes) const;
  // The same for these rows together.
  size_t DeepBytes(size_t first, size_t count) const;
  // The same for all rows, worked out only once. REQUIRES: the column will not change again.
  size_t DeepBytes() const;
  // What its values, its own arena and its children hold so far. It looks at no row, so it suits a column that is
  // filled.
  size_t filled_bytes() const;

 private:
  void AddNullFlags();
  template <typename RowAt>
  void AppendEach(const Column& from, size_t count, RowAt row_at);

  Type type_;
  Layout layout_;
  bool has_nulls_ = false;
  size_t size_ = 0;
  // Zero until DeepBytes has set it, which it does atomically.
  mutable size_t deep_bytes_ = 0;
  Buffer values_;
  Buffer nulls_;
  std::vector<ColumnPtr> children_;
  std::shared_ptr<Arena> arena_;
  std::vector<std::shared_ptr<const void>> retained_;
};

// Calls visit(T{}) with the C++ type of a layout. REQUIRES: it is neither kList nor kStruct.
template <typename Visitor>
decltype(auto) VisitScalar(Layout layout, Visitor&& visit) {
  switch (layout) {
    case Layout::kBool: return visit(bool{});
    case Layout::kInt64: return visit(int64_t{});
    case Layout::kDouble: return visit(double{});
    case Layout::kInt128: return visit(Int128{});
    default: return visit(std::string_view{});
  }
}

// Negative, zero or positive, in the order of the key encoding: NULL lowest, NaN highest, -0.0 equal
// to 0.0, strings by byte, lists and rows element by element. REQUIRES: the types are the same.
int CompareValues(const Column& a, size_t a_row, const Column& b, size_t b_row);

}  // namespace weir
