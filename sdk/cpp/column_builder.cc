#include "weir/detail/column_builder.h"

#include <algorithm>

#include "weir/detail/schema.h"

namespace weir::inline sdk {
namespace detail {

ColumnBuilder::ColumnBuilder(const abi::Type& type) : cell_bytes_(CellBytes(type)) {
  for (const abi::Type& field : type.fields) children_.emplace_back(field);
}

void ColumnBuilder::Grow() { cells_.resize(std::max<size_t>(64, cells_.size() * 2)); }

void ColumnBuilder::Add(std::string_view text) {
  constexpr size_t kFirstBlockBytes = 4096;
  if (texts_.empty() || texts_.back().capacity() - texts_.back().size() < text.size()) {
    const size_t bytes = texts_.empty() ? kFirstBlockBytes : texts_.back().capacity() * 2;
    texts_.emplace_back().reserve(std::max(bytes, text.size()));
  }
  std::vector<char>& block = texts_.back();
  block.insert(block.end(), text.begin(), text.end());
  Add<std::string_view>({block.data() + block.size() - text.size(), text.size()});
}

void ColumnBuilder::AddNull() {
  nulls_.resize(size_ + 1);
  nulls_.back() = 1;
  if (cell_bytes_ == 0) {
    for (ColumnBuilder& field : children_) field.AddNull();
  } else {
    if ((size_ + 1) * cell_bytes_ > cells_.size() * sizeof(cells_[0])) Grow();
    std::memset(reinterpret_cast<char*>(cells_.data()) + (size_ * cell_bytes_), 0, cell_bytes_);
  }
  ++size_;
}

abi::Column ColumnBuilder::View() {
  if (!nulls_.empty()) nulls_.resize(size_);
  abi::Column view{size_, cells_.data(), nulls_.empty() ? nullptr : reinterpret_cast<const bool*>(nulls_.data())};
  for (ColumnBuilder& child : children_) view.children.push_back(child.View());
  return view;
}

void ColumnBuilder::Clear() {
  size_ = 0;
  nulls_.clear();
  if (!texts_.empty()) {
    texts_.erase(texts_.begin(), texts_.end() - 1);
    texts_[0].clear();
  }
  for (ColumnBuilder& child : children_) child.Clear();
}

}  // namespace detail
}  // namespace weir::inline sdk
