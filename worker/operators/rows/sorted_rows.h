// Rows in a map, in the order of an ORDER BY.
#pragma once

#include <cstdint>
#include <string_view>

#include "worker/operators/rows/row_bytes.h"
#include "worker/state/map_state.h"
#include "worker/state/state_backend.h"

namespace weir {

// An item's key is (sort key, a tag, sequence number). If rows can be retracted, the tag is the row's hash, so
// that a row is found at once among many that tie. Otherwise it is 0, and ties keep their order of arrival.
class SortedRowKeys {
 public:
  SortedRowKeys(StateBackend& state, bool retracts) : state_(state), retracts_(retracts) {}

  // Of a table whose values are rows of input 0 under such keys.
  static StateLayout LayoutOf(StateLayout::Parts key, const Type& row) {
    return {.key = std::move(key),
            .item_key = {part::Bytes(), part::Number(), part::Number()},
            .value = {part::Row(row)},
            .input = 0};
  }

  // A row's *place* is its key without the sequence number, and so the same for all its copies.
  static std::string_view PlaceOf(std::string_view key) { return WithoutSuffix(key, OrderedBytes::kSize); }
  static std::string_view SortKeyAt(std::string_view place) { return WithoutSuffix(place, OrderedBytes::kSize); }
  static std::string_view SortKeyOf(const MapItem* item) { return SortKeyAt(PlaceOf(item->key())); }
  static int64_t SequenceOf(const MapItem* item) {
    return LoadOrdered(item->key().data() + item->key().size() - OrderedBytes::kSize);
  }

  // These last until the next call.
  std::string_view NewKeyAt(std::string_view place) { return key_(place, OrderedBytes(state_.NextSequence())); }
  std::string_view NewKey(std::string_view sort_key, std::string_view row) {
    return key_(sort_key, TagOf(row), OrderedBytes(state_.NextSequence()));
  }

  // The first item of an equal row for which `accept` holds, or the end. An item's value begins with its row.
  template <typename Accept>
  StateMap::Iterator Find(const StateMap& map, std::string_view sort_key, std::string_view row, const Accept& accept) {
    // A migration leaves the tags as they are, since they order the ties. Such rows are looked for among all of those.
    const std::string_view tagged = key_(sort_key, TagOf(row));
    for (const std::string_view prefix : {tagged, sort_key}) {
      for (auto item = map.LowerBound(prefix); item != map.end() && (*item)->key().starts_with(prefix); ++item) {
        if ((*item)->value().starts_with(row) && accept(*item)) return item;
      }
    }
    return map.end();
  }

  OrderedBytes TagOf(std::string_view row) const {
    return OrderedBytes(retracts_ ? static_cast<int64_t>(HashBytes(row)) : 0);
  }

 private:
  StateBackend& state_;
  const bool retracts_;
  Concatenator key_;
};

}  // namespace weir
