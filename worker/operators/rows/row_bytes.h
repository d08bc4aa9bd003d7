// Small pieces of the bytes that operators keep in state.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/status.h"
#include "common/data/batch.h"
#include "common/data/encoding.h"
#include "weir/v1/operators.pb.h"

namespace weir {

// A number as eight bytes that sort as it does. LoadOrdered reads them.
class OrderedBytes {
 public:
  static constexpr size_t kSize = sizeof(uint64_t);

  explicit OrderedBytes(int64_t value) { Store(bytes_.data(), ToOrdered(value)); }
  operator std::string_view() const { return {bytes_.data(), kSize}; }

 private:
  std::array<char, kSize> bytes_;
};

// Concatenates parts in memory that it reuses. The result lasts until the next call.
class Concatenator {
 public:
  template <typename... Parts>
  std::string_view operator()(const Parts&... parts) {
    bytes_.Resize((std::string_view(parts).size() + ...));
    char* to = bytes_.data();
    ((to = CopyBytes(parts, to)), ...);
    return bytes_.view();
  }

 private:
  Buffer bytes_;
};

inline std::string_view WithoutSuffix(std::string_view bytes, size_t size) {
  return bytes.substr(0, bytes.size() - size);
}

// The row encoding of `count` NULL columns, which is the same for all types.
std::string EncodedNulls(size_t count);

// The row encoding of a BIGINT. Appended to an encoded row, it adds a column.
class EncodedBigInt {
 public:
  explicit EncodedBigInt(int64_t value) { Store(&bytes_[1], value); }
  operator std::string_view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::array<char, 1 + sizeof(int64_t)> bytes_ = {1};
};

// A batch from rows in the row encoding, which are inserts unless there are `changes`. Uses up the views.
Batch DecodeBatch(const Type& row_type, std::span<std::string_view> rows, std::span<const Change> changes = {});

// Makes bytes that sort as rows do under an ORDER BY.
class SortKeyEncoder {
 public:
  // InvalidArgument if `row_type` lacks one of the columns.
  static StatusOr<SortKeyEncoder> Make(const google::protobuf::RepeatedPtrField<v1::SortKey>& order,
                                       const Type& row_type);
  // No columns, so all rows tie.
  SortKeyEncoder() = default;

  void Encode(const Batch& batch, ByteRows& out) const;
  // `key_type` followed by the sort columns, whose names give their direction, so that state is
  // never restored under another order.
  Type Describe(const Type& key_type) const;

 private:
  std::vector<uint32_t> columns_;
  std::vector<SortOrder> orders_;
  std::vector<Field> fields_;
};

}  // namespace weir
