#include "worker/task/router.h"

#include <algorithm>
#include <map>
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
  std::map<OutputChannel*, Outlet*> known;
  for (OutputChannel* channel : channels) {
    Outlet*& outlet = known[channel];
    if (outlet != nullptr && partitioning_ == v1::Edge::BROADCAST) continue;
    if (outlet == nullptr) outlet = &outlets_.emplace_back(Outlet{channel, BatchBuilder(row_type)});
    targets_.push_back({outlet, static_cast<uint32_t>(outlet->rows_of_reader.size())});
    outlet->rows_of_reader.push_back(0);
  }
  for (uint32_t group = 0; group < key_group_count; ++group)
    owners_.push_back(OwnerOf(group, key_group_count, channels.size()));
}

Status Router::Route(const Batch& batch) {
  batch.RowSizes(sizes_);
  if (partitioning_ == v1::Edge::HASH && targets_.size() > 1 && !key_columns_.empty()) return RouteByKey(batch);
  while (all_rows_.size() < batch.size) all_rows_.push_back(all_rows_.size());
  const Rows rows = Rows(all_rows_).first(batch.size);
  if (partitioning_ == v1::Edge::BROADCAST) {
    for (const Target& target : targets_) WEIR_RETURN_IF_ERROR(Append(target, batch, rows));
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
  for (const Target& target : targets_) WEIR_RETURN_IF_ERROR(Append(target, batch, target.rows));
  return OkStatus();
}

Status Router::Append(const Target& target, const Batch& batch, Rows rows) {
  Outlet& outlet = *target.outlet;
  size_t& own_rows = outlet.rows_of_reader[target.reader];
  while (!rows.empty()) {
    const Portion portion = WhatFits(target, batch, rows);
    if (outlet.rows_of_reader.size() > 1 && portion.rows > 0) {
      outlet.runs.push_back({.reader = target.reader,
                             .first = static_cast<uint32_t>(outlet.buffer.size()),
                             .count = static_cast<uint32_t>(portion.rows),
                             .bytes = static_cast<uint32_t>(portion.total_bytes - outlet.bytes)});
    }
    outlet.buffer.AppendRows(batch, rows.first(portion.rows));
    outlet.bytes = portion.total_bytes;
    own_rows += portion.rows;
    rows = rows.subspan(portion.rows);
    const bool is_full = !rows.empty() || own_rows >= batch_rows_;
    if (is_full) WEIR_RETURN_IF_ERROR(Send(outlet));
  }
  return OkStatus();
}

Router::Portion Router::WhatFits(const Target& target, const Batch& batch, Rows rows) const {
  const Outlet& outlet = *target.outlet;
  const size_t most_rows = std::min(rows.size(), batch_rows_ - outlet.rows_of_reader[target.reader]);
  const size_t most_bytes = outlet.channel->buffer_bytes();
  size_t count = 0;
  size_t bytes = outlet.bytes;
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
  const bool is_first = outlet.buffer.size() + count == 1;
  return is_first ? Portion{count + 1, bytes + sizes_[rows[count]]}
                  : Portion{count - 1, bytes - sizes_[rows[count - 1]]};
}

Status Router::Flush() {
  for (Outlet& outlet : outlets_) {
    if (outlet.buffer.size() > 0) WEIR_RETURN_IF_ERROR(Send(outlet));
  }
  return OkStatus();
}

void Router::Announce(const Element& element) {
  for (const Outlet& outlet : outlets_) outlet.channel->Send(element);
}

Status Router::Send(Outlet& outlet) {
  const size_t bytes = std::exchange(outlet.bytes, 0);
  std::ranges::fill(outlet.rows_of_reader, 0);
  std::ranges::sort(outlet.runs, {}, [](const RowRun& run) { return std::pair(run.reader, run.first); });
  outlet.channel->Send({.batch = outlet.buffer.Finish(), .bytes = bytes, .runs = std::exchange(outlet.runs, {})});
  return outlet.channel->HasRoom() ? OkStatus() : backpressure_.AwaitRoom(*outlet.channel, bytes);
}

}  // namespace weir
