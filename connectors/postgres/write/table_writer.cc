#include "connectors/postgres/write/table_writer.h"

#include <numeric>

#include "common/base/bytes.h"

namespace weir::jdbc {
namespace {

// Whatever the options say.
constexpr size_t kMostBufferedBytes = 16 << 20;

}  // namespace

TableWriter::TableWriter(std::shared_ptr<const Table> table, FileSystem& files, const WriteRequest& request)
    : table_(std::move(table)),
      directory_(fmt::format("{}/jdbc-{:016x}", request.checkpoint_dir, HashBytes(request.operator_uid))),
      fence_(files, directory_ + "/attempts", request),
      pending_(files, directory_, request, /*jointly=*/!table_->primary_key.empty()),
      session_(*table_, request.zone,
               [this, zone = request.zone, updating = request.updating](Connection& connection) {
                 ++connections_;
                 WEIR_RETURN_IF_ERROR(fence_.Enter(connection));
                 WEIR_ASSIGN_OR_RETURN(rows_, RowWriter::Make(connection, *table_, zone, updating));
                 return OkStatus();
               }),
      buffer_(table_->row_type) {}

Status TableWriter::Write(const Batch& batch) {
  const bool hurries = !defers();
  if (hurries && flush_at_ == kMaxTime && table_->flush_interval > 0)
    flush_at_ = SaturatingAdd(WallMillis(), table_->flush_interval);
  buffer_.AppendBatch(batch);
  batch.RowSizes(sizes_);
  buffered_bytes_ = std::accumulate(sizes_.begin(), sizes_.end(), buffered_bytes_ + batch.size);
  const bool full = hurries && table_->flush_rows > 0 && buffer_.size() >= table_->flush_rows;
  return full || buffered_bytes_ >= kMostBufferedBytes ? FlushBuffer() : OkStatus();
}

Status TableWriter::FlushBuffer() {
  buffered_bytes_ = 0;
  flush_at_ = kMaxTime;
  return buffer_.size() == 0 ? OkStatus() : Flush(buffer_.Finish());
}

Status TableWriter::RunAlone(const Session::Work& work) {
  return Run([&](Connection& connection) { return fence_.Alone(connection, [&] { return work(connection); }); });
}

Status TableWriter::Settle(Connection& connection, PendingRows::Parcels parcels) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<Parcel> left, pending_.NotLanded(connection, parcels));
  const Status landed = left.empty() ? OkStatus() : Land(connection, left);
  if (absl::IsFailedPrecondition(landed)) {
    return Annotate(landed, "a completed checkpoint holds rows that it must take before the job can go on");
  }
  WEIR_RETURN_IF_ERROR(landed);
  return pending_.Remove(parcels);
}

Status TableWriter::SettleRestored(Connection& connection, const WriteRequest& request) {
  WEIR_ASSIGN_OR_RETURN(const auto groups, pending_.Restored(request.restored));
  for (const std::vector<Parcel>& group : groups) WEIR_RETURN_IF_ERROR(Settle(connection, group));
  return pending_.RemoveEarlierAttempts();
}

}  // namespace weir::jdbc
