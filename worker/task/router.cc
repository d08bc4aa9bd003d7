#include "worker/task/router.h"

#include <algorithm>
#include <utility>

namespace weir {

Router::Router(const v1::Edge& edge, const Type& row_type, std::span<OutputChannel* const> channels, uint32_t subtask,
               uint32_t key_group_count, size_t batch_rows, Backpressure& backpressure)
    : partitioning_(edge.partitioning()),
      key_columns_(edge.keys().begin(), edge.keys().end()),
      to_all_(edge.has_to_all() ? std::optional(edge.to_all()) : std::nullopt),
      batch_rows_(batch_rows),
      backpressure_(backpressure),
      turn_(subtask),
      keys_(key_group_count) {
  for (OutputChannel* channel : channels) targets_.push_back({channel, BatchBuilder(row_type)});
  for (uint32_t group = 0; group < key_group_count; ++group)
    owners_.push_back(OwnerOf(group, key_group_count, channels.size()));
}

Status Router::Route(const Batch& batch) {
  batch.RowSizes(sizes_);
  if (partitioning_ == v1::Edge::HASH && targets_.size() > 1 && !key_columns_.empty()) return RouteByKey(batch);
  while (all_rows_.size() < batch.size) all_rows_.push_back(all_rows_.size());
  const Rows rows = Rows(all_rows_).first(batch.size);
  if (partitioning_ == v1::Edge::BROADCAST) {
    for (Target& target : targets_) WEIR_RETURN_IF_ERROR(Append(target, batch, rows));
    return OkStatus();
  }
  const size_t chosen = partitioning_ == v1::Edge::REBALANCE ? turn_++ % targets_.size() : 0;
  return Append(targets_[chosen], batch, rows);
}

Status Router::RouteByKey(const Batch& batch) {
  keys_.Encode(batch, key_columns_);
  for (Target& target : targets_) target.rows.clear();
  const bool* to_all = to_all_ ? batch.column(*to_all_).values<bool>() : nullptr;
  for (uint32_t row = 0; row < batch.size; ++row) {
    if (to_all != nullptr && to_all[row]) [[unlikely]] {
      for (Target& target : targets_) target.rows.push_back(row);
    } else {
      targets_[owners_[keys_.group(row)]].rows.push_back(row);
    }
  }
  for (Target& target : targets_) WEIR_RETURN_IF_ERROR(Append(target, batch, target.rows));
  return OkStatus();
}

Status Router::Append(Target& target, const Batch& batch, Rows rows) {
  while (!rows.empty()) {
    const Portion portion = WhatFits(target, batch, rows);
    target.buffer.AppendRows(batch, rows.first(portion.rows));
    target.bytes = portion.total_bytes;
    rows = rows.subspan(portion.rows);
    const bool is_full = !rows.empty() || target.buffer.size() >= batch_rows_;
    if (is_full) WEIR_RETURN_IF_ERROR(Send(target));
  }
  return OkStatus();
}

Router::Portion Router::WhatFits(const Target& target, const Batch& batch, Rows rows) const {
  const size_t most_rows = std::min(rows.size(), batch_rows_ - target.buffer.size());
  const size_t most_bytes = target.channel->buffer_bytes();
  size_t count = 0;
  size_t bytes = target.bytes;
  for (; count < most_rows; ++count) {
    const size_t size = sizes_[rows[count]];
    // A row that is larger than a buffer travels alone.
    if (bytes > 0 && bytes + size > most_bytes) break;
    bytes += size;
  }
  const bool cuts_update = count > 0 && count < rows.size() && batch.change(rows[count - 1]) == Change::kUpdateBefore &&
                           batch.change(rows[count]) == Change::kUpdateAfter;
  if (!cuts_update) return {count, bytes};
  // Its -U alone would delete the key from an upsert sink. So it waits for the next buffer, or overfills an empty one.
  const bool is_first = target.buffer.size() + count == 1;
  return is_first ? Portion{count + 1, bytes + sizes_[rows[count]]}
                  : Portion{count - 1, bytes - sizes_[rows[count - 1]]};
}

Status Router::Flush() {
  for (Target& target : targets_) {
    if (target.buffer.size() > 0) WEIR_RETURN_IF_ERROR(Send(target));
  }
  return OkStatus();
}

void Router::Announce(const Element& element) {
  for (const Target& target : targets_) target.channel->Send(element);
}

Status Router::Send(Target& target) {
  const size_t bytes = std::exchange(target.bytes, 0);
  target.channel->Send({.batch = target.buffer.Finish(), .bytes = bytes});
  return target.channel->HasRoom() ? OkStatus() : backpressure_.AwaitRoom(*target.channel, bytes);
}

}  // namespace weir
