#include "worker/operators/match/match_rows.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "worker/state/map_walk.h"

namespace weir {
namespace {

constexpr const char* kTable = "recent-rows";
// For one key, and for the keys before it in its wave, so that positions fit 32 bits.
constexpr int64_t kMostPositions = int64_t{1} << 30;

int64_t NumberOf(const MapItem* item) { return LoadOrdered(item->key().data()); }
std::string_view RowOf(const MapItem* item) { return item->value().substr(OrderedBytes::kSize); }

}  // namespace

StatusOr<MatchRows> MatchRows::Make(OperatorContext& context, const Type& key_type, const Type& note_type) {
  const StateLayout layout = {.key = {part::Keys(key_type)},
                              .item_key = {part::Number()},
                              .value = {part::Number(), part::Row(context.input_types[0])},
                              .note = part::Opaque(note_type),
                              .input = 0};
  WEIR_ASSIGN_OR_RETURN(MapState* const table,
                        context.state.DeclareMaps({kTable, key_type, layout, context.spec.state_ttl_ms()}));
  return MatchRows(context, *table);
}

Status MatchRows::Renumber(StoredTables& tables) {
  std::string key;
  int64_t next = 0;
  return tables.Rewrite(kTable, [&](auto entries, const auto& put) {
    for (StateEntry entry : entries) {
      if (entry.key != key) next = 0;
      key = entry.key;
      const OrderedBytes number(next);
      if (!entry.item_key.empty()) {
        entry.item_key = number;
        ++next;
      }
      put(entry);
    }
    return OkStatus();
  });
}

Status MatchRows::Begin(const Keys& keys, const Batch& batch, std::span<const Millis> times) {
  by_key_.Build(keys);
  EncodeRows(batch.columns, batch.size, new_rows_);
  new_times_ = times;
  first_key_ = 0;
  runs_.clear();
  return maps_.Find(by_key_.keys(), Access::kWrite);
}

void MatchRows::BeginWave() {
  first_key_ += runs_.size();
  runs_.clear();
  stored_.clear();
  note_bytes_ = 0;
  gaps_.clear();
  encoded_.Clear();
  times_.clear();
}

StatusOr<std::string_view> MatchRows::AddKey() {
  WEIR_RETURN_IF_ERROR(maps_.MakeRoom());
  const size_t key = first_key_ + runs_.size();
  const StateMap& map = maps_[key];
  auto item = map.begin();
  std::string_view note;
  if (item != map.end() && (*item)->key().empty()) {
    note = (*item)->value();
    ++item;
  }
  // The numbers of a key never catch up with the sequence, so one that starts anew has numbers that it never had.
  const size_t added = new_rows_.empty() ? 0 : by_key_.rows(key).size();
  const int64_t sequence = context_->state.NextSequence(added);
  const int64_t first_number = item == map.end() ? sequence : NumberOf(*item);
  const int64_t kept = item == map.end() ? 0 : NumberOf(*std::prev(map.end())) + 1 - first_number;
  if (kept > kMostPositions) {
    return InvalidArgument("a partial match spans more than {} rows; narrow the conditions, or add WITHIN",
                           kMostPositions);
  }
  const uint32_t first = runs_.empty() ? 0 : runs_.back().end;
  runs_.push_back({first, static_cast<uint32_t>(first + kept), static_cast<uint32_t>(first + kept + added)});
  stored_.push_back({first_number, !note.empty()});
  note_bytes_ += note.size();
  return note;
}

StatusOr<bool> MatchRows::Load(std::span<const Range> wanted) {
  const size_t in_wave = runs_.size() - 1;
  const size_t key = first_key_ + in_wave;
  const Run& run = runs_.back();
  bool has_all = true;
  uint32_t position = run.first;
  for (const Range range : wanted) {
    position = std::max(position, range.offset);
    const uint32_t end = range.offset + range.size;
    if (position >= end || !has_all) continue;
    for (auto item = maps_[key].LowerBound(NumberAt(in_wave, position)); position < end; ++position) {
      has_all = item != maps_[key].end() && (*item)->key() == std::string_view(NumberAt(in_wave, position));
      if (!has_all) break;
      AddLoaded(position, LoadOrdered((*item)->value().data()), RowOf(*item));
      WEIR_RETURN_IF_ERROR(maps_.MakeRoom(key, ++item));
    }
  }
  position = run.first_new;
  for (const uint32_t row : new_rows_.empty() ? Rows() : by_key_.rows(key))
    AddLoaded(position++, new_times_[row], new_rows_[row]);
  return has_all;
}

void MatchRows::AddLoaded(uint32_t position, Millis time, std::string_view row) {
  const uint32_t skipped = position - encoded_.size();
  if (skipped != (gaps_.empty() ? 0 : gaps_.back().skipped)) gaps_.push_back({position, skipped});
  encoded_.Add(row);
  times_.push_back(time);
}

bool MatchRows::IsFull() const {
  return encoded_.byte_size() + note_bytes_ >= kBatchBytes || runs_.back().end >= kMostPositions;
}

void MatchRows::EndLoading() {
  encoded_.Views(views_);
  batch_ = DecodeBatch(context_->input_types[0], views_);
}

uint32_t MatchRows::SkippedBefore(uint32_t position) const {
  const auto after = std::ranges::upper_bound(gaps_, position, {}, &Gap::end);
  return after == gaps_.begin() ? 0 : std::prev(after)->skipped;
}

Status MatchRows::Walk(Range positions, absl::FunctionRef<void(const Batch&)> visit) {
  const size_t key = std::ranges::upper_bound(runs_, positions.offset, {}, &Run::end) - runs_.begin();
  const uint32_t end = positions.offset + positions.size;
  const uint32_t kept_end = std::min(end, runs_[key].first_new);
  const OrderedBytes from = NumberAt(key, positions.offset);
  const OrderedBytes until = NumberAt(key, kept_end);
  const MapWalk walk = {.group = group(key), .key = bytes_of_key(key), .from = from, .until = until};
  WEIR_RETURN_IF_ERROR(WalkMap(context_->state, maps_.table(), walk, [&](StateMap& /*map*/, MapItems items) {
    views_.resize(items.size());
    std::ranges::transform(items, views_.begin(), RowOf);
    visit(DecodeBatch(context_->input_types[0], views_));
    return true;
  }));
  if (kept_end < end) visit(batch_.Slice(RowAt(kept_end), end - kept_end));
  WEIR_RETURN_IF_ERROR(maps_.FindAgain());
  return maps_.MakeRoom();
}

Status MatchRows::Keep(size_t key, uint32_t first, std::string_view note) {
  const Run& run = runs_[key];
  const size_t map = first_key_ + key;
  if (first > run.first && run.first < run.first_new) {
    const OrderedBytes until = NumberAt(key, first);
    WEIR_RETURN_IF_ERROR(maps_.EraseWhile(map, NumberAt(key, run.first), [&](StateMap::Iterator item) {
      return (*item)->key() < std::string_view(until);
    }));
  }
  for (uint32_t position = std::max(first, run.first_new); position < run.end; ++position) {
    maps_.table().Add(maps_[map], NumberAt(key, position),
                      item_(OrderedBytes(TimeAt(position)), encoded_[RowAt(position)]));
  }
  if (!note.empty()) {
    maps_.table().Put(maps_[map], "", note);
  } else if (stored_[key].has_note) {
    maps_.table().Erase(maps_[map], "");
  }
  return OkStatus();
}

}  // namespace weir
