#include "worker/operators/rows/row_finder.h"

#include <algorithm>

#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {
namespace {

// Nothing if it varies.
std::optional<size_t> FixedSizeOf(const StateLayout::Part& part) {
  if (part.encoding != v1::TableLayout::ORDERED && part.encoding != v1::TableLayout::PLAIN) return std::nullopt;
  size_t size = 0;
  for (const Field& column : part.type.fields()) size += weir::FixedSizeOf(column.type, part.encoding);
  return size;
}

}  // namespace

size_t FixedSizeOf(const Type& column, v1::TableLayout::Encoding encoding) {
  const bool is_small = column.id() == TypeId::kBoolean || column.id() == TypeId::kTinyInt;
  return encoding == v1::TableLayout::PLAIN && is_small ? 1 : sizeof(int64_t);
}

std::optional<RowFinder> RowFinder::For(const StateLayout& layout) {
  for (const StateLayout::Parts* parts : {&layout.item_key, &layout.value}) {
    const auto row = std::ranges::find(*parts, v1::TableLayout::ROW, &StateLayout::Part::role);
    if (row != parts->end()) return RowFinder(layout, parts == &layout.item_key, row - parts->begin());
  }
  return std::nullopt;
}

void RowFinder::Find(StateEntry entry, std::vector<std::string_view>& rows) const {
  if (layout_->note && entry.item_key.empty()) return;
  std::string_view rest = HolderIn(entry);
  if (layout_->value_repeats) {
    while (!rest.empty()) {
      for (size_t place = 0; place < parts_.size(); ++place) {
        const std::string_view bytes = TakePart(place, rest);
        if (place == place_) rows.push_back(bytes);
      }
    }
    return;
  }
  const bool row_takes_no_bytes = parts_.size() == 1 && row().type.fields().empty();
  if (rest.empty() && !row_takes_no_bytes) return;
  for (size_t place = 0; place < place_; ++place) TakePart(place, rest);
  rows.push_back(TakePart(place_, rest));
}

std::string_view RowFinder::TakePart(size_t place, std::string_view& rest) const {
  const StateLayout::Part& part = parts_[place];
  if (part.size == v1::TableLayout::BEFORE) return TakePackedRow(rest);
  size_t size = rest.size();
  if (part.size == v1::TableLayout::AT_END) {
    size = LoadOrdered(rest.data() + rest.size() - OrderedBytes::kSize);
  } else if (const std::optional<size_t> fixed = FixedSizeOf(part)) {
    size = *fixed;
  } else {
    for (const StateLayout::Part& later : parts_.subspan(place + 1)) size -= FixedSizeOf(later).value_or(0);
  }
  const std::string_view bytes = rest.substr(0, size);
  rest.remove_prefix(bytes.size());
  return bytes;
}

}  // namespace weir
