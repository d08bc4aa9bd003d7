#include "common/format/batch_filler.h"

#include <algorithm>
#include <cstring>

namespace weir {
namespace {

constexpr size_t kFirstCapacity = 16;

bool HoldsStrings(const Type& type) {
  return type.layout() == Layout::kString ||
         std::ranges::any_of(type.fields(), [](const Field& field) { return HoldsStrings(field.type); });
}

// About what one row takes, without its strings and the elements of its lists.
size_t CellBytes(const Type& type) {
  if (type.layout() != Layout::kStruct) return type.layout() == Layout::kString ? 18 : 10;
  size_t bytes = 2;
  for (const Field& field : type.fields()) bytes += CellBytes(field.type);
  return bytes;
}

}  // namespace

ColumnFiller::ColumnFiller(Type type) : type_(std::move(type)) {
  children_.reserve(type_.fields().size());
  for (const Field& field : type_.fields()) children_.emplace_back(field.type);
}

void ColumnFiller::ClearPresent(size_t row) {
  nulls_[row] = Flag::kNull;
  if (type_.id() != TypeId::kRow) return;
  for (ColumnFiller& field : children_) field.Clear(row);
}

uint32_t ColumnFiller::AddElement() {
  if (element_count_ == children_.front().nulls_.size()) {
    const size_t more = std::max<size_t>(kFirstCapacity, element_count_);
    for (ColumnFiller& child : children_) {
      child.Grow(element_count_ + more);
      *element_bytes_ += more * CellBytes(child.type_);
    }
  }
  return element_count_++;
}

void ColumnFiller::Attach(Column& column, size_t* element_bytes) {
  element_bytes_ = element_bytes;
  column_ = &column;
  nulls_.clear();
  element_count_ = 0;
  for (size_t i = 0; i < children_.size(); ++i) children_[i].Attach(column.mutable_child(i), element_bytes);
}

void ColumnFiller::Grow(size_t rows) {
  column_->Resize(rows);
  values_ = column_->mutable_values<char>();
  nulls_.resize(rows, Flag::kNull);
  if (type_.id() != TypeId::kRow) return;
  for (ColumnFiller& field : children_) field.Grow(rows);
}

void ColumnFiller::Finish(size_t rows, const std::vector<std::shared_ptr<const void>>& owners) {
  column_->Resize(rows);
  if (rows > 0 && std::memchr(nulls_.data(), static_cast<int>(Flag::kNull), rows) != nullptr) {
    std::memcpy(column_->mutable_nulls(), nulls_.data(), rows);
  }
  if (type_.layout() == Layout::kString) {
    for (const auto& owner : owners) column_->Retain(owner);
  }
  for (ColumnFiller& child : children_) child.Finish(type_.id() == TypeId::kRow ? rows : element_count_, owners);
}

BatchFiller::BatchFiller(const Type& row_type, std::vector<Field> metadata, std::span<const std::string> primary_key)
    : root_(row_type),
      metadata_(Type::Row(std::move(metadata))),
      has_strings_(HoldsStrings(row_type) || HoldsStrings(metadata_.type())),
      row_bytes_(CellBytes(row_type) + CellBytes(metadata_.type())) {
  for (const std::string& name : primary_key) {
    if (const std::optional<size_t> column = row_type.FindField(name)) key_columns_.push_back(*column);
  }
  StartColumns();
}

void BatchFiller::StartColumns() {
  columns_ = Column::Make(root_.type());
  *element_bytes_ = 0;
  root_.Attach(*columns_, element_bytes_.get());
  metadata_columns_ = Column::Make(metadata_.type());
  metadata_.Attach(*metadata_columns_, element_bytes_.get());
}

ColumnFiller* BatchFiller::FindMetadata(std::string_view key) {
  const std::optional<size_t> column = metadata_.type().FindField(key);
  return column ? &metadata_.child(*column) : nullptr;
}

Status BatchFiller::NullKeyError(size_t row) const {
  const auto column =
      std::ranges::find_if(key_columns_, [&](uint32_t key) { return root_.children_[key].IsNull(row); });
  return InvalidArgument(
      "column '{}' is NULL or missing, but is part of the primary key\ncheck that the data has it under that name, in "
      "the same letter case",
      root_.type().fields()[*column].name);
}

size_t BatchFiller::AddRow(Change change) {
  changes_.resize(size_);
  changes_.push_back(change);
  return AddRow();
}

void BatchFiller::Truncate(size_t size) {
  for (; size_ > size; --size_) {
    root_.ClearPresent(size_ - 1);
    for (ColumnFiller& column : metadata_.children_) column.Clear(size_ - 1);
  }
  if (changes_.size() > size) changes_.resize(size);
}

void BatchFiller::Retain(const std::shared_ptr<const void>& owner) {
  if (has_strings_ && (owners_.empty() || owners_.back() != owner)) owners_.push_back(owner);
}

void BatchFiller::Grow() {
  capacity_ = std::max({kFirstCapacity, expected_size_, capacity_ * 2});
  root_.Grow(capacity_);
  for (ColumnFiller& column : metadata_.children_) column.Grow(capacity_);
}

Batch BatchFiller::Finish() {
  Batch batch = {.size = size_};
  // One owner for all, so that taking rows from a column has a single count to raise.
  if (owners_.size() > 1) owners_ = {std::make_shared<decltype(owners_)>(std::move(owners_))};
  root_.Finish(size_, owners_);
  for (size_t i = 0; i < columns_->child_count(); ++i) batch.columns.push_back(columns_->shared_child(i));
  for (size_t i = 0; i < metadata_columns_->child_count(); ++i) {
    metadata_.child(i).Finish(size_, owners_);
    batch.columns.push_back(metadata_columns_->shared_child(i));
  }
  if (std::ranges::any_of(changes_, [](Change change) { return change != Change::kInsert; })) {
    changes_.resize(size_);
    batch.changes = changes_;
  }
  changes_.clear();
  owners_.clear();
  expected_size_ = std::exchange(size_, 0);
  capacity_ = 0;
  StartColumns();
  return batch;
}

}  // namespace weir
