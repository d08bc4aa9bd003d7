#include "worker/operators/aggregate/distinct_values.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "common/base/bytes.h"
#include "worker/operators/rows/drained_rows.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {

StatusOr<DistinctValues> DistinctValues::Make(OperatorContext& context, const Config& config, const BoundCall& call,
                                              std::vector<size_t> members) {
  DistinctValues values(context);
  const Type key_type = Type::Row({{"group", config.key_type}, {"value", call.argument_types}});
  const std::string name = fmt::format("distinct-{}", members[0]);
  const Field tally = {"count", config.retracts ? Type::BigInt() : Type::Boolean()};
  StateLayout counts = {.key = config.key,
                        .value = {part::Tallies(Type::Row(std::vector(members.size(), tally)))},
                        .call = members[0],
                        .is_shared = true};
  counts.key.push_back(part::Keys(Numbered(call.argument_types, "value")));
  const TableDescriptor table = {
      .name = name, .key_type = key_type, .layout = counts, .ttl = config.ttl, .own_clock = config.end == End::kWindow};
  WEIR_ASSIGN_OR_RETURN(values.counts_, context.state.DeclareValues(table));
  if (config.end == End::kClear) {
    const StateLayout index = {.value = {part::Opaque(key_type)}, .call = members[0], .is_shared = true};
    WEIR_ASSIGN_OR_RETURN(values.index_, context.state.DeclareMaps({name + "-index", config.key_type, index}));
  }
  values.arguments_ = call.arguments;
  values.members_ = std::move(members);
  values.retracts_ = config.retracts;
  values.end_ = config.end;
  values.tallies_.resize(values.members_.size() * (config.retracts ? sizeof(int64_t) : 1));
  return values;
}

void DistinctValues::FindNewRows(size_t group_count, std::span<const uint32_t> group_of_row,
                                 const int64_t* row_counts) {
  is_new_.clear();
  // Retractions and a TTL can take a group away before all its values.
  if (counts_->is_all_in_memory() || retracts_ || context_->spec.state_ttl_ms() != 0) return;
  earlier_rows_.assign(row_counts, row_counts + group_count);
  for (const uint32_t group : group_of_row) --earlier_rows_[group];
  for (const uint32_t group : group_of_row) is_new_.push_back(earlier_rows_[group] == 0 ? 1 : 0);
}

template <typename Tally>
Tally DistinctValues::Count(uint32_t row, size_t member, Tally change, std::string_view group) {
  const ValueState::Handle handle = handles_[row];
  if (handle.exists()) {
    CopyBytes(handle.value(), tallies_.data());
  } else {
    std::ranges::fill(tallies_, 0);
    if (index_ != nullptr) fresh_.push_back(row);
  }
  char* const place = &tallies_[member * sizeof(Tally)];
  const auto tally = static_cast<Tally>(Load<Tally>(place) + change);
  Store(place, tally);
  if (tally == 0 && tallies_.find_first_not_of('\0') == std::string::npos) {
    counts_->Erase(handle);
  } else if (end_ == End::kWindow) {
    counts_->Put(handle, tallies_, LastOfWindow(group));
  } else {
    counts_->Put(handle, tallies_);
  }
  return tally;
}

Status DistinctValues::Filter(const Batch& batch, const Keys& groups, const uint32_t* group_of_row,
                              const int64_t* row_counts, std::span<std::vector<uint32_t>> chosen) {
  EncodeKeys(batch.Select(arguments_).columns, batch.size, values_);
  keys_.Clear();
  for (size_t row = 0; row < batch.size; ++row)
    keys_.Add(groups.group(group_of_row[row]), groups[group_of_row[row]], values_[row]);
  FindNewRows(groups.size(), {group_of_row, batch.size}, row_counts);
  WEIR_RETURN_IF_ERROR(counts_->Find(keys_, is_new_, handles_));

  fresh_.clear();
  for (size_t member = 0; member < members_.size(); ++member) {
    std::erase_if(chosen[members_[member]], [&](uint32_t row) {
      const ValueState::Handle handle = handles_[row];
      if (!retracts_) {
        if (handle.exists() && handle.value()[member] != 0) return true;
        Count<int8_t>(row, member, 1, groups[group_of_row[row]]);
        return false;
      }
      if (!IsRetraction(batch.change(row))) return Count<int64_t>(row, member, 1, groups[group_of_row[row]]) > 1;
      if (!handle.exists() || Load<int64_t>(&handle.value()[member * sizeof(int64_t)]) == 0) return true;
      return Count<int64_t>(row, member, -1, groups[group_of_row[row]]) > 0;
    });
  }
  return fresh_.empty() ? OkStatus() : Remember(groups, group_of_row);
}

Status DistinctValues::Remember(const Keys& groups, const uint32_t* group_of_row) {
  WEIR_RETURN_IF_ERROR(index_->Find(groups, Access::kAppend, maps_));
  std::ranges::sort(fresh_, {}, [&](uint32_t row) { return group_of_row[row]; });
  for (size_t first = 0, end = 0; first < fresh_.size(); first = end) {
    const uint32_t group = group_of_row[fresh_[first]];
    while (end < fresh_.size() && group_of_row[fresh_[end]] == group) ++end;
    AppendPackedRows(context_->state, *index_, *maps_[group], keys_.bytes(), Rows(fresh_).subspan(first, end - first),
                     scratch_);
  }
  return OkStatus();
}

void DistinctValues::ExpireUpTo(Millis passed) {
  if (end_ == End::kWindow) counts_->ExpireUpTo(passed);
}

Status DistinctValues::Clear(const Keys& groups) {
  if (index_ == nullptr) return OkStatus();
  keys_.Clear();
  const auto take = [&](size_t group, std::string_view key) { keys_.Add(groups.group(group), key); };
  return DrainPackedRows(context_->state, *index_, groups, take, [&] {
    WEIR_RETURN_IF_ERROR(counts_->Find(keys_, Access::kAppend, handles_));
    for (const ValueState::Handle handle : handles_) counts_->Erase(handle);
    keys_.Clear();
    return OkStatus();
  });
}

}  // namespace weir
