// Both encodings write each value as a tag byte and then, unless it is NULL:
//
//            key encoding                                  row encoding
//   tag      0 for NULL (2 if NULLs come last), else 1     0 for NULL, else 1
//   numbers  big-endian, sign flipped                      little-endian
//   strings  0x00 as 0x00 0xFF; then 0x00 0x00             32-bit length, bytes
//   lists    each element after 0x01; then 0x00            each element after 0x01; then 0x00
//   rows     the fields                                    the fields
//
// A key holds the entries of a map in order of their keys. A descending key has the bytes after its tag inverted.
#include "common/data/encoding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "common/base/bytes.h"
#include "common/data/canonical.h"
#include "common/data/row_writer.h"

namespace weir {
namespace {

constexpr char kNullTag = 0;
constexpr char kValueTag = 1;
constexpr char kNullLastTag = 2;

template <typename T>
void PutRaw(char*& to, T value) {
  Store(to, value);
  to += sizeof(T);
}

template <typename T>
T GetRaw(const char*& from) {
  from += sizeof(T);
  return Load<T>(from - sizeof(T));
}

struct RowCodec {
  template <typename T>
  static size_t Size(T /*value*/) {
    return sizeof(T);
  }
  static size_t Size(std::string_view text) { return sizeof(uint32_t) + text.size(); }

  template <typename T>
  static void Put(char*& to, T value) {
    PutRaw(to, value);
  }
  static void Put(char*& to, std::string_view text) {
    PutRaw(to, static_cast<uint32_t>(text.size()));
    to = CopyBytes(text, to);
  }

  template <typename T>
  static T Get(const char*& from, Column& column) {
    if constexpr (std::is_same_v<T, std::string_view>) {
      const auto size = GetRaw<uint32_t>(from);
      return column.arena().Copy({std::exchange(from, from + size), size});
    } else {
      return GetRaw<T>(from);
    }
  }
};

struct KeyCodec {
  // Most keys are too short to be worth a call.
  static bool HasZero(std::string_view text) {
    constexpr uint64_t kOnes = 0x0101010101010101;
    const auto in_word = [](uint64_t word) { return ((word - kOnes) & ~word & (kOnes << 7)) != 0; };
    const char* start = text.data();
    const char* end = start + text.size();
    if (text.size() < 4 || text.size() > 16) return text.find('\0') != std::string_view::npos;
    if (text.size() < 8) return in_word((uint64_t{Load<uint32_t>(start)} << 32) | Load<uint32_t>(end - 4));
    return in_word(Load<uint64_t>(start)) || in_word(Load<uint64_t>(end - 8));
  }
  // Makes a double's bits sort as an integer's do, and back.
  static int64_t FlipNegative(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }

  template <typename T>
  static size_t Size(T /*value*/) {
    return sizeof(T);
  }
  static size_t Size(std::string_view text) {
    return text.size() + 2 + (HasZero(text) ? std::ranges::count(text, '\0') : 0);
  }

  static void Put(char*& to, bool value) { PutRaw(to, value); }
  static void Put(char*& to, int64_t value) { PutRaw(to, ToOrdered(value)); }
  static void Put(char*& to, double value) {
    const double canonical = std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value + 0.0;
    Put(to, FlipNegative(std::bit_cast<int64_t>(canonical)));
  }
  static void Put(char*& to, Int128 value) {
    Put(to, static_cast<int64_t>(value >> 64));
    PutRaw(to, htobe64(static_cast<uint64_t>(value)));
  }
  static void Put(char*& to, std::string_view text) {
    if (HasZero(text)) [[unlikely]] {
      for (const char c : text) {
        *to++ = c;
        if (c == 0) *to++ = '\xFF';
      }
    } else {
      to = CopyBytes(text, to);
    }
    PutRaw(to, uint16_t{0});
  }

  template <typename T>
  static T Get(const char*& from, Column& column) {
    if constexpr (std::is_same_v<T, bool>) {
      return GetRaw<bool>(from);
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      return GetString(from, column.arena());
    } else {
      const int64_t high = FromOrdered(GetRaw<uint64_t>(from));
      if constexpr (std::is_same_v<T, double>) return std::bit_cast<double>(FlipNegative(high));
      if constexpr (std::is_same_v<T, int64_t>) return high;
      if constexpr (std::is_same_v<T, Int128>) return (Int128{high} << 64) | be64toh(GetRaw<uint64_t>(from));
    }
  }

  static std::string_view GetString(const char*& from, Arena& arena) {
    const char* start = from;
    size_t zeros = 0;
    for (from += std::strlen(from); from[1] != 0; from += 2 + std::strlen(from + 2)) ++zeros;
    const size_t size = from - start - zeros;
    from += 2;
    if (zeros == 0) return arena.Copy({start, size});
    char* text = arena.Allocate(size);
    for (size_t i = 0; i < size; ++i) {
      text[i] = *start;
      start += *start == 0 ? 2 : 1;
    }
    return {text, size};
  }
};

// Flat columns go through tight loops, a column at a time. Nested ones go value by value.
template <typename Codec>
struct Coder {
  static size_t ValueSize(const Column& column, size_t row) {
    if (column.IsNull(row)) return 1;
    if (column.layout() == Layout::kStruct) return 1 + ChildrenSize(column, row);
    if (column.layout() != Layout::kList) {
      return 1 + VisitScalar(column.layout(), [&]<typename T>(T) { return Codec::Size(column.at<T>(row)); });
    }
    const auto range = column.at<Range>(row);
    size_t size = 2 + range.size;
    for (size_t i = 0; i < range.size; ++i) size += ChildrenSize(column, range.offset + i);
    return size;
  }
  static size_t ChildrenSize(const Column& column, size_t row) {
    size_t size = 0;
    for (size_t i = 0; i < column.child_count(); ++i) size += ValueSize(column.child(i), row);
    return size;
  }

  static void PutValue(char*& to, const Column& column, size_t row) {
    *to++ = column.IsNull(row) ? kNullTag : kValueTag;
    if (column.IsNull(row)) return;
    if (column.layout() == Layout::kStruct) {
      PutChildren(to, column, row);
    } else if (column.layout() == Layout::kList) {
      const auto range = column.at<Range>(row);
      for (size_t i = 0; i < range.size; ++i) {
        *to++ = 1;
        PutChildren(to, column, range.offset + i);
      }
      *to++ = 0;
    } else {
      VisitScalar(column.layout(), [&]<typename T>(T) { Codec::Put(to, column.at<T>(row)); });
    }
  }
  static void PutChildren(char*& to, const Column& column, size_t row) {
    for (size_t i = 0; i < column.child_count(); ++i) PutValue(to, column.child(i), row);
  }

  static void GetValue(const char*& from, Column& column) {
    if (*from++ != kValueTag) {
      column.AppendNull();
    } else if (column.layout() == Layout::kStruct) {
      GetChildren(from, column);
      column.EndRow();
    } else if (column.layout() == Layout::kList) {
      Range range{.offset = static_cast<uint32_t>(column.child(0).size())};
      for (; *from++ != 0; ++range.size) GetChildren(from, column);
      column.Append(range);
    } else {
      VisitScalar(column.layout(), [&]<typename T>(T) { column.Append(Codec::template Get<T>(from, column)); });
    }
  }
  static void GetChildren(const char*& from, Column& column) {
    for (size_t i = 0; i < column.child_count(); ++i) GetValue(from, column.mutable_child(i));
  }

  static void AddSizes(const Column& column, std::span<uint32_t> sizes) {
    if (column.type().is_nested()) {
      for (size_t row = 0; row < sizes.size(); ++row) sizes[row] += ValueSize(column, row);
      return;
    }
    VisitScalar(column.layout(), [&]<typename T>(T) {
      const T* values = column.values<T>();
      const bool* nulls = column.nulls();
      for (size_t row = 0; row < sizes.size(); ++row) {
        sizes[row] += nulls != nullptr && nulls[row] ? 1 : 1 + Codec::Size(values[row]);
      }
    });
  }

  static void PutColumn(const Column& column, std::span<char*> ends) {
    if (column.type().is_nested()) {
      for (size_t row = 0; row < ends.size(); ++row) PutValue(ends[row], column, row);
      return;
    }
    VisitScalar(column.layout(), [&]<typename T>(T) {
      const T* values = column.values<T>();
      const bool* nulls = column.nulls();
      for (size_t row = 0; row < ends.size(); ++row) {
        char* to = ends[row];
        const bool is_null = nulls != nullptr && nulls[row];
        *to++ = is_null ? kNullTag : kValueTag;
        if (!is_null) Codec::Put(to, values[row]);
        ends[row] = to;
      }
    });
  }

  static void GetColumn(std::span<std::string_view> rows, Column& column) {
    const auto for_each_row = [&](auto get) {
      for (std::string_view& rest : rows) {
        const char* from = rest.data();
        get(from);
        rest.remove_prefix(from - rest.data());
      }
    };
    if (column.type().is_nested()) return for_each_row([&](const char*& from) { GetValue(from, column); });
    size_t row = column.size();
    column.Resize(row + rows.size());
    VisitScalar(column.layout(), [&]<typename T>(T) {
      T* values = column.mutable_values<T>();
      for_each_row([&](const char*& from) {
        if (*from++ == kValueTag) {
          values[row] = Codec::template Get<T>(from, column);
        } else {
          column.SetNull(row);
        }
        ++row;
      });
    });
  }

  // Numbers without NULLs take the same bytes in each row, so no row's size or place need be noted. False for others.
  static bool PutIfFixed(std::span<const ColumnPtr> columns, size_t size, ByteRows& out) {
    size_t row_size = 0;
    for (const ColumnPtr& column : columns) {
      if (column->type().is_nested() || column->layout() == Layout::kString || column->nulls() != nullptr) return false;
      row_size += 1 + VisitScalar(column->layout(), [](auto value) { return sizeof(value); });
    }
    char* first = out.Allocate(size, row_size);
    for (const ColumnPtr& column : columns) {
      VisitScalar(column->layout(), [&first, &column, size, row_size]<typename T>(T) {
        char* start = std::exchange(first, first + 1 + sizeof(T));
        const size_t stride = row_size;
        for (const T value : std::span(column->values<T>(), size)) {
          char* to = std::exchange(start, start + stride);
          *to++ = kValueTag;
          Codec::Put(to, value);
        }
      });
    }
    return true;
  }

  // Makes room in `out`, and gives where each row starts.
  static std::vector<char*> Allocate(std::span<const ColumnPtr> columns, size_t size, ByteRows& out) {
    std::vector<uint32_t> sizes(size);
    for (const ColumnPtr& column : columns) AddSizes(*column, sizes);
    std::vector<char*> starts;
    out.Allocate(sizes, starts);
    return starts;
  }
};

constexpr size_t kWord = sizeof(uint64_t);
// Rows of more columns are decoded a row at a time, as a pass for each column would go through all their bytes.
constexpr size_t kFewColumns = 2;

bool HoldsWords(const Column& column) {
  return column.layout() == Layout::kInt64 || column.layout() == Layout::kDouble;
}

// REQUIRES: no column is nested.
void DecodeRowByRow(std::span<std::string_view> rows, std::span<const MutableColumnPtr> columns) {
  struct Target {
    Column* column;
    size_t first;
    // As in RowWriter.
    char* words;
  };
  std::vector<Target> targets;
  targets.reserve(columns.size());
  for (const MutableColumnPtr& column : columns) {
    const size_t first = column->size();
    column->Resize(first + rows.size());
    targets.push_back(
        {column.get(), first, HoldsWords(*column) ? column->mutable_values<char>() + (first * kWord) : nullptr});
  }
  constexpr size_t kAhead = 8;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (row + kAhead < rows.size()) {
      const std::string_view later = rows[row + kAhead];
      for (size_t at = 0; at < std::min<size_t>(later.size(), 256); at += 64) __builtin_prefetch(later.data() + at);
    }
    const char* from = rows[row].data();
    for (const Target& target : targets) {
      if (*from++ != kValueTag) {
        target.column->SetNull(target.first + row);
      } else if (target.words != nullptr) [[likely]] {
        Store(target.words + (row * kWord), GetRaw<uint64_t>(from));
      } else {
        VisitScalar(target.column->layout(), [&]<typename T>(T) {
          target.column->mutable_values<T>()[target.first + row] = RowCodec::Get<T>(from, *target.column);
        });
      }
    }
    rows[row].remove_prefix(from - rows[row].data());
  }
}

}  // namespace

void RowWriter::Reset(std::span<const ColumnPtr> columns, size_t size) {
  sources_.clear();
  uint32_t fixed_size = 0;
  for (const ColumnPtr& column : columns) {
    const bool* nulls = column->nulls();
    if (nulls != nullptr && std::memchr(nulls, 1, size) == nullptr) nulls = nullptr;
    const bool holds_words = HoldsWords(*column);
    sources_.push_back({column.get(), holds_words ? column->values<char>() : nullptr, nulls});
    if (holds_words && nulls == nullptr) fixed_size += 1 + kWord;
  }
  sizes_.assign(size, fixed_size);
  for (const Source& source : sources_) {
    if (source.words == nullptr || source.nulls != nullptr) Coder<RowCodec>::AddSizes(*source.column, sizes_);
  }
}

void RowWriter::Write(size_t row, char* to) const {
  for (const Source& source : sources_) {
    if (source.nulls != nullptr && source.nulls[row]) {
      *to++ = kNullTag;
    } else if (source.words != nullptr) [[likely]] {
      *to++ = kValueTag;
      PutRaw(to, Load<uint64_t>(source.words + (row * kWord)));
    } else if (source.column->layout() == Layout::kString) {
      *to++ = kValueTag;
      RowCodec::Put(to, source.column->at<std::string_view>(row));
    } else {
      Coder<RowCodec>::PutValue(to, *source.column, row);
    }
  }
}

void ByteRows::Allocate(std::span<const uint32_t> sizes, std::vector<char*>& starts) {
  offsets_.resize(sizes.size() + 1);
  size_t total = 0;
  for (size_t row = 0; row < sizes.size(); ++row) offsets_[row + 1] = total += sizes[row];
  bytes_.Resize(total);
  starts.resize(sizes.size());
  for (size_t row = 0; row < sizes.size(); ++row) starts[row] = bytes_.data() + offsets_[row];
}

char* ByteRows::Allocate(size_t count, size_t size) {
  offsets_.resize(count + 1);
  size_t* const offsets = offsets_.data();
  for (size_t row = 0, offset = 0; row <= count; ++row, offset += size) offsets[row] = offset;
  bytes_.Resize(count * size);
  return bytes_.data();
}

void ByteRows::Views(std::vector<std::string_view>& views) const {
  views.resize(size());
  for (size_t row = 0; row < views.size(); ++row) views[row] = (*this)[row];
}

void EncodeKeys(std::span<const ColumnPtr> columns, size_t size, ByteRows& out, std::span<const SortOrder> orders) {
  if (size > 0 && orders.empty() && Coder<KeyCodec>::PutIfFixed(columns, size, out)) return;
  std::vector<ColumnPtr> canonical;
  if (std::ranges::any_of(columns, [](const ColumnPtr& column) { return column->type().is_nested(); })) {
    for (const ColumnPtr& column : columns) canonical.push_back(Canonical(column));
    columns = canonical;
  }
  std::vector<char*> ends = Coder<KeyCodec>::Allocate(columns, size, out);
  std::vector<char*> starts;
  for (size_t i = 0; i < columns.size(); ++i) {
    const bool reordered = !orders.empty() && (orders[i].descending || !orders[i].nulls_first);
    if (reordered) starts = ends;
    Coder<KeyCodec>::PutColumn(*columns[i], ends);
    if (!reordered) continue;
    for (size_t row = 0; row < size; ++row) {
      if (*starts[row] == kNullTag && !orders[i].nulls_first) *starts[row] = kNullLastTag;
      if (!orders[i].descending) continue;
      std::transform(starts[row] + 1, ends[row], starts[row] + 1, [](char c) { return static_cast<char>(~c); });
    }
  }
}

void EncodeRows(std::span<const ColumnPtr> columns, size_t size, ByteRows& out) {
  if (size > 0 && Coder<RowCodec>::PutIfFixed(columns, size, out)) return;
  RowWriter writer;
  writer.Reset(columns, size);
  std::vector<char*> starts;
  out.Allocate(writer.sizes(), starts);
  for (size_t row = 0; row < size; ++row) writer.Write(row, starts[row]);
}

void DecodeKeys(std::span<std::string_view> keys, std::span<const MutableColumnPtr> columns) {
  for (const MutableColumnPtr& column : columns) Coder<KeyCodec>::GetColumn(keys, *column);
}

void DecodeRows(std::span<std::string_view> rows, std::span<const MutableColumnPtr> columns) {
  const auto is_nested = [](const MutableColumnPtr& column) { return column->type().is_nested(); };
  if (columns.size() > kFewColumns && std::ranges::none_of(columns, is_nested)) return DecodeRowByRow(rows, columns);
  for (const MutableColumnPtr& column : columns) Coder<RowCodec>::GetColumn(rows, *column);
}

void DecodeSharedRows(std::span<std::string_view> rows, std::span<const MutableColumnPtr> columns,
                      const std::shared_ptr<const void>& owner) {
  for (const MutableColumnPtr& column : columns) {
    if (column->layout() != Layout::kString) {
      Coder<RowCodec>::GetColumn(rows, *column);
      continue;
    }
    column->Retain(owner);
    size_t row = column->size();
    column->Resize(row + rows.size());
    auto* values = column->mutable_values<std::string_view>();
    for (std::string_view& rest : rows) {
      const char* from = rest.data();
      if (*from++ == kValueTag) {
        const auto size = GetRaw<uint32_t>(from);
        values[row] = {std::exchange(from, from + size), size};
      } else {
        column->SetNull(row);
      }
      rest.remove_prefix(from - rest.data());
      ++row;
    }
  }
}

}  // namespace weir
