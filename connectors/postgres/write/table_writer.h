// What the writers of tables with and without a key have in common.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "common/connector/sink.h"
#include "connectors/postgres/write/table_link.h"

namespace weir::jdbc {

// Gathers rows for Flush, and knows its parcels until a checkpoint that covers them has completed.
class TableWriter : public SinkWriter {
 public:
  virtual Status Open(const WriteRequest& /*request*/) { return link_.Connect(); }

  Status Write(const Batch& batch) override;
  Millis NextWakeUp() const override { return flush_at_; }
  Status WakeUp() override { return FlushBuffer(); }
  std::vector<DeadLetter> TakeDeadLetters() override { return std::exchange(letters_, {}); }

 protected:
  // The arguments are those of TableLink.
  TableWriter(const Table& table, FileSystem& files, const WriteRequest& request);

  // Whether rows now wait for a checkpoint, so that there is no hurry to flush them.
  virtual bool defers() const = 0;
  virtual Status Flush(const Batch& batch) = 0;
  Status FlushBuffer();

  // Makes a parcel of the changes. Durable once OK.
  Status Defer(const ChangeFile& file);
  // In order.
  Parcels parcels() const { return parcels_; }
  // Whether a barrier has passed since the first of them.
  bool awaits_commit() const { return !parcels_.empty() && parcels_.front().epoch < next_.epoch; }
  // Gives an item with all of them.
  v1::PostgresSinkItem PrepareParcels(uint64_t checkpoint);
  // Forgets those that the checkpoint covers, and gives them.
  std::vector<Parcel> TakeCovered(uint64_t checkpoint);

  // Work may be repeated, so it gathers its refusals apart, and hands them over once it has succeeded.
  void SetAside(RefusedRows& rows);

  TableLink& link() { return link_; }
  const TableLink& link() const { return link_; }
  const Table& table() const { return link_.table(); }
  const RowWriter& rows() const { return link_.rows(); }

 private:
  TableLink link_;
  Parcel next_;
  std::vector<DeadLetter> letters_;
  std::vector<Parcel> parcels_;
  // The checkpoints that were prepared and may still complete.
  std::vector<int64_t> prepared_;

  BatchBuilder buffer_;
  size_t buffered_bytes_ = 0;
  Millis flush_at_ = kMaxTime;
  std::vector<uint32_t> sizes_;
};

std::unique_ptr<TableWriter> MakeAppendWriter(const Table& table, FileSystem& files, const WriteRequest& request);
std::unique_ptr<TableWriter> MakeUpsertWriter(const Table& table, FileSystem& files, const WriteRequest& request);

}  // namespace weir::jdbc
