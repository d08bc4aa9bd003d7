// The small tops of a Top-N over updating rows, each stored as one value.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "worker/operators/operator.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/sorted_rows.h"
#include "worker/state/value_state.h"

namespace weir {

// The items of a map that keeps changing end up in many files, and reading it takes a page of each. A value takes one.
// So a small top is a map only while its key is worked on, and that map never reaches the disk. No view is kept, so
// StateBackend::Maintain may come between any two calls.
class PackedTops {
 public:
  static StatusOr<PackedTops> Make(StateBackend& state, TableDescriptor ranked) {
    ranked.name = "tops";
    ranked.layout.item_key = {};
    ranked.layout.value = {part::PackedBytes(), part::PackedRow(ranked.layout.value[0].type)};
    ranked.layout.value_repeats = true;
    PackedTops tops;
    WEIR_ASSIGN_OR_RETURN(tops.table_, state.DeclareValues(ranked));
    return tops;
  }

  // `keys` must last until Store.
  Status Load(const Keys& keys) {
    keys_ = &keys;
    WEIR_RETURN_IF_ERROR(table_->Find(keys, Access::kRead, handles_));
    loaded_.Clear();
    for (const ValueState::Handle handle : handles_) loaded_.Add(handle.value());
    return OkStatus();
  }

  // Puts the key's rows, if they are here, into its map. PutBack must follow.
  void Unpack(size_t key, SortedRowKeys& item_keys, MapState& maps, StateMap& map) const {
    for (std::string_view pack = loaded_[key]; !pack.empty();) {
      const std::string_view place = TakePackedRow(pack);
      maps.Add(map, item_keys.NewKeyAt(place), TakePackedRow(pack));
    }
  }

  // Empties the map into the key's value if it is small and `may_pack`. Otherwise the rows stay in the map.
  void PutBack(size_t key, MapState& maps, StateMap& map, bool may_pack) {
    constexpr size_t kMostBytes = 2048;
    pack_.Clear();
    may_pack = may_pack && map.is_whole();
    for (auto item = may_pack ? map.begin() : map.end(); item != map.end(); ++item) {
      const std::string_view place = SortedRowKeys::PlaceOf((*item)->key());
      may_pack = pack_.size() + place.size() + (*item)->value().size() <= kMostBytes;
      if (!may_pack) break;
      PackRow(place, pack_);
      PackRow((*item)->value(), pack_);
    }
    may_pack ? maps.Clear(map) : pack_.Clear();
    if (pack_.view() == loaded_[key]) return;
    changed_keys_.AddFrom(*keys_, key);
    changed_.Add(pack_.view());
  }

  Status Store() {
    WEIR_RETURN_IF_ERROR(table_->Find(changed_keys_, Access::kAppend, handles_));
    for (size_t i = 0; i < handles_.size(); ++i)
      changed_[i].empty() ? table_->Erase(handles_[i]) : table_->Put(handles_[i], changed_[i]);
    changed_keys_.Clear();
    changed_.Clear();
    return OkStatus();
  }

 private:
  PackedTops() = default;

  // key -> the place and the row of each item.
  ValueState* table_ = nullptr;
  const Keys* keys_ = nullptr;
  std::vector<ValueState::Handle> handles_;
  ByteRows loaded_;
  Keys changed_keys_{1};
  ByteRows changed_;
  Buffer pack_;
};

}  // namespace weir
