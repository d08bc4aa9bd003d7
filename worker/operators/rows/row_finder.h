// Finds the whole rows in the entries of a table, by its layout.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "worker/state/snapshot/stored_tables.h"

namespace weir {

class RowFinder {
 public:
  // Nothing if the layout has no row. It must outlive the result.
  static std::optional<RowFinder> For(const StateLayout& layout);

  const StateLayout::Part& row() const { return parts_[place_]; }
  std::span<const StateLayout::Part> parts_after_row() const { return parts_.subspan(place_ + 1); }

  bool is_in_item_key() const { return in_item_key_; }
  // The entry's item key or its value: whichever has the rows.
  std::string_view& HolderIn(StateEntry& entry) const { return in_item_key_ ? entry.item_key : entry.value.bytes; }
  // Appends views of the entry's rows, in order.
  void Find(StateEntry entry, std::vector<std::string_view>& rows) const;

 private:
  RowFinder(const StateLayout& layout, bool in_item_key, size_t place)
      : layout_(&layout),
        parts_(in_item_key ? layout.item_key : layout.value),
        place_(place),
        in_item_key_(in_item_key) {}

  std::string_view TakePart(size_t place, std::string_view& rest) const;

  const StateLayout* layout_;
  std::span<const StateLayout::Part> parts_;
  size_t place_;
  bool in_item_key_;
};

// The bytes of one column of an ORDERED or PLAIN part.
size_t FixedSizeOf(const Type& column, v1::TableLayout::Encoding encoding);

}  // namespace weir
