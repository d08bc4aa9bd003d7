#include "common/data/column.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "common/base/bytes.h"
#include "common/data/canonical.h"

namespace weir {
namespace {

size_t WidthOf(Layout layout) {
  if (layout == Layout::kStruct) return 0;
  if (layout == Layout::kList) return sizeof(Range);
  return VisitScalar(layout, [](auto value) { return sizeof(value); });
}

// Calls visit(T{}) with the type of the values, unless there are none.
template <typename Visitor>
void VisitValues(Layout layout, Visitor visit) {
  if (layout == Layout::kList) {
    visit(Range{});
  } else if (layout != Layout::kStruct) {
    VisitScalar(layout, visit);
  }
}

template <typename T>
int CompareScalars(T a, T b) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return a.compare(b);
  } else {
    if constexpr (std::is_same_v<T, double>) {
      if (std::isnan(a) || std::isnan(b)) return int{std::isnan(a)} - int{std::isnan(b)};
    }
    return int{a > b} - int{a < b};
  }
}

int CompareChildren(const Column& a, size_t a_row, const Column& b, size_t b_row) {
  for (size_t child = 0; child < a.child_count(); ++child) {
    if (const int order = CompareValues(a.child(child), a_row, b.child(child), b_row); order != 0) return order;
  }
  return 0;
}

int CompareUnorderedMaps(const Column& a, size_t a_row, const Column& b, size_t b_row) {
  // A stack, as maps nest.
  thread_local std::vector<uint32_t> entries;
  const size_t left = entries.size();
  AppendEntriesInOrder(a, a_row, entries);
  const size_t right = entries.size();
  AppendEntriesInOrder(b, b_row, entries);
  const size_t a_size = right - left;
  const size_t b_size = entries.size() - right;
  int order = 0;
  for (size_t i = 0; order == 0 && i < std::min(a_size, b_size); ++i)
    order = CompareChildren(a, entries[left + i], b, entries[right + i]);
  entries.resize(left);
  return order != 0 ? order : CompareScalars(a_size, b_size);
}

}  // namespace

Column::Column(Type type) : type_(std::move(type)), layout_(type_.layout()) {
  for (const Field& field : type_.fields()) children_.push_back(std::make_shared<Column>(field.type));
}

MutableColumnPtr Column::Make(const Type& type, size_t size) {
  auto column = std::make_shared<Column>(type);
  column->Resize(size);
  return column;
}

MutableColumnPtr Column::MakeNulls(const Type& type, size_t size) {
  MutableColumnPtr column = Make(type, size);
  std::fill_n(column->mutable_nulls(), size, true);
  if (column->layout_ == Layout::kStruct) {
    for (ColumnPtr& child : column->children_) child = MakeNulls(child->type(), size);
  }
  return column;
}

MutableColumnPtr Column::MakeNested(const Type& type, size_t size, std::vector<ColumnPtr> children) {
  auto column = std::make_shared<Column>(type);
  column->children_.clear();
  column->Resize(size);
  column->children_ = std::move(children);
  return column;
}

void Column::AddNullFlags() {
  nulls_.Reserve(std::max<size_t>({size_, values_.capacity() / std::max<size_t>(WidthOf(layout_), 1), 1}));
  nulls_.Resize(size_);
  std::fill_n(nulls_.data(), size_, 0);
  has_nulls_ = true;
}

void Column::Reserve(size_t rows) {
  values_.Reserve(rows * WidthOf(layout_));
  if (layout_ != Layout::kStruct) return;
  for (size_t i = 0; i < children_.size(); ++i) mutable_child(i).Reserve(rows);
}

void Column::Resize(size_t rows) {
  const auto resize = [](Buffer& buffer, size_t size) {
    const size_t old_size = buffer.size();
    buffer.Resize(size);
    if (size > old_size) std::memset(buffer.data() + old_size, 0, size - old_size);
  };
  resize(values_, rows * WidthOf(layout_));
  if (has_nulls_) resize(nulls_, rows);
  size_ = rows;
  if (layout_ != Layout::kStruct) return;
  for (size_t i = 0; i < children_.size(); ++i) mutable_child(i).Resize(rows);
}

void Column::AppendNull() {
  if (!has_nulls_) AddNullFlags();
  if (layout_ == Layout::kStruct) {
    for (size_t i = 0; i < children_.size(); ++i) mutable_child(i).AppendNull();
  }
  VisitValues(layout_, [&](auto zero) { std::memcpy(values_.Extend(sizeof(zero)), &zero, sizeof(zero)); });
  *nulls_.Extend(1) = 1;
  ++size_;
}

template <typename RowAt>
void Column::AppendEach(const Column& from, size_t count, RowAt row_at) {
  if (has_nulls_ || from.has_nulls_) {
    if (!has_nulls_) AddNullFlags();
    char* nulls = nulls_.Extend(count);
    for (size_t i = 0; i < count; ++i) nulls[i] = static_cast<char>(from.IsNull(row_at(i)));
  }
  VisitValues(layout_, [&]<typename T>(T) {
    T* to = reinterpret_cast<T*>(values_.Extend(count * sizeof(T)));
    const T* values = from.values<T>();
    for (size_t i = 0; i < count; ++i) to[i] = values[row_at(i)];
    if constexpr (std::is_same_v<T, std::string_view>) {
      size_t total = 0;
      for (size_t i = 0; i < count; ++i) total += to[i].size();
      char* bytes = total == 0 ? nullptr : arena().Allocate(total);
      for (size_t i = 0; i < count; ++i) {
        const std::string_view text = to[i];
        to[i] = {bytes, text.size()};
        bytes = CopyBytes(text, bytes);
      }
    } else if constexpr (std::is_same_v<T, Range>) {
      for (size_t i = 0; i < count; ++i) {
        const auto offset = static_cast<uint32_t>(child(0).size());
        for (size_t c = 0; c < children_.size(); ++c)
          mutable_child(c).AppendRange(from.child(c), to[i].offset, to[i].size);
        to[i].offset = offset;
      }
    }
  });
  size_ += count;
}

void Column::AppendRows(const Column& from, Rows rows) {
  AppendEach(from, rows.size(), [rows](size_t i) { return rows[i]; });
  if (layout_ != Layout::kStruct) return;
  for (size_t i = 0; i < children_.size(); ++i) mutable_child(i).AppendRows(from.child(i), rows);
}

void Column::AppendRange(const Column& from, size_t first, size_t count) {
  AppendEach(from, count, [first](size_t i) { return first + i; });
  if (layout_ != Layout::kStruct) return;
  for (size_t i = 0; i < children_.size(); ++i) mutable_child(i).AppendRange(from.child(i), first, count);
}

void Column::Retain(std::shared_ptr<const void> owner) {
  if (owner && std::ranges::find(retained_, owner) == retained_.end()) retained_.push_back(std::move(owner));
}

void Column::RetainStringsOf(const Column& other) {
  if (&other == this) return;
  Retain(other.arena_);
  for (const std::shared_ptr<const void>& owner : other.retained_) Retain(owner);
}

MutableColumnPtr Column::Take(Rows rows) const {
  auto taken = std::make_shared<Column>(type_);
  const size_t count = rows.size();
  uint32_t highest = 0;
  for (const uint32_t row : rows) highest = std::max(highest, row);
  const bool padded = highest == kNullRow;
  VisitValues(layout_, [&]<typename T>(T zero) {
    T* to = reinterpret_cast<T*>(taken->values_.Extend(count * sizeof(T)));
    const T* from = values<T>();
    if (padded) {
      for (size_t i = 0; i < count; ++i) to[i] = rows[i] == kNullRow ? zero : from[rows[i]];
    } else {
      for (size_t i = 0; i < count; ++i) to[i] = from[rows[i]];
    }
  });
  taken->size_ = count;
  if (has_nulls_ || padded) {
    char* to = taken->nulls_.Extend(count);
    const bool* from = nulls();
    bool any = false;
    for (size_t i = 0; i < count; ++i) {
      const bool is_null = rows[i] == kNullRow || (from != nullptr && from[rows[i]]);
      to[i] = static_cast<char>(is_null);
      any |= is_null;
    }
    taken->has_nulls_ = any;
  }
  taken->RetainStringsOf(*this);
  for (size_t i = 0; i < children_.size(); ++i) {
    taken->children_[i] = layout_ == Layout::kStruct ? child(i).Take(rows) : children_[i];
  }
  return taken;
}

MutableColumnPtr Column::Relabel(const Type& type) const {
  auto copy = std::make_shared<Column>(type);
  copy->size_ = size_;
  copy->has_nulls_ = has_nulls_;
  copy->values_.Append(values_.view());
  copy->nulls_.Append(nulls_.view());
  copy->RetainStringsOf(*this);
  for (size_t i = 0; i < children_.size(); ++i) {
    copy->children_[i] = child(i).type() == type.child(i) ? children_[i] : child(i).Relabel(type.child(i));
  }
  return copy;
}

void Column::AddRowSizes(std::span<uint32_t> sizes) const {
  if (layout_ == Layout::kList) {
    for (size_t row = 0; row < sizes.size(); ++row) sizes[row] += DeepBytes(row, 1);
    return;
  }
  const uint32_t width = WidthOf(layout_) + 1;
  for (uint32_t& size : sizes) size += width;
  if (layout_ == Layout::kString) {
    for (size_t row = 0; row < sizes.size(); ++row) sizes[row] += at<std::string_view>(row).size();
  }
  for (const ColumnPtr& field : children_) field->AddRowSizes(sizes);
}

size_t Column::DeepBytes(size_t first, size_t count) const {
  size_t bytes = count * (WidthOf(layout_) + 1);
  if (layout_ == Layout::kString) {
    for (const std::string_view text : std::span(values<std::string_view>() + first, count)) bytes += text.size();
  } else if (layout_ == Layout::kList) {
    for (const Range range : std::span(values<Range>() + first, count)) {
      for (const ColumnPtr& elements : children_) bytes += elements->DeepBytes(range.offset, range.size);
    }
  } else {
    for (const ColumnPtr& field : children_) bytes += field->DeepBytes(first, count);
  }
  return bytes;
}

size_t Column::DeepBytes() const {
  const std::atomic_ref known(deep_bytes_);
  size_t bytes = known.load(std::memory_order_relaxed);
  if (bytes != 0) return bytes;
  if (layout_ == Layout::kStruct) {
    bytes = size_;
    for (const ColumnPtr& field : children_) bytes += field->DeepBytes();
  } else {
    bytes = DeepBytes(0, size_);
  }
  known.store(bytes, std::memory_order_relaxed);
  return bytes;
}

size_t Column::filled_bytes() const {
  size_t bytes = values_.size() + nulls_.size() + (arena_ ? arena_->allocated_bytes() : 0);
  for (const ColumnPtr& nested : children_) bytes += nested->filled_bytes();
  return bytes;
}

int CompareValues(const Column& a, size_t a_row, const Column& b, size_t b_row) {
  if (a.IsNull(a_row) || b.IsNull(b_row)) return int{b.IsNull(b_row)} - int{a.IsNull(a_row)};
  if (a.layout() == Layout::kStruct) return CompareChildren(a, a_row, b, b_row);
  if (a.layout() != Layout::kList) {
    return VisitScalar(a.layout(), [&]<typename T>(T) { return CompareScalars(a.at<T>(a_row), b.at<T>(b_row)); });
  }
  if (IsKeyedCollection(a.type()) && !(HasEntriesInOrder(a, a_row) && HasEntriesInOrder(b, b_row)))
    return CompareUnorderedMaps(a, a_row, b, b_row);
  const auto left = a.at<Range>(a_row);
  const auto right = b.at<Range>(b_row);
  for (size_t i = 0; i < std::min(left.size, right.size); ++i) {
    if (const int order = CompareChildren(a, left.offset + i, b, right.offset + i); order != 0) return order;
  }
  return CompareScalars(left.size, right.size);
}

}  // namespace weir
