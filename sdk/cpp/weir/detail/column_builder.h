#pragma once

#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include "weir/abi.h"

namespace weir::inline sdk {
namespace detail {

// Gathers a column for the engine. It keeps its memory when it is cleared.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const abi::Type& type);

  [[nodiscard]] size_t size() const { return size_; }
  ColumnBuilder& child(size_t index) { return children_[index]; }

  template <typename Cell>
  void Add(Cell cell) {
    if ((size_ + 1) * sizeof(Cell) > cells_.size() * sizeof(cells_[0])) Grow();
    std::memcpy(reinterpret_cast<char*>(cells_.data()) + (size_++ * sizeof(Cell)), &cell, sizeof(Cell));
  }
  // Copies it.
  void Add(std::string_view text);
  void AddNull();
  // These come after the children's values.
  void EndRow() { ++size_; }
  void EndList(size_t elements) {
    Add(abi::Range{static_cast<uint32_t>(children_[0].size() - elements), static_cast<uint32_t>(elements)});
  }

  // It lasts until the next change.
  abi::Column View();
  void Clear();

 private:
  void Grow();

  size_t cell_bytes_;
  size_t size_ = 0;
  std::vector<__int128_t> cells_;
  // Only up to the last NULL.
  std::vector<char> nulls_;
  // None grows past its capacity, so texts stay where they are.
  std::vector<std::vector<char>> texts_;
  std::vector<ColumnBuilder> children_;
};

}  // namespace detail
}  // namespace weir::inline sdk
