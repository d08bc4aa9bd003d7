#pragma once

#include <absl/container/btree_set.h>

#include <cstdint>
#include <iterator>
#include <string_view>

#include "worker/state/memory/entry_table.h"

namespace weir {

class MapState;

// One entry of a StateMap. The bytes of its key and its value follow the struct.
struct MapItem : StateRecord {
  // The disk may have items between this one and the one before it in memory.
  bool follows_gap = false;
  // It is in its map's tree.
  bool linked = true;
  TableEntry* owner = nullptr;

  std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_size}; }
  std::string_view value() const { return {key().data() + key_size, value_size}; }
};

// The items of one key, ordered by the bytes of their own keys. MapState changes it. Whatever is not in memory is read
// as it is reached, a chunk at a time. If that fails the map ends early: see StateBackend::status. An item stays in
// place, and iterators to it stay valid, until it is erased or replaced, or StateBackend::Maintain is called.
//
// Between two neighbours in memory there is either nothing, or a gap of which only the disk knows. An item that is not
// `present` marks where a gap begins or ends, or hides what the disk has under its key. Iterators pass over those.
class StateMap {
  struct ByKey {
    using is_transparent = void;
    // Abseil would search small nodes linearly, at a cache miss for each item.
    using absl_btree_prefer_linear_node_search = std::false_type;
    bool operator()(const MapItem* a, const MapItem* b) const { return a->key() < b->key(); }
    bool operator()(const MapItem* a, std::string_view b) const { return a->key() < b; }
    bool operator()(std::string_view a, const MapItem* b) const { return a < b->key(); }
  };
  using Items = absl::btree_set<MapItem*, ByKey, SlabAllocator<MapItem*>>;
  using Place = Items::const_iterator;

  // How many items the next read fetches. It grows as a walk goes on.
  static constexpr uint32_t kFirstStride = 16;

 public:
  // Over pointers to MapItem.
  class Iterator {
   public:
    using iterator_category = std::bidirectional_iterator_tag;
    using difference_type = ptrdiff_t;
    using value_type = MapItem*;
    using reference = MapItem*;
    using pointer = void;

    Iterator() = default;

    MapItem* operator*() const { return item_; }
    Iterator& operator++() { return *this = map_->FirstFrom(std::next(place()), stride_); }
    Iterator& operator--() { return *this = map_->LastBefore(place(), stride_); }
    Iterator operator++(int) { return std::exchange(*this, std::next(*this)); }
    Iterator operator--(int) { return std::exchange(*this, std::prev(*this)); }
    friend bool operator==(const Iterator& a, const Iterator& b) { return a.item_ == b.item_; }

   private:
    friend StateMap;
    friend MapState;

    // Any change of the tree ends its iterators, so the item is then looked for again.
    Place place() const {
      if (item_ == nullptr) return map_->items_.end();
      return version_ == map_->version_ ? place_ : map_->items_.find(item_);
    }

    const StateMap* map_ = nullptr;
    // Null at the end.
    MapItem* item_ = nullptr;
    Place place_;
    uint32_t version_ = 0;
    uint32_t stride_ = kFirstStride;
  };

  StateMap(MapState* table, Slab* slab, TableEntry* entry)
      : items_(ByKey(), SlabAllocator<MapItem*>(slab)), table_(table), entry_(entry) {}

  // Whether all of it is in memory, so that walking it costs no read and no more memory.
  bool is_whole() const { return gaps_ == 0; }
  bool empty() const { return is_whole() ? items_.empty() : begin() == end(); }
  Iterator begin() const { return FirstFrom(items_.begin(), kFirstStride); }
  Iterator end() const {
    Iterator end;
    end.map_ = this;
    return end;
  }
  Iterator Find(std::string_view key) const { return is_whole() ? Visit(items_.find(key)) : FindAmongGaps(key); }
  Iterator LowerBound(std::string_view key) const {
    return is_whole() ? Visit(items_.lower_bound(key)) : SeekAmongGaps(key);
  }
  Iterator UpperBound(std::string_view key) const {
    if (is_whole()) return Visit(items_.upper_bound(key));
    const Iterator found = SeekAmongGaps(key);
    return found != end() && (*found)->key() == key ? std::next(found) : found;
  }

 private:
  friend MapState;
  class Reader;

  Iterator At(Place place, uint32_t stride = kFirstStride) const {
    Iterator at = end();
    at.item_ = place == items_.end() ? nullptr : *place;
    at.place_ = place;
    at.version_ = version_;
    at.stride_ = stride;
    return at;
  }
  Iterator Visit(Place place, uint32_t stride = kFirstStride) const {
    const Iterator at = At(place, stride);
    if (at.item_ != nullptr) at.item_->Warm();
    return at;
  }
  // The first item from the gap before `place` on, and the last one up to that gap.
  Iterator FirstFrom(Place place, uint32_t stride) const {
    return is_whole() ? Visit(place, stride) : FirstAmongGaps(place, stride);
  }
  Iterator LastBefore(Place place, uint32_t stride) const {
    return is_whole() && place != items_.begin() ? Visit(std::prev(place), stride) : LastAmongGaps(place, stride);
  }
  Iterator FirstAmongGaps(Place place, uint32_t stride) const;
  Iterator LastAmongGaps(Place place, uint32_t stride) const;
  Iterator FindAmongGaps(std::string_view key) const;
  Iterator SeekAmongGaps(std::string_view key) const;

  // Reading changes what is in memory, but not what the map holds.
  StateMap& changeable() const { return *static_cast<StateMap*>(entry_->payload); }
  bool HasGapBefore(Place place) const { return place == items_.end() ? ends_in_gap_ : (*place)->follows_gap; }
  void SetGapBefore(Place place, bool gap);
  // `hint` is the place after it. It follows a gap if it lands in one.
  Place Link(Place hint, MapItem* item);

  Items items_;
  MapState* table_;
  TableEntry* entry_;
  Millis next_expiry_ = kMaxTime;
  // Erased items that have left the tree, and wait to be written as deletions.
  uint32_t deletions_ = 0;
  uint32_t gaps_ = 0;
  uint32_t version_ = 0;
  bool ends_in_gap_ = false;
  // Find has tried to read it whole, so that it need not try again.
  bool was_tried_ = false;
};

}  // namespace weir
