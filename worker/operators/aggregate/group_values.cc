#include "worker/operators/aggregate/group_values.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "common/data/canonical.h"
#include "worker/state/map_walk.h"

namespace weir {
namespace {

// A map is cut back to so many values, and the spare ones, once it holds twice that.
constexpr int64_t kBestValues = 16;

int64_t CountIn(const MapItem* item) { return LoadOrdered(item->value().data()); }
std::string_view RowIn(const MapItem* item) { return item->value().substr(OrderedBytes::kSize); }

// Replaces `forms` with bytes that are equal if the values are. Uses up `rows`, which are in the row encoding of
// `type`.
void CanonicalForms(const Type& type, std::span<std::string_view> rows, ByteRows& forms) {
  if (HasEqualForms(type)) return EncodeCanonicalRows(DecodeBatch(type, rows).columns, rows.size(), forms);
  forms.Clear();
  for (const std::string_view row : rows) forms.Add(row);
}

// The first item whose value equals `row`.
StateMap::Iterator FindArrived(const StateMap& map, std::string_view row, const Type& type) {
  const auto same = std::ranges::find(map, row, RowIn);
  if (same != map.end() || !HasEqualForms(type)) return same;
  std::vector<std::string_view> rows = {row};
  for (const MapItem* item : map) rows.push_back(RowIn(item));
  ByteRows canonical;
  CanonicalForms(type, rows, canonical);
  auto item = map.begin();
  for (size_t i = 1; i < rows.size() && canonical[i] != canonical[0]; ++i) ++item;
  return item;
}

// Whether it is in memory, and short enough to search for each row.
bool IsSmall(const StateMap& map) {
  constexpr int kFewItems = 64;
  return map.is_whole() && std::ranges::next(map.begin(), kFewItems, map.end()) == map.end();
}

}  // namespace

StatusOr<GroupValues> GroupValues::Make(OperatorContext& context, const Config& config, const BoundCall& call) {
  constexpr Millis kOutlivesGroupBy = 1000;
  const Millis ttl = context.spec.state_ttl_ms() == 0 ? 0 : context.spec.state_ttl_ms() + kOutlivesGroupBy;
  StateLayout layout = {.key = config.key,
                        .item_key = {part::Bytes()},
                        .value = {part::Ordered("copies"), part::Columns(Numbered(call.argument_types, "value"))},
                        .call = config.place};
  const std::string suffix = fmt::format("-{}", config.place);
  WEIR_ASSIGN_OR_RETURN(MapState* const table,
                        context.state.DeclareMaps({"values" + suffix, config.key_type, layout, ttl}));
  GroupValues values(context.state, *table);
  values.expires_ = ttl != 0;
  values.is_settled_ = context.spec.has_group_aggregate();
  const Summary& summary = *call.function.summary;
  const bool picks_best = summary.order() == Summary::Order::kByValue && summary.reads() != Summary::Reads::kAll;
  // An operator has only so many tables.
  const bool has_room =
      context.spec.group_aggregate().calls_size() < kTablesOfEachKind / 2 || Reserve::IsStored(context.state, suffix);
  if (values.is_settled_ && picks_best && has_room) {
    layout.value.erase(layout.value.begin());
    WEIR_ASSIGN_OR_RETURN(values.reserve_, Reserve::Make(context, {suffix, config.key_type, layout, ttl}));
    values.greatest_is_best_ = summary.reads() == Summary::Reads::kLast;
  }
  return values;
}

Status GroupValues::Add(const BoundCall& call, const Batch& batch, const Keys& groups, const uint32_t* group_of_row,
                        Rows rows) {
  const std::vector<ColumnPtr> arguments = call.ArgumentsIn(batch);
  const bool by_value = call.function.summary->order() == Summary::Order::kByValue;
  EncodeRows(arguments, batch.size, rows_);
  if (by_value) EncodeKeys(arguments, batch.size, keys_);
  deferred_.clear();
  if (reserve_) {
    for (const uint32_t row : rows) deferred_.push_back({group_of_row[row], row, IsRetraction(batch.change(row))});
    return OkStatus();
  }
  WEIR_RETURN_IF_ERROR(maps_.Find(groups, by_value || !batch.changes.empty() ? Access::kWrite : Access::kAppend));
  const bool may_be_back = call.distinct && expires_;
  for (const uint32_t row : rows) {
    StateMap& map = maps_[group_of_row[row]];
    const bool leaves = IsRetraction(batch.change(row));
    // It is back because the table of DISTINCT values has let it expire.
    if (may_be_back && !leaves &&
        (by_value ? map.Find(keys_[row]) : FindArrived(map, rows_[row], call.argument_types)) != map.end()) {
      continue;
    }
    if (by_value) {
      Count(map, keys_[row], rows_[row], leaves ? -1 : 1);
    } else if (!leaves) {
      table_->Add(map, OrderedBytes(state_->NextSequence()), item_(OrderedBytes(1), rows_[row]));
    } else if (is_settled_ && !may_be_back && !IsSmall(map)) {
      deferred_.push_back({group_of_row[row], row, leaves});
    } else if (const auto item = FindArrived(map, rows_[row], call.argument_types); item != map.end()) {
      table_->Erase(map, item);
    }
  }
  return OkStatus();
}

void GroupValues::Count(StateMap& map, std::string_view key, std::string_view row, int64_t change) {
  const StateMap::Iterator item = map.Find(key);
  const int64_t count = change + (item == map.end() ? 0 : CountIn(*item));
  if (count > 0) {
    table_->Put(map, key, item_(OrderedBytes(count), row));
  } else if (item != map.end()) {
    table_->Erase(map, item);
  }
}

Status GroupValues::Settle(const BoundCall& call, const Keys& groups) {
  if (deferred_.empty()) return OkStatus();
  if (!std::ranges::is_sorted(deferred_, {}, &Deferred::group))
    std::ranges::sort(deferred_, {}, [](Deferred row) { return std::pair(row.group, row.row); });
  if (reserve_) {
    WEIR_RETURN_IF_ERROR(reserve_->Load(groups));
    WEIR_RETURN_IF_ERROR(maps_.Find(groups, Access::kWrite));
    are_maps_lost_ = false;
  }
  for (auto first = deferred_.begin(); first != deferred_.end();) {
    const auto end = std::find_if(first, deferred_.end(), [&](Deferred row) { return row.group != first->group; });
    const DeferredRows rows(std::exchange(first, end), end);
    WEIR_RETURN_IF_ERROR(reserve_ ? SettleBest(groups, rows) : EraseArrived(call.argument_types, groups, rows));
  }
  deferred_.clear();
  return reserve_ ? reserve_->Store() : OkStatus();
}

// One walk serves all of a batch's retractions.
Status GroupValues::EraseArrived(const Type& type, const Keys& groups, DeferredRows rows) {
  std::vector<std::string_view> views;
  for (const Deferred row : rows) views.push_back(rows_[row.row]);
  ByteRows leaving_forms;
  CanonicalForms(type, views, leaving_forms);
  absl::flat_hash_map<std::string_view, size_t> leaving;
  for (size_t i = 0; i < leaving_forms.size(); ++i) ++leaving[leaving_forms[i]];
  ByteRows forms;
  const MapWalk walk = {groups.group(rows[0].group), groups[rows[0].group]};
  return WalkMap(*state_, *table_, walk, [&](StateMap& map, MapItems items) {
    views.resize(items.size());
    std::ranges::transform(items, views.begin(), RowIn);
    CanonicalForms(type, views, forms);
    for (size_t i = 0; i < items.size(); ++i) {
      const auto found = leaving.find(forms[i]);
      if (found == leaving.end()) continue;
      table_->Erase(map, map.Find(items[i]->key()));
      if (--found->second == 0) leaving.erase(found);
    }
    return !leaving.empty();
  });
}

// No key is a prefix of another, so inverting their bytes reverses their order.
std::string_view GroupValues::Flip(std::string_view bytes) {
  if (!greatest_is_best_) return bytes;
  flipped_.resize(bytes.size());
  std::ranges::transform(bytes, flipped_.begin(), [](char byte) { return static_cast<char>(~byte); });
  return flipped_;
}

StatusOr<StateMap*> GroupValues::MapOf(const Keys& groups, size_t group) {
  if (!are_maps_lost_) return &maps_[group];
  one_group_.Clear();
  one_group_.AddFrom(groups, group);
  WEIR_RETURN_IF_ERROR(maps_.Find(one_group_, Access::kWrite));
  return &maps_[0];
}

Status GroupValues::SettleBest(const Keys& groups, DeferredRows rows) {
  const uint32_t group = rows[0].group;
  reserve_->Open(group);
  if (table_->has_read_much()) {
    WEIR_RETURN_IF_ERROR(state_->Maintain());
    are_maps_lost_ = true;
  }
  WEIR_ASSIGN_OR_RETURN(StateMap* const map, MapOf(groups, group));
  bool has_grown = false;
  for (const Deferred row : rows) {
    const std::string_view place = Flip(keys_[row.row]);
    if (reserve_->fence().empty() || place < reserve_->fence()) {
      Count(*map, keys_[row.row], rows_[row.row], row.leaves ? -1 : 1);
      has_grown |= !row.leaves;
    } else {
      WEIR_RETURN_IF_ERROR(reserve_->Add({place, rows_[row.row], row.leaves ? -1 : 1}));
    }
  }
  if (map->empty() && !reserve_->fence().empty()) {
    WEIR_RETURN_IF_ERROR(Refill(groups, group));
  } else if (has_grown &&
             std::ranges::next(map->begin(), 2 * (kBestValues + reserve_->spare()), map->end()) != map->end()) {
    WEIR_RETURN_IF_ERROR(CutBack(groups, group));
  }
  return reserve_->Close();
}

Status GroupValues::Refill(const Keys& groups, size_t group) {
  WEIR_ASSIGN_OR_RETURN(const std::span<const Reserve::Entry> entries, reserve_->TakeFirst(kBestValues));
  are_maps_lost_ = true;
  WEIR_ASSIGN_OR_RETURN(StateMap* const map, MapOf(groups, group));
  for (const Reserve::Entry& entry : entries)
    table_->Put(*map, Flip(entry.place), item_(OrderedBytes(entry.copies), entry.row));
  return OkStatus();
}

// The map may be of any size, as release 0.1 kept all values there.
Status GroupValues::CutBack(const Keys& groups, size_t group) {
  WEIR_ASSIGN_OR_RETURN(StateMap* const map, MapOf(groups, group));
  const int64_t kept = kBestValues + reserve_->spare();
  StateMap::Iterator best_to_go = greatest_is_best_ ? map->end() : map->begin();
  std::advance(best_to_go, greatest_is_best_ ? -kept - 1 : kept);
  const std::string bound((*best_to_go)->key());
  const std::string after_bound = bound + '\0';
  reserve_->SetFence(Flip(bound));
  MapWalk walk = {.group = groups.group(group), .key = groups[group], .erases = true};
  if (greatest_is_best_) {
    walk.until = after_bound;
  } else {
    walk.from = bound;
  }
  are_maps_lost_ = true;
  return WalkMap(*state_, *table_, walk, [&](StateMap& /*map*/, MapItems items) -> StatusOr<bool> {
    for (const MapItem* item : items)
      WEIR_RETURN_IF_ERROR(reserve_->Add({Flip(item->key()), RowIn(item), CountIn(item)}));
    return true;
  });
}

StatusOr<ColumnPtr> GroupValues::Result(const BoundCall& call, const Keys& groups, Rows wanted) {
  WEIR_RETURN_IF_ERROR(maps_.Find(groups, Access::kRead));
  const Summary& summary = *call.function.summary;
  std::vector<std::string_view> rows;
  std::vector<int64_t> counts;
  std::vector<Range> ranges;
  const auto take = [&](const StateMap::Iterator& item) {
    table_->Renew(item);
    rows.push_back(RowIn(*item));
    counts.push_back(CountIn(*item));
  };
  for (const uint32_t group : wanted) {
    const StateMap& map = maps_[group];
    const auto offset = static_cast<uint32_t>(rows.size());
    if (summary.reads() == Summary::Reads::kAll) {
      for (auto item = map.begin(); item != map.end(); ++item) take(item);
    } else if (!map.empty()) {
      take(summary.reads() == Summary::Reads::kFirst ? map.begin() : std::prev(map.end()));
    }
    ranges.push_back({offset, static_cast<uint32_t>(rows.size() - offset)});
  }
  return summary.Compute({DecodeBatch(call.argument_types, rows).columns, counts, ranges});
}

Status GroupValues::Clear(const Keys& groups) {
  WEIR_RETURN_IF_ERROR(maps_.Find(groups, Access::kRead));
  for (size_t group = 0; group < groups.size(); ++group)
    WEIR_RETURN_IF_ERROR(maps_.EraseWhile(group, "", [](const StateMap::Iterator& /*item*/) { return true; }));
  if (!reserve_) return OkStatus();
  WEIR_RETURN_IF_ERROR(reserve_->Load(groups));
  for (size_t group = 0; group < groups.size(); ++group) {
    reserve_->Open(group);
    WEIR_RETURN_IF_ERROR(reserve_->Clear());
    WEIR_RETURN_IF_ERROR(reserve_->Close());
  }
  return reserve_->Store();
}

}  // namespace weir
