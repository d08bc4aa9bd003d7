// The way of a writer or the committer to the table.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/connector/dead_letters.h"
#include "common/connector/sink.h"
#include "connectors/postgres/session.h"
#include "connectors/postgres/write/fence.h"
#include "connectors/postgres/write/pending_rows.h"
#include "connectors/postgres/write/row_writer.h"

namespace weir::jdbc {

// Keeps a connection that has shut earlier attempts out, and lands parcels over it. Belongs to one thread at a time.
class TableLink {
 public:
  // `files` are those of the checkpoint directory. Both references must outlive it. It connects to nothing yet.
  TableLink(const Table& table, FileSystem& files, const SinkContext& context);
  TableLink(const TableLink&) = delete;
  TableLink& operator=(const TableLink&) = delete;

  // Tries once. Without this, Run connects, and waits for a server that is away.
  Status Connect();
  // On a new connection again, while it may pass.
  Status Run(const Session::Work& work) { return Failed(session_.Run(table_.sink_retries, work)); }
  Status RunOnce(const Session::Work& work) { return session_.Try(0, work); }
  // Ends the open transaction, if there is one.
  void Disconnect() { session_.Close(); }
  Status Failed(const Status& status) const { return Annotate(status, "cannot write " + table_.Describe()); }

  // Lands those of one group's parcels that have not landed, and removes them all.
  Status Settle(Connection& connection, Parcels parcels);
  // For a table without a key: commits the open transaction, which holds the first `sent` parcels already.
  Status FinishInserts(Connection& connection, Parcels parcels, size_t sent);

  // In the open transaction, makes the changes that the server takes, and gives those. The others go to `refused`.
  StatusOr<std::vector<RowChange>> ApplyTaken(Connection& connection, std::span<const Changes> all,
                                              RefusedRows& refused) const;

  const Table& table() const { return table_; }
  const SinkContext& context() const { return context_; }
  // The sink's own, beside the checkpoints.
  const std::string& directory() const { return directory_; }
  PendingRows& pending() { return pending_; }
  // As of the last connection.
  const RowWriter& rows() const { return *rows_; }
  // How many there have been.
  uint64_t connections() const { return connections_; }

 private:
  // Commits the parcels, and leaves their receipt.
  Status Land(Connection& connection, Parcels parcels);
  // The same, without the rows that the server refuses.
  Status LandTaken(Connection& connection, Parcels parcels);
  Status SendTaken(Connection& connection, Parcels parcels);
  StatusOr<uint64_t> DurableTransactionId(Connection& connection);

  const Table& table_;
  const SinkContext context_;
  const std::string directory_;
  Fence fence_;
  PendingRows pending_;
  Session session_;
  // The second connection of DurableTransactionId.
  Session witness_;
  std::optional<RowWriter> rows_;
  uint64_t connections_ = 0;
};

}  // namespace weir::jdbc
