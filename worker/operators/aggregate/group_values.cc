#include "worker/operators/aggregate/group_values.h"

#include <algorithm>

#include "common/data/canonical.h"

namespace weir {
namespace {

int64_t CountIn(const MapItem* item) { return LoadOrdered(item->value().data()); }
std::string_view RowIn(const MapItem* item) { return item->value().substr(OrderedBytes::kSize); }

// The first item whose value equals `row`, which is in the row encoding of `type`.
StateMap::Iterator FindArrived(const StateMap& map, std::string_view row, const Type& type) {
  const auto same = std::ranges::find(map, row, RowIn);
  if (same != map.end() || !HasEqualForms(type)) return same;
  std::vector<std::string_view> rows = {row};
  for (const MapItem* item : map) rows.push_back(RowIn(item));
  ByteRows canonical;
  EncodeCanonicalRows(DecodeBatch(type, rows).columns, rows.size(), canonical);
  auto item = map.begin();
  for (size_t i = 1; i < rows.size() && canonical[i] != canonical[0]; ++i) ++item;
  return item;
}

}  // namespace

StatusOr<GroupValues> GroupValues::Make(OperatorContext& context, const Config& config, const BoundCall& call) {
  GroupValues values(context.state);
  constexpr Millis kOutlivesGroupBy = 1000;
  const Millis ttl = context.spec.state_ttl_ms();
  values.expires_ = ttl != 0;
  const StateLayout layout = {.key = config.key,
                              .item_key = {part::Bytes()},
                              .value = {part::Ordered("copies"), part::Columns(Numbered(call.argument_types, "value"))},
                              .call = config.place};
  WEIR_ASSIGN_OR_RETURN(values.table_,
                        context.state.DeclareMaps({fmt::format("values-{}", config.place), config.key_type, layout,
                                                   ttl == 0 ? 0 : ttl + kOutlivesGroupBy}));
  return values;
}

Status GroupValues::Add(const BoundCall& call, const Batch& batch, const Keys& groups, const uint32_t* group_of_row,
                        Rows rows) {
  WEIR_RETURN_IF_ERROR(table_->Find(groups, Access::kWrite, maps_));
  const std::vector<ColumnPtr> arguments = call.ArgumentsIn(batch);
  const bool by_value = call.function.summary->order() == Summary::Order::kByValue;
  EncodeRows(arguments, batch.size, rows_);
  if (by_value) EncodeKeys(arguments, batch.size, keys_);
  for (const uint32_t row : rows) {
    StateMap& map = *maps_[group_of_row[row]];
    const bool leaves = IsRetraction(batch.change(row));
    // It is back because the table of DISTINCT values has let it expire.
    if (call.distinct && expires_ && !leaves &&
        (by_value ? map.Find(keys_[row]) : FindArrived(map, rows_[row], call.argument_types)) != map.end()) {
      continue;
    }
    if (by_value) {
      Count(map, keys_[row], rows_[row], leaves ? -1 : 1);
    } else if (!leaves) {
      table_->Put(map, OrderedBytes(state_->NextSequence()), item_(OrderedBytes(1), rows_[row]));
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

StatusOr<ColumnPtr> GroupValues::Result(const BoundCall& call, const Keys& groups, Rows wanted) {
  WEIR_RETURN_IF_ERROR(table_->Find(groups, Access::kRead, maps_));
  const Summary& summary = *call.function.summary;
  std::vector<std::string_view> rows;
  std::vector<int64_t> counts;
  std::vector<Range> ranges;
  for (const uint32_t group : wanted) {
    const StateMap& map = *maps_[group];
    const auto first = map.empty() || summary.reads() != Summary::Reads::kLast ? map.begin() : std::prev(map.end());
    const auto end = map.empty() || summary.reads() != Summary::Reads::kFirst ? map.end() : std::next(first);
    const auto offset = static_cast<uint32_t>(rows.size());
    for (auto item = first; item != end; ++item) {
      table_->Renew(item);
      rows.push_back(RowIn(*item));
      counts.push_back(CountIn(*item));
    }
    ranges.push_back({offset, static_cast<uint32_t>(rows.size() - offset)});
  }
  return summary.Compute({DecodeBatch(call.argument_types, rows).columns, counts, ranges});
}

Status GroupValues::Clear(const Keys& groups) {
  WEIR_RETURN_IF_ERROR(table_->Find(groups, Access::kRead, maps_));
  for (StateMap* map : maps_) table_->Clear(*map);
  return OkStatus();
}

}  // namespace weir
