#include "worker/state/state_map.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "worker/state/disk/disk_cursor.h"
#include "worker/state/disk/disk_store.h"
#include "worker/state/disk/lookup.h"
#include "worker/state/map_state.h"

namespace weir {
namespace {

uint32_t NextStride(uint32_t stride) { return std::min(stride * 8, 2048U); }

// The first key that does not begin with this one. Those of maps begin with a key group, which is never all ones.
std::string PastAllBeginningWith(std::string prefix) {
  while (prefix.back() == '\xFF') prefix.pop_back();
  ++prefix.back();
  return prefix;
}

}  // namespace

// Reads one chunk of a map from disk, and closes the gaps that it covers. Where there is no gap, memory knows better.
class StateMap::Reader {
 public:
  Reader(StateMap& map, uint32_t stride)
      : map_(map),
        table_(*map.table_),
        items_left_(stride),
        prefix_(std::string(MapState::PrefixOf(*map.entry_).view()).append(map.entry_->key())),
        runs_(table_.disk_.Read(table_.id_)) {}

  // From the start of the gap before `place`, or if `seeks` from the key `from`, which lies in that gap.
  Status ReadForward(Place place, const std::string& from, bool seeks) {
    WEIR_RETURN_IF_ERROR(Open({prefix_ + from, PastAllBeginningWith(prefix_)}));
    const Items& items = map_.items_;
    const DiskEntry* entry = Next();
    WEIR_RETURN_IF_ERROR(cursor_->status());
    if (seeks) {
      const bool is_there = entry != nullptr && KeyOf(*entry) == from;
      place = std::next(map_.Link(place, is_there ? ItemOf(*entry) : table_.NewMark(map_, from)));
      if (is_there) entry = Next();
    }
    for (; entry != nullptr; entry = Next()) {
      const std::string_view key = KeyOf(*entry);
      while (place != items.end() && (*place)->key() < key) CloseGapBefore(place++);
      if (place == items.end() || (*place)->key() != key) {
        if (map_.HasGapBefore(place)) CloseGapBefore((place = map_.Link(place, ItemOf(*entry)))++);
      } else {
        CloseGapBefore(place++);
      }
      if (IsFull()) return Finish();
    }
    WEIR_RETURN_IF_ERROR(cursor_->status());
    for (CloseGapBefore(place); !map_.is_whole() && place != items.end();) CloseGapBefore(++place);
    return Finish();
  }

  // From the end of the gap before `place`.
  Status ReadBackward(Place place) {
    const Items& items = map_.items_;
    std::string until = place == items.end() ? PastAllBeginningWith(prefix_) : prefix_ + std::string((*place)->key());
    WEIR_RETURN_IF_ERROR(Open({prefix_, std::move(until), /*descending=*/true}));
    while (const DiskEntry* entry = Next()) {
      const std::string_view key = KeyOf(*entry);
      while (place != items.begin() && (*std::prev(place))->key() > key) CloseGapBefore(place--);
      if (place == items.begin() || (*std::prev(place))->key() != key) {
        if (map_.HasGapBefore(place)) CloseGapBefore(std::next(place = map_.Link(place, ItemOf(*entry))));
      } else {
        CloseGapBefore(place--);
      }
      if (IsFull()) return Finish();
    }
    WEIR_RETURN_IF_ERROR(cursor_->status());
    for (CloseGapBefore(place); !map_.is_whole() && place != items.begin();) CloseGapBefore(--place);
    return Finish();
  }

 private:
  Status Open(KeyRange range) {
    cursor_.emplace(TableKind::kMaps, std::move(range));
    for (const SortedRun& run : *runs_) {
      WEIR_ASSIGN_OR_RETURN(const bool may_have, Lookup::MayHaveMap(run, prefix_));
      if (may_have) cursor_->Add(run);
    }
    return OkStatus();
  }

  const DiskEntry* Next() { return cursor_->NextLive(table_.now_); }
  std::string_view KeyOf(const DiskEntry& entry) const { return entry.key.substr(prefix_.size()); }
  MapItem* ItemOf(const DiskEntry& entry) {
    bytes_ += entry.key.size() + entry.value.bytes.size();
    return table_.NewStoredItem(map_, KeyOf(entry), entry.value.bytes, entry.value.expires_at);
  }
  bool IsFull() {
    constexpr size_t kMostBytes = size_t{256} << 10;
    return --items_left_ == 0 || bytes_ >= kMostBytes;
  }

  void CloseGapBefore(Place place) {
    if (!map_.HasGapBefore(place)) return;
    map_.SetGapBefore(place, false);
    if (place != map_.items_.begin()) NoteMark(*std::prev(place));
    if (place != map_.items_.end()) NoteMark(*place);
  }
  void NoteMark(MapItem* item) {
    if (!item->present) marks_.push_back(item);
  }

  Status Finish() {
    std::ranges::sort(marks_);
    marks_.erase(std::ranges::unique(marks_).begin(), marks_.end());
    for (MapItem* mark : marks_) table_.UnlinkIfNeedless(map_, map_.items_.find(mark));
    return OkStatus();
  }

  StateMap& map_;
  MapState& table_;
  uint32_t items_left_;
  size_t bytes_ = 0;
  const std::string prefix_;
  const std::shared_ptr<const SortedRuns> runs_;
  std::optional<DiskCursor> cursor_;
  // Those beside the gaps that were closed.
  std::vector<MapItem*> marks_;
};

void StateMap::SetGapBefore(Place place, bool gap) {
  bool& has_gap = place == items_.end() ? ends_in_gap_ : (*place)->follows_gap;
  gaps_ += static_cast<int>(gap) - static_cast<int>(std::exchange(has_gap, gap));
}

StateMap::Place StateMap::Link(Place hint, MapItem* item) {
  const bool lands_in_gap = HasGapBefore(hint);
  ++version_;
  const Place place = items_.insert(hint, item);
  SetGapBefore(place, lands_in_gap);
  return place;
}

StateMap::Iterator StateMap::FirstAmongGaps(Place place, uint32_t stride) const {
  while (true) {
    if (HasGapBefore(place)) {
      const std::string from = place == items_.begin() ? "" : std::string((*std::prev(place))->key()) + '\0';
      if (!table_->Succeeds(Reader(changeable(), stride).ReadForward(place, from, /*seeks=*/false))) return end();
      stride = NextStride(stride);
      place = items_.lower_bound(from);
    } else if (place == items_.end() || (*place)->present) {
      return Visit(place, stride);
    } else {
      ++place;
    }
  }
}

StateMap::Iterator StateMap::LastAmongGaps(Place place, uint32_t stride) const {
  while (true) {
    if (HasGapBefore(place)) {
      const auto until = place == items_.end() ? std::nullopt : std::optional<std::string>((*place)->key());
      if (!table_->Succeeds(Reader(changeable(), stride).ReadBackward(place))) return end();
      stride = NextStride(stride);
      place = until ? items_.lower_bound(*until) : items_.end();
    } else if (place == items_.begin()) {
      return end();
    } else if ((*--place)->present) {
      return Visit(place, stride);
    }
  }
}

StateMap::Iterator StateMap::SeekAmongGaps(std::string_view key) const {
  const Place place = items_.lower_bound(key);
  if (place != items_.end() && (*place)->key() == key)
    return (*place)->present ? Visit(place) : FirstAmongGaps(std::next(place), kFirstStride);
  if (!HasGapBefore(place)) return FirstAmongGaps(place, kFirstStride);
  const std::string from(key);
  if (!table_->Succeeds(Reader(changeable(), kFirstStride).ReadForward(place, from, /*seeks=*/true))) return end();
  Iterator found = SeekAmongGaps(from);
  found.stride_ = NextStride(NextStride(kFirstStride));
  return found;
}

StateMap::Iterator StateMap::FindAmongGaps(std::string_view key) const {
  const Place place = items_.lower_bound(key);
  if (place != items_.end() && (*place)->key() == key) return (*place)->present ? Visit(place) : end();
  if (!HasGapBefore(place)) return end();
  ByteRows keys;
  keys.Add(key);
  StateMap* const map = &changeable();
  return table_->Succeeds(table_->FetchItems({&map, 1}, keys)) ? FindAmongGaps(key) : end();
}

}  // namespace weir
