// batch   version (1 byte), rows (4), whether changes follow (1), a change for each row, the columns
// column  whether NULL flags follow (1), a flag for each row, then by layout:
//           numbers  the values
//           strings  a length (4) for each row, then all the bytes
//           lists    a length (4) for each row, then each child with all the elements
//           rows     each field
#include "common/data/wire.h"

#include <algorithm>

#include "common/base/bytes.h"

namespace weir {
namespace {

constexpr uint8_t kWireVersion = 1;
// Bounds what a few bytes can claim, as rows without columns take none.
constexpr size_t kMostWireRows = size_t{1} << 26;

char* Grow(std::string& out, size_t size) {
  out.resize(out.size() + size);
  return out.data() + out.size() - size;
}

void PutFlags(std::string& out, const void* flags, size_t size) {
  PutFixed(out, flags != nullptr);
  if (flags != nullptr) out.append(static_cast<const char*>(flags), size);
}

void PutWireColumn(const Column& column, std::string& out) {
  const size_t size = column.size();
  if (size == 0) return;
  PutFlags(out, column.nulls(), size);
  if (column.layout() == Layout::kStruct) {
    for (size_t i = 0; i < column.child_count(); ++i) PutWireColumn(column.child(i), out);
  } else if (column.layout() == Layout::kList) {
    std::vector<uint32_t> elements;
    for (const Range range : std::span(column.values<Range>(), size)) {
      PutFixed(out, range.size);
      for (uint32_t i = 0; i < range.size; ++i) elements.push_back(range.offset + i);
    }
    for (size_t i = 0; i < column.child_count(); ++i) PutWireColumn(*column.child(i).Take(elements), out);
  } else if (column.layout() == Layout::kString) {
    const std::span texts(column.values<std::string_view>(), size);
    char* lengths = Grow(out, size * sizeof(uint32_t));
    size_t total = 0;
    for (size_t row = 0; row < size; ++row) {
      Store(lengths + (row * sizeof(uint32_t)), static_cast<uint32_t>(texts[row].size()));
      total += texts[row].size();
    }
    char* bytes = Grow(out, total);
    for (const std::string_view text : texts) bytes = std::ranges::copy(text, bytes).out;
  } else {
    VisitScalar(column.layout(), [&](auto value) { out.append(column.values<char>(), size * sizeof(value)); });
  }
}

bool AllAtMost(std::string_view bytes, uint8_t most) {
  uint8_t highest = 0;
  for (const char byte : bytes) highest = std::max(highest, static_cast<uint8_t>(byte));
  return highest <= most;
}

class WireReader {
 public:
  WireReader(std::string_view bytes, std::shared_ptr<const void> owner) : in_(bytes), owner_(std::move(owner)) {}

  bool ReadBatch(const Type& row_type, Batch& batch) {
    if (in_.Fixed<uint8_t>() != kWireVersion) return false;
    batch.size = in_.Fixed<uint32_t>();
    const std::string_view changes = ReadFlags(batch.size);
    if (!AllAtMost(changes, static_cast<uint8_t>(Change::kDelete)) || batch.size > kMostWireRows) return false;
    batch.changes.resize(changes.size());
    std::ranges::transform(changes, batch.changes.begin(), [](char change) { return static_cast<Change>(change); });
    return ReadChildren(row_type, batch.size, batch.columns) && in_.ok() && in_.rest().empty();
  }

 private:
  std::string_view ReadFlags(size_t size) { return in_.Bytes(in_.Fixed<uint8_t>() != 0 ? size : 0); }

  bool ReadChildren(const Type& type, size_t size, std::vector<ColumnPtr>& children) {
    for (const Field& field : type.fields()) {
      children.push_back(ReadColumn(field.type, size));
      if (!children.back()) return false;
    }
    return true;
  }

  // Null if the bytes are malformed. Nothing is allocated for more rows than the bytes can hold.
  MutableColumnPtr ReadColumn(const Type& type, size_t size) {
    if (size == 0) return Column::Make(type);
    const std::string_view nulls = ReadFlags(size);
    if (!AllAtMost(nulls, 1) || size > kMostWireRows) return nullptr;
    MutableColumnPtr column = ReadValues(type, size);
    if (column && !nulls.empty()) std::memcpy(column->mutable_nulls(), nulls.data(), size);
    return column;
  }

  MutableColumnPtr ReadValues(const Type& type, size_t size) {
    if (type.layout() == Layout::kString || type.layout() == Layout::kList) return ReadSized(type, size);
    if (type.layout() == Layout::kStruct) {
      std::vector<ColumnPtr> fields;
      return ReadChildren(type, size, fields) ? Column::MakeNested(type, size, std::move(fields)) : nullptr;
    }
    const std::string_view bytes =
        in_.Bytes(size * VisitScalar(type.layout(), [](auto value) { return sizeof(value); }));
    if (!in_.ok() || (type.layout() == Layout::kBool && !AllAtMost(bytes, 1))) return nullptr;
    MutableColumnPtr column = Column::Make(type, size);
    std::memcpy(column->mutable_values<char>(), bytes.data(), bytes.size());
    return column;
  }

  MutableColumnPtr ReadSized(const Type& type, size_t size) {
    const std::string_view lengths = in_.Bytes(size * sizeof(uint32_t));
    if (!in_.ok()) return nullptr;
    const auto length = [&](size_t row) { return Load<uint32_t>(lengths.data() + (row * sizeof(uint32_t))); };
    size_t total = 0;
    for (size_t row = 0; row < size; ++row) total += length(row);
    uint32_t offset = 0;
    if (type.layout() == Layout::kList) {
      std::vector<ColumnPtr> children;
      if (!ReadChildren(type, total, children)) return nullptr;
      MutableColumnPtr column = Column::MakeNested(type, size, std::move(children));
      for (size_t row = 0; row < size; offset += length(row++))
        column->mutable_values<Range>()[row] = {offset, length(row)};
      return column;
    }
    std::string_view bytes = in_.Bytes(total);
    if (!in_.ok()) return nullptr;
    MutableColumnPtr column = Column::Make(type, size);
    column->Retain(owner_);
    if (!owner_) bytes = column->arena().Copy(bytes);
    auto* texts = column->mutable_values<std::string_view>();
    for (size_t row = 0; row < size; offset += length(row++)) texts[row] = {bytes.data() + offset, length(row)};
    return column;
  }

  ByteReader in_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

void EncodeBatch(const Batch& batch, std::string& out) {
  PutFixed(out, kWireVersion);
  PutFixed(out, static_cast<uint32_t>(batch.size));
  PutFlags(out, batch.changes.empty() ? nullptr : batch.changes.data(), batch.size);
  for (const ColumnPtr& column : batch.columns) PutWireColumn(*column, out);
}

StatusOr<Batch> DecodeBatch(std::string_view bytes, const Type& row_type, std::shared_ptr<const void> owner) {
  Batch batch;
  if (WireReader(bytes, std::move(owner)).ReadBatch(row_type, batch)) return batch;
  return DataLoss("{} bytes are not a batch of {}", bytes.size(), row_type.ToString());
}

}  // namespace weir
