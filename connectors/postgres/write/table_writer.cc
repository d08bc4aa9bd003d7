#include "connectors/postgres/write/table_writer.h"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace weir::jdbc {
namespace {

// Whatever the options say.
constexpr size_t kMostBufferedBytes = 16 << 20;

}  // namespace

TableWriter::TableWriter(const Table& table, FileSystem& files, const WriteRequest& request)
    : link_(table, files, request),
      next_{.attempt = request.attempt, .subtask = request.subtask},
      buffer_(table.row_type) {}

Status TableWriter::Write(const Batch& batch) {
  const bool hurries = !defers();
  if (hurries && flush_at_ == kMaxTime && table().flush_interval > 0)
    flush_at_ = SaturatingAdd(WallMillis(), table().flush_interval);
  buffer_.AppendBatch(batch);
  batch.RowSizes(sizes_);
  buffered_bytes_ = std::accumulate(sizes_.begin(), sizes_.end(), buffered_bytes_ + batch.size);
  const bool full = hurries && table().flush_rows > 0 && buffer_.size() >= table().flush_rows;
  return full || buffered_bytes_ >= kMostBufferedBytes ? FlushBuffer() : OkStatus();
}

Status TableWriter::FlushBuffer() {
  buffered_bytes_ = 0;
  flush_at_ = kMaxTime;
  return buffer_.size() == 0 ? OkStatus() : Flush(buffer_.Finish());
}

void TableWriter::SetAside(RefusedRows& rows) { std::ranges::move(rows.Take(), std::back_inserter(letters_)); }

Status TableWriter::Defer(const ChangeFile& file) {
  WEIR_RETURN_IF_ERROR(link_.pending().Add(next_, file));
  parcels_.push_back(next_);
  ++next_.number;
  return OkStatus();
}

v1::PostgresSinkItem TableWriter::PrepareParcels(uint64_t checkpoint) {
  next_.epoch = prepared_.emplace_back(checkpoint);
  v1::PostgresSinkItem item;
  for (const Parcel& parcel : parcels_) {
    v1::PostgresSinkItem::Parcel& stored = *item.add_parcels();
    stored.set_attempt(parcel.attempt);
    stored.set_epoch(parcel.epoch);
    stored.set_subtask(parcel.subtask);
    stored.set_number(parcel.number);
  }
  return item;
}

std::vector<Parcel> TableWriter::TakeCovered(uint64_t checkpoint) {
  const auto later = std::ranges::upper_bound(prepared_, static_cast<int64_t>(checkpoint));
  if (later == prepared_.begin()) return {};
  const auto uncovered = std::ranges::lower_bound(parcels_, *std::prev(later), {}, &Parcel::epoch);
  std::vector<Parcel> covered(parcels_.begin(), uncovered);
  parcels_.erase(parcels_.begin(), uncovered);
  prepared_.erase(prepared_.begin(), later);
  return covered;
}

}  // namespace weir::jdbc
