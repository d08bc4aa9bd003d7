// Rows as bytes. The key and row encodings are stored formats: changing one needs a new
// checkpoint format version.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/data/buffer.h"
#include "common/data/column.h"

namespace weir {

// A list of byte strings in one buffer. Views into it last until it changes. For one thread at a time.
class ByteRows {
 public:
  size_t size() const { return offsets_.size() - 1; }
  bool empty() const { return size() == 0; }
  std::string_view operator[](size_t row) const {
    return {bytes_.data() + offsets_[row], offsets_[row + 1] - offsets_[row]};
  }
  size_t byte_size() const { return bytes_.size(); }

  void Clear() {
    bytes_.Clear();
    offsets_.resize(1);
  }
  // Adds one string made of all the parts.
  template <typename... Parts>
  [[gnu::always_inline]] void Add(Parts... parts) {
    char* to = bytes_.Extend((std::string_view(parts).size() + ...));
    ((to = CopyBytes(parts, to)), ...);
    offsets_.push_back(bytes_.size());
  }
  // Replaces the list with unwritten strings of these sizes, and gives where each starts.
  void Allocate(std::span<const uint32_t> sizes, std::vector<char*>& starts);
  // The same for `count` strings of one size. Gives where the first starts.
  char* Allocate(size_t count, size_t size);
  // A view of each string.
  void Views(std::vector<std::string_view>& views) const;

 private:
  Buffer bytes_;
  std::vector<size_t> offsets_ = {0};
};

struct SortOrder {
  bool descending = false;
  bool nulls_first = true;
};

// The key encoding. Equal values have equal bytes, bytes sort as the rows do (see CompareValues),
// and no key is a prefix of another of the same types. Replaces the contents of `out`.
// `orders` has one for each column, or none for ascending with NULLs first.
void EncodeKeys(std::span<const ColumnPtr> columns, size_t size, ByteRows& out, std::span<const SortOrder> orders = {});

// The row encoding: compact and exact, but in no order. Replaces the contents of `out`.
void EncodeRows(std::span<const ColumnPtr> columns, size_t size, ByteRows& out);

// These append one row to `columns` for each string, copying, and move each view past what was
// read. REQUIRES: the strings begin with what the encoder wrote for these types (keys: with no `orders`).
// Nothing is checked, so bytes from a disk or a peer must have passed a checksum.
void DecodeKeys(std::span<std::string_view> keys, std::span<const MutableColumnPtr> columns);
void DecodeRows(std::span<std::string_view> rows, std::span<const MutableColumnPtr> columns);
// As DecodeRows, but the columns may retain `owner`, which holds the bytes, rather than copy strings.
void DecodeSharedRows(std::span<std::string_view> rows, std::span<const MutableColumnPtr> columns,
                      const std::shared_ptr<const void>& owner);

}  // namespace weir
