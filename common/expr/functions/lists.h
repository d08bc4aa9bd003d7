// Arrays and maps as parameters and results of lifted functions.
#pragma once

#include <vector>

#include "common/expr/lift.h"

namespace weir {

struct List {
  const Column* column = nullptr;
  Range range;

  uint32_t size() const { return range.size; }
  // An element, or a map's key.
  Cell operator[](size_t index) const { return {&column->child(0), range.offset + index}; }
  Cell value(size_t index) const { return {&column->child(1), range.offset + index}; }
};

inline List ListOf(Cell cell) { return {cell.column, cell.as<Range>()}; }
inline int CompareCells(Cell a, Cell b) { return CompareValues(*a.column, a.row, *b.column, b.row); }

template <>
struct Reader<List> {
  Reader(const Column& from, const Call& /*call*/) : column(&from) {}
  List operator[](size_t row) const { return ListOf({column, row}); }

  const Column* column;
};

// Appends the elements of one ARRAY result.
class ListBuilder {
 public:
  explicit ListBuilder(Call& call) : elements_(call.result().mutable_child(0)), start_(elements_.size()) {}

  void Add(Cell element) { elements_.AppendRow(*element.column, element.row); }
  void AddAll(List list) { elements_.AppendRange(list.column->child(0), list.range.offset, list.size()); }
  // Not copied: it must point into an argument.
  void AddText(std::optional<std::string_view> text) {
    text.has_value() ? elements_.Append(*text) : elements_.AppendNull();
  }
  void AddCopy(std::string_view text) { elements_.AppendCopy(text); }

  Range range() const { return {static_cast<uint32_t>(start_), static_cast<uint32_t>(elements_.size() - start_)}; }

 private:
  Column& elements_;
  size_t start_;
};

// Finds equal values by sorting, so that long lists do not take quadratic time.
class Duplicates {
 public:
  // For each value, the position of the first that equals it. NULL equals NULL.
  const std::vector<uint32_t>& FirstEqual(std::span<const Cell> values);

 private:
  std::vector<uint32_t> order_;
  std::vector<uint32_t> first_;
};

// Makes MAP results, one after another. A repeated key keeps its first place and takes its last value.
class MapBuilder {
 public:
  void Put(Cell key, Cell value) {
    keys_.push_back(key);
    values_.push_back(value);
  }
  Range Finish(Call& call);

 private:
  std::vector<Cell> keys_;
  std::vector<Cell> values_;
  Duplicates duplicates_;
};

}  // namespace weir
