// Leads a batch past the rows that the other side of a join keeps under its keys, however many those are.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "worker/operators/join/pair_joiner.h"
#include "worker/operators/rows/found_maps.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/rows_by_key.h"

namespace weir {

// A reader tells a MapProber which items of a map it needs, and has Unpack, which adds the rows of one to the block.
// This base is for those that need all.
struct WholeMapReader {
  // These give the end of the map once no more items are needed.
  static StateMap::Iterator First(const StateMap& map, Rows /*probing_rows*/) { return map.begin(); }
  static StateMap::Iterator Next(const StateMap& /*map*/, StateMap::Iterator item) { return ++item; }
  // Which a probing row may match, of the rows that the block has of its key.
  static Range CandidatesOf(uint32_t /*row*/, std::span<const StoredRow> /*block*/, Range of_key) { return of_key; }
};

// For maps that AppendPackedRows fills.
struct PackedMapReader : WholeMapReader {
  static void Unpack(StateMap& /*map*/, const MapItem& item, PairJoiner& joiner) {
    for (std::string_view pack = item.value(); !pack.empty();) joiner.AddToBlock({TakePackedRow(pack)});
  }
};

// Reads each map once, in order, into blocks of bounded size. A block has the rows of many small maps, or some of a
// large one, and meets all probing rows of those keys before the next is read. So a stored row meets the changes of its
// key in their order, and the order of different keys counts for as little as it does in a shuffle.
class MapProber {
 public:
  // Emits all that follows from the batch that `joiner` has begun, whose keys are `by_key`. It calls Maintain.
  template <typename Reader>
  static Status Run(PairJoiner& joiner, const RowsByKey& by_key, FoundMaps& maps, Reader&& reader) {
    WEIR_RETURN_IF_ERROR(maps.Find(by_key.keys(), Access::kRead));
    MapProber prober(joiner, by_key, maps);
    for (size_t key = 0; key < by_key.size(); ++key) {
      WEIR_RETURN_IF_ERROR(prober.Read(key, reader));
      if (prober.IsFull() || key + 1 == by_key.size()) WEIR_RETURN_IF_ERROR(prober.JoinBlock(reader, false));
    }
    return OkStatus();
  }

 private:
  MapProber(PairJoiner& joiner, const RowsByKey& by_key, FoundMaps& maps)
      : joiner_(joiner), by_key_(by_key), maps_(maps) {
    starts_.reserve(by_key.size() + 1);
  }

  bool IsFull() const { return joiner_.BlockIsFull() || maps_.table().has_read_much(); }

  template <typename Reader>
  Status Read(size_t key, Reader& reader) {
    starts_.push_back(joiner_.block().size());
    const Rows rows = by_key_.rows(key);
    if (joiner_.shape().HasNullKey(joiner_.side(), joiner_.probe(), rows[0])) return OkStatus();
    for (auto item = reader.First(maps_[key], rows); item != maps_[key].end();) {
      reader.Unpack(maps_[key], **item, joiner_);
      if (joiner_.OneCandidateIsEnough()) break;
      item = reader.Next(maps_[key], item);
      if (item == maps_[key].end() || !IsFull()) continue;
      WEIR_RETURN_IF_ERROR(maps_.KeepPlace(key, item, [&] { return JoinBlock(reader, true); }));
      const auto has_match = [&](uint32_t row) { return joiner_.probe_matches(row) > 0; };
      if (joiner_.OneMatchIsEnough() && std::ranges::all_of(rows, has_match)) break;
    }
    return OkStatus();
  }

  // `goes_on` says that the next block has more rows of the last key.
  template <typename Reader>
  Status JoinBlock(Reader& reader, bool goes_on) {
    const size_t keys = starts_.size();
    starts_.push_back(joiner_.block().size());
    if (joiner_.OneMatchIsEnough()) WEIR_RETURN_IF_ERROR(TryFirstCandidates(reader));
    WEIR_RETURN_IF_ERROR(ForEachProbingRow(reader, [&](uint32_t row, Range candidates, size_t place) {
      return joiner_.AddCandidates(row, candidates, /*is_first=*/place > 0 || !resumes_,
                                   /*is_last=*/place + 1 < keys || !goes_on);
    }));
    WEIR_RETURN_IF_ERROR(joiner_.EndBlock(&maps_.table()));
    resumes_ = goes_on;
    first_key_ += goes_on ? keys - 1 : keys;
    starts_.assign(goes_on ? 1 : 0, 0);
    return maps_.MakeRoom();
  }

  // Candidates are tested a batch at a time, which is a waste for a row with many that matches one of the first.
  template <typename Reader>
  Status TryFirstCandidates(Reader& reader) {
    for (const uint32_t few : {1U, 32U}) {
      WEIR_RETURN_IF_ERROR(ForEachProbingRow(reader, [&](uint32_t row, Range candidates, size_t /*place*/) {
        return joiner_.AddCandidates(row, {candidates.offset, candidates.size > 4 * few ? few : 0}, /*is_first=*/false,
                                     /*is_last=*/false);
      }));
      WEIR_RETURN_IF_ERROR(joiner_.JoinCandidates());
    }
    return OkStatus();
  }

  // Calls visit(row, candidates, the place of its key in the block), which gives a Status, for the block's keys.
  template <typename Reader, typename Visit>
  Status ForEachProbingRow(Reader& reader, const Visit& visit) {
    const size_t keys = starts_.size() - 1;
    for (uint32_t row = 0; row < joiner_.probe().size; ++row) {
      // Earlier keys wrap around.
      const size_t place = by_key_.key_of(row) - first_key_;
      if (place >= keys) continue;
      const Range of_key = {starts_[place], starts_[place + 1] - starts_[place]};
      WEIR_RETURN_IF_ERROR(visit(row, reader.CandidatesOf(row, joiner_.block(), of_key), place));
    }
    return OkStatus();
  }

  PairJoiner& joiner_;
  const RowsByKey& by_key_;
  FoundMaps& maps_;
  // The block's first key, whether an earlier block had rows of it, and where the rows of each key from it on begin.
  size_t first_key_ = 0;
  bool resumes_ = false;
  std::vector<uint32_t> starts_;
};

}  // namespace weir
