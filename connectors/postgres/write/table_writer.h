// What the writers of tables with and without a key have in common.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/connector/sink.h"
#include "connectors/postgres/session.h"
#include "connectors/postgres/write/fence.h"
#include "connectors/postgres/write/pending_rows.h"
#include "connectors/postgres/write/row_writer.h"

namespace weir::jdbc {

// Gathers rows for Flush, and keeps a connection that has shut earlier attempts out.
class TableWriter : public SinkWriter {
 public:
  // Connects, and puts the table as the restored checkpoint has it.
  virtual Status Open(const WriteRequest& request) = 0;

  Status Write(const Batch& batch) final;
  Millis NextWakeUp() const override { return flush_at_; }
  Status WakeUp() override { return FlushBuffer(); }

 protected:
  // `files` are those of the request's checkpoint directory.
  TableWriter(std::shared_ptr<const Table> table, FileSystem& files, const WriteRequest& request);

  // Whether rows now wait for a checkpoint, so that there is no hurry to flush them.
  virtual bool defers() const = 0;
  virtual Status Flush(const Batch& batch) = 0;
  // Commits the parcels of one group, and leaves their receipt.
  virtual Status Land(Connection& connection, PendingRows::Parcels parcels) = 0;

  Status Connect(const WriteRequest& request) { return Failed(session_.Open(request.attempt)); }
  Status FlushBuffer();
  // Lands those of the parcels that have not landed, and removes them all.
  Status Settle(Connection& connection, PendingRows::Parcels parcels);
  // The first subtask to come does it for all, whatever the parallelism was. REQUIRES: it is Alone.
  Status SettleRestored(Connection& connection, const WriteRequest& request);

  // On a new connection again, while it may pass.
  Status Run(const Session::Work& work) { return Failed(session_.Run(table_->sink_retries, work)); }
  // While no other writer of the sink does.
  Status RunAlone(const Session::Work& work);
  Status Failed(const Status& status) const { return Annotate(status, "cannot write " + table_->Describe()); }

  const Table& table() const { return *table_; }
  const std::string& directory() const { return directory_; }
  Session& session() { return session_; }
  PendingRows& pending() { return pending_; }
  const PendingRows& pending() const { return pending_; }
  // As of the last connection.
  const RowWriter& rows() const { return *rows_; }
  // How many there have been.
  uint64_t connections() const { return connections_; }

 private:
  std::shared_ptr<const Table> table_;
  std::string directory_;
  Fence fence_;
  PendingRows pending_;
  Session session_;
  std::optional<RowWriter> rows_;
  uint64_t connections_ = 0;

  BatchBuilder buffer_;
  size_t buffered_bytes_ = 0;
  Millis flush_at_ = kMaxTime;
  std::vector<uint32_t> sizes_;
};

std::unique_ptr<TableWriter> MakeAppendWriter(std::shared_ptr<const Table> table, FileSystem& files,
                                              const WriteRequest& request);
std::unique_ptr<TableWriter> MakeUpsertWriter(std::shared_ptr<const Table> table, FileSystem& files,
                                              const WriteRequest& request);

}  // namespace weir::jdbc
