#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/data/column.h"

namespace weir {

// Writes the row encoding of encoding.h straight to where each row is kept, such as over its last version in state.
class RowWriter {
 public:
  // The columns must stay as they are while their rows are written.
  void Reset(std::span<const ColumnPtr> columns, size_t size);

  std::span<const uint32_t> sizes() const { return sizes_; }
  // REQUIRES: there is room for sizes()[row] bytes.
  void Write(size_t row, char* to) const;

 private:
  struct Source {
    const Column* column = nullptr;
    // Null unless each value has eight bytes, as most do.
    const char* words = nullptr;
    const bool* nulls = nullptr;
  };

  std::vector<Source> sources_;
  std::vector<uint32_t> sizes_;
};

}  // namespace weir
