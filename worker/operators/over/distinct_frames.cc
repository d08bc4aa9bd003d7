#include "worker/operators/over/distinct_frames.h"

#include <algorithm>

#include "worker/operators/rows/row_bytes.h"

namespace weir {

StatusOr<DistinctFrames> DistinctFrames::Make(OperatorContext& context, const Type& key_type,
                                              const AggregateCalls& calls) {
  DistinctFrames frames(context.key_group_count);
  std::vector<Field> keys = {{"partition", key_type}};
  for (const BoundCall& call : calls.calls()) {
    if (MethodOf(call) == FrameMethod::kSlide)
      keys.push_back({fmt::format("value_{}", keys.size()), Numbered(call.argument_types, "argument")});
  }
  if (keys.size() == 1) return frames;
  // A row is read a moment before the count of its value, and could not take that out of the fold once it had expired.
  constexpr Millis kCountsOutliveRowsBy = 1000;
  Millis ttl = context.spec.state_ttl_ms();
  if (ttl != 0 && context.spec.over().frame().has_lower()) ttl = SaturatingAdd(ttl, kCountsOutliveRowsBy);
  const TableDescriptor table = {"frame-values", Type::Row(std::move(keys)),
                                 StateLayout{.value = {part::Ordered("copies")}}, ttl};
  WEIR_ASSIGN_OR_RETURN(frames.counts_, context.state.DeclareValues(table));
  return frames;
}

void DistinctFrames::ListEvents(const BoundCall& call, const Batch& rows, const Moves& moves) {
  std::vector<uint32_t> chosen;
  FirstRowNumbers(rows.size, chosen);
  call.Choose(rows, chosen);
  std::vector<uint8_t> counts_row(rows.size);
  for (const uint32_t row : chosen) counts_row[row] = 1;

  event_rows_.clear();
  event_frames_.clear();
  changes_.clear();
  Range held;
  for (uint32_t i = 0; i < moves.frames.size(); ++i) {
    const auto list = [&](uint32_t first, uint32_t end, Change change) {
      for (uint32_t row = first; row < end; ++row) {
        if (counts_row[row] == 0) continue;
        event_rows_.push_back(row);
        event_frames_.push_back(i);
        changes_.push_back(change);
      }
    };
    if (i == 0 || moves.owner_of_frame[i] != moves.owner_of_frame[i - 1]) held = moves.held[moves.owner_of_frame[i]];
    const Range frame = moves.frames[i];
    list(std::max(EndOf(held), frame.offset), EndOf(frame), Change::kInsert);
    list(held.offset, std::min(EndOf(held), frame.offset), Change::kDelete);
    held = frame;
  }
}

Status DistinctFrames::CountEvents(std::vector<uint32_t>& decisive) {
  distinct_.Build(keys_);
  WEIR_RETURN_IF_ERROR(counts_->Find(distinct_.keys(), Access::kWrite, handles_));
  copies_.resize(handles_.size());
  for (size_t i = 0; i < handles_.size(); ++i)
    copies_[i] = handles_[i].exists() ? LoadOrdered(handles_[i].value().data()) : 0;
  for (uint32_t event = 0; event < changes_.size(); ++event) {
    int64_t& copies = copies_[distinct_.ids()[event]];
    const bool was_there = copies > 0;
    // A value that leaves may have expired.
    copies = changes_[event] == Change::kInsert ? copies + 1 : std::max<int64_t>(copies - 1, 0);
    if (was_there != (copies > 0)) decisive.push_back(event);
  }
  for (size_t i = 0; i < handles_.size(); ++i) {
    if (copies_[i] > 0) {
      counts_->Put(handles_[i], OrderedBytes(copies_[i]));
    } else if (handles_[i].exists()) {
      counts_->Erase(handles_[i]);
    }
  }
  return OkStatus();
}

// Each frame's state is that of the one before, and the values that came and went.
StatusOr<FoldColumns> DistinctFrames::Move(const BoundCall& call, const Batch& rows, const Moves& moves) {
  ListEvents(call, rows, moves);
  const Batch arguments = rows.Select(call.arguments).Take(event_rows_);
  EncodeKeys(arguments.columns, arguments.size, values_);
  const OrderedBytes which_call(static_cast<int64_t>(call.first_state));
  keys_.Clear();
  for (size_t event = 0; event < arguments.size; ++event) {
    const uint32_t owner = moves.owner_of_frame[event_frames_[event]];
    keys_.Add(moves.owners.group(owner), moves.owners[owner], which_call, values_[event]);
  }
  std::vector<uint32_t> decisive;
  WEIR_RETURN_IF_ERROR(CountEvents(decisive));

  const Fold& fold = *call.function.fold;
  FoldColumns state = EmptyFolds(call, moves.frames.size());
  fold.Add(state, {arguments.columns, decisive, event_frames_.data(), changes_.data()});
  Merges starts;
  Merges merges;
  for (uint32_t i = 0; i < moves.frames.size(); ++i) {
    const uint32_t owner = moves.owner_of_frame[i];
    i > 0 && owner == moves.owner_of_frame[i - 1] ? merges.Add(i - 1, i) : starts.Add(owner, i);
  }
  fold.Merge(state, moves.state, starts.from, starts.to);
  merges.Run(fold, state);
  return state;
}

}  // namespace weir
