#include "common/data/batch.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace weir {

std::string_view ChangeSymbol(Change change) {
  constexpr std::array<std::string_view, 4> kSymbols = {"+I", "-U", "+U", "-D"};
  return kSymbols[static_cast<size_t>(change)];
}

Batch Batch::Take(Rows rows) const {
  Batch taken{.size = rows.size()};
  taken.columns.reserve(columns.size());
  for (const ColumnPtr& column : columns) taken.columns.push_back(column->Take(rows));
  if (!changes.empty()) {
    taken.changes.reserve(rows.size());
    for (const uint32_t row : rows) taken.changes.push_back(row == kNullRow ? Change::kInsert : changes[row]);
  }
  return taken;
}

Batch Batch::Slice(size_t first, size_t count) const {
  if (count == size) return *this;
  std::vector<uint32_t> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return Take(rows);
}

Batch Batch::Select(std::span<const uint32_t> column_indexes) const {
  Batch selected{.size = size, .changes = changes};
  selected.columns.reserve(column_indexes.size());
  for (const uint32_t index : column_indexes) selected.columns.push_back(columns[index]);
  return selected;
}

void Batch::RowSizes(std::vector<uint32_t>& sizes) const {
  sizes.assign(size, sizeof(Change));
  for (const ColumnPtr& column : columns) column->AddRowSizes(sizes);
}

size_t Batch::DeepBytes() const {
  size_t bytes = size * sizeof(Change);
  for (const ColumnPtr& column : columns) bytes += column->DeepBytes();
  return bytes;
}

size_t Batch::RowsOfPart(size_t first, size_t most_rows, size_t most_bytes) const {
  size_t count = std::clamp<size_t>(most_rows, 1, size - first);
  if (most_bytes != SIZE_MAX) {
    size_t bytes = 0;
    for (size_t taken = 0; taken < count; ++taken) {
      for (const ColumnPtr& column : columns) bytes += column->DeepBytes(first + taken, 1);
      if (bytes > most_bytes) count = std::max<size_t>(taken, 1);
    }
  }
  const size_t end = first + count;
  // Its -U alone would delete the key from an upsert sink.
  if (end == size || change(end - 1) != Change::kUpdateBefore || change(end) != Change::kUpdateAfter) return count;
  return count == 1 ? 2 : count - 1;
}

BatchBuilder::BatchBuilder(Type row_type) : row_type_(std::move(row_type)), columns_(MakeColumns(row_type_)) {}

size_t BatchBuilder::filled_bytes() const {
  size_t bytes = 0;
  for (const MutableColumnPtr& column : columns_) bytes += column->filled_bytes();
  return bytes;
}

void BatchBuilder::AppendRows(const Batch& from, Rows rows) {
  for (size_t i = 0; i < columns_.size(); ++i) columns_[i]->AppendRows(from.column(i), rows);
  if (!from.changes.empty() || !changes_.empty()) {
    changes_.resize(size_);
    for (const uint32_t row : rows) changes_.push_back(from.change(row));
  }
  size_ += rows.size();
}

void BatchBuilder::AppendBatch(const Batch& from) {
  for (size_t i = 0; i < columns_.size(); ++i) columns_[i]->AppendRange(from.column(i), 0, from.size);
  if (!from.changes.empty()) {
    changes_.resize(size_);
    changes_.insert(changes_.end(), from.changes.begin(), from.changes.end());
  }
  size_ += from.size;
  if (!changes_.empty()) changes_.resize(size_);
}

void BatchBuilder::AbandonRow() {
  for (const MutableColumnPtr& column : columns_) column->Resize(size_);
}

Batch BatchBuilder::Finish() {
  Batch batch{.size = std::exchange(size_, 0), .changes = std::exchange(changes_, {})};
  batch.columns.assign(columns_.begin(), columns_.end());
  columns_ = MakeColumns(row_type_);
  // The next batch is likely to be as large as this one.
  for (const MutableColumnPtr& column : columns_) column->Reserve(batch.size);
  return batch;
}

std::vector<MutableColumnPtr> MakeColumns(const Type& row_type) {
  std::vector<MutableColumnPtr> columns;
  columns.reserve(row_type.fields().size());
  for (const Field& field : row_type.fields()) columns.push_back(Column::Make(field.type));
  return columns;
}

void TrueRows(const Column& condition, std::vector<uint32_t>& rows) {
  const size_t size = condition.size();
  const bool* values = condition.values<bool>();
  const bool* nulls = condition.nulls();
  rows.resize(size);
  size_t count = 0;
  for (size_t row = 0; row < size; ++row) {
    rows[count] = row;
    count += static_cast<size_t>(values[row]) & static_cast<size_t>(nulls == nullptr || !nulls[row]);
  }
  rows.resize(count);
}

}  // namespace weir
