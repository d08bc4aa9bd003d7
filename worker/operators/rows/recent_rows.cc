#include "worker/operators/rows/recent_rows.h"

#include <algorithm>

namespace weir {

StatusOr<RecentRows> RecentRows::Make(OperatorContext& context, const Type& key_type, const Type& note_type) {
  RecentRows recent(context);
  const StateLayout layout = {.key = {part::Keys(key_type)},
                              .item_key = {part::Number()},
                              .value = {part::Number(), part::Row(context.input_types[0])},
                              .note = part::Opaque(note_type),
                              .input = 0};
  WEIR_ASSIGN_OR_RETURN(recent.table_,
                        context.state.DeclareMaps({"recent-rows", key_type, layout, context.spec.state_ttl_ms()}));
  return recent;
}

Status RecentRows::Load(const Keys& keys, const Batch& batch, std::span<const Millis> times) {
  by_key_.Build(keys);
  WEIR_RETURN_IF_ERROR(table_->Find(by_key_.keys(), Access::kWrite, maps_));
  EncodeRows(batch.columns, batch.size, encoded_);
  views_.clear();
  times_.clear();
  runs_.resize(by_key_.size());
  for (size_t key = 0; key < by_key_.size(); ++key) {
    runs_[key].first = views_.size();
    for (auto item = maps_[key]->UpperBound(""); item != maps_[key]->end(); ++item) {
      times_.push_back(LoadOrdered((*item)->value().data()));
      views_.push_back((*item)->value().substr(OrderedBytes::kSize));
    }
    runs_[key].first_new = views_.size();
    for (const uint32_t row : batch.size == 0 ? Rows() : by_key_.rows(key)) {
      times_.push_back(times[row]);
      views_.push_back(encoded_[row]);
    }
    runs_[key].end = views_.size();
  }
  std::vector<std::string_view> consumed = views_;
  rows_ = DecodeBatch(context_->input_types[0], consumed);
  return OkStatus();
}

std::string_view RecentRows::note(size_t key) const {
  const StateMap& map = *maps_[key];
  return map.empty() || !(*map.begin())->key().empty() ? "" : (*map.begin())->value();
}

void RecentRows::Keep(size_t key, uint32_t first, std::string_view note) {
  StateMap& map = *maps_[key];
  const Run& run = runs_[key];
  auto item = map.UpperBound("");
  for (uint32_t row = run.first; row < std::min(first, run.first_new); ++row) item = table_->Erase(map, item);
  for (uint32_t row = std::max(first, run.first_new); row < run.end; ++row) {
    table_->Put(map, OrderedBytes(context_->state.NextSequence()), item_(OrderedBytes(times_[row]), views_[row]));
  }
  if (!note.empty()) {
    table_->Put(map, "", note);
  } else if (const auto old = map.Find(""); old != map.end()) {
    table_->Erase(map, old);
  }
}

}  // namespace weir
