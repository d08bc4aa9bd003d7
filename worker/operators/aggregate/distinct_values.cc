#include "worker/operators/aggregate/distinct_values.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "common/base/bytes.h"
#include "worker/operators/rows/packed_rows.h"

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
  WEIR_ASSIGN_OR_RETURN(values.counts_, context.state.DeclareValues({name, key_type, counts, config.ttl}));
  if (config.clearable) {
    const StateLayout index = {.value = {part::Opaque(key_type)}, .call = members[0], .is_shared = true};
    WEIR_ASSIGN_OR_RETURN(values.index_, context.state.DeclareMaps({name + "-index", config.key_type, index}));
  }
  values.arguments_ = call.arguments;
  values.members_ = std::move(members);
  values.retracts_ = config.retracts;
  return values;
}

Status DistinctValues::Filter(const Batch& batch, const Keys& groups, const uint32_t* group_of_row,
                              std::span<std::vector<uint32_t>> chosen) {
  EncodeKeys(batch.Select(arguments_).columns, batch.size, values_);
  keys_.Clear();
  for (size_t row = 0; row < batch.size; ++row)
    keys_.Add(groups.group(group_of_row[row]), groups[group_of_row[row]], values_[row]);
  distinct_.Build(keys_);
  WEIR_RETURN_IF_ERROR(counts_->Find(distinct_.keys(), Access::kWrite, handles_));

  const size_t width = members_.size();
  tallies_.assign(handles_.size() * width, 0);
  changed_.assign(handles_.size(), 0);
  for (size_t key = 0; key < handles_.size(); ++key) {
    const char* stored = handles_[key].value().data();
    for (size_t i = 0; i < width && handles_[key].exists(); ++i)
      tallies_[(key * width) + i] = retracts_ ? Load<int64_t>(stored + (i * 8)) : stored[i];
  }
  for (size_t i = 0; i < width; ++i) {
    std::erase_if(chosen[members_[i]], [&](uint32_t row) {
      const uint32_t key = distinct_.ids()[row];
      int64_t& tally = tallies_[(key * width) + i];
      const bool leaves = IsRetraction(batch.change(row));
      if (leaves ? tally == 0 : tally > 0 && !retracts_) return true;
      changed_[key] = 1;
      return leaves ? --tally > 0 : ++tally > 1;
    });
  }

  fresh_.clear();
  for (size_t key = 0; key < handles_.size(); ++key) {
    if (changed_[key] == 0) continue;
    const std::span tallies(&tallies_[key * width], width);
    if (std::ranges::all_of(tallies, [](int64_t tally) { return tally == 0; })) {
      counts_->Erase(handles_[key]);
      continue;
    }
    if (!handles_[key].exists()) fresh_.push_back(distinct_.first_rows()[key]);
    scratch_.Clear();
    for (const int64_t& tally : tallies)
      scratch_.Append({reinterpret_cast<const char*>(&tally), retracts_ ? sizeof(tally) : 1});
    counts_->Put(handles_[key], scratch_.view());
  }
  return index_ != nullptr ? Remember(groups, group_of_row) : OkStatus();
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

Status DistinctValues::Clear(const Keys& groups) {
  WEIR_RETURN_IF_ERROR(index_->Find(groups, Access::kRead, maps_));
  keys_.Clear();
  for (size_t group = 0; group < groups.size(); ++group) {
    WEIR_RETURN_IF_ERROR(ForEachPackedRow(*maps_[group], [&](std::string_view key) {
      keys_.Add(groups.group(group), key);
      return OkStatus();
    }));
    index_->Clear(*maps_[group]);
  }
  WEIR_RETURN_IF_ERROR(counts_->Find(keys_, Access::kAppend, handles_));
  for (const ValueState::Handle handle : handles_) counts_->Erase(handle);
  return OkStatus();
}

}  // namespace weir
