#include "connectors/postgres/write/table_link.h"

#include "common/base/bytes.h"
#include "connectors/postgres/big_endian.h"

namespace weir::jdbc {
namespace {

// A commit waits for the disk only if it has a record in the log. This one leaves nothing for anyone to see.
Status CommitToDisk(Connection& connection) {
  return connection.InTransaction([&] {
    WEIR_RETURN_IF_ERROR(connection.Execute("SAVEPOINT unseen"));
    WEIR_RETURN_IF_ERROR(connection.Execute("SELECT pg_logical_emit_message(true, 'weir', ''::text)"));
    return connection.Execute("ROLLBACK TO unseen");
  });
}

}  // namespace

TableLink::TableLink(const Table& table, FileSystem& files, const SinkContext& context)
    : table_(table),
      untried_(context.untried),
      directory_(fmt::format("{}/jdbc-{:016x}", context.checkpoint_dir, HashBytes(context.operator_uid))),
      fence_(files, directory_ + "/attempts", context),
      pending_(files, directory_, context.attempt, /*jointly=*/table.is_keyed()),
      session_(table, context.zone,
               [this, zone = context.zone, updating = context.updating](Connection& connection) {
                 ++connections_;
                 WEIR_RETURN_IF_ERROR(fence_.Enter(connection));
                 WEIR_ASSIGN_OR_RETURN(rows_, RowWriter::Make(connection, table_, zone, updating));
                 return OkStatus();
               }),
      witness_(table, context.zone, CommitToDisk) {}

Status TableLink::Connect() {
  WEIR_RETURN_IF_ERROR(Failed(session_.Open(untried_)));
  return table_.is_exact && !table_.is_keyed() ? Failed(witness_.Open(untried_)) : OkStatus();
}

Status TableLink::Settle(Connection& connection, Parcels parcels) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<Parcel> left, pending_.NotLanded(connection, parcels));
  const Status landed = left.empty() ? OkStatus() : Land(connection, left);
  if (absl::IsFailedPrecondition(landed)) {
    return Annotate(landed, "a completed checkpoint holds rows that it must take before the job can go on");
  }
  WEIR_RETURN_IF_ERROR(landed);
  return pending_.Remove(parcels);
}

Status TableLink::Land(Connection& connection, Parcels parcels) {
  if (table_.is_keyed()) {
    WEIR_RETURN_IF_ERROR(connection.InTransaction([&] { return pending_.Send(connection, rows(), parcels); }));
    return pending_.WriteReceipt(parcels, /*transaction=*/0);
  }
  WEIR_RETURN_IF_ERROR(connection.Execute("BEGIN"));
  return FinishInserts(connection, parcels, 0);
}

Status TableLink::FinishInserts(Connection& connection, Parcels parcels, size_t sent) {
  WEIR_RETURN_IF_ERROR(pending_.Send(connection, rows(), parcels.subspan(sent)));
  WEIR_ASSIGN_OR_RETURN(const uint64_t transaction, DurableTransactionId(connection));
  WEIR_RETURN_IF_ERROR(pending_.WriteReceipt(parcels, transaction));
  return connection.Execute("COMMIT");
}

// After a crash the server gives out again the ids that had not reached its disk, and a stranger's commit would pass
// for this one. So a later transaction commits first. The second answer shows that no crash came between.
StatusOr<uint64_t> TableLink::DurableTransactionId(Connection& connection) {
  constexpr const char* kAskId = "SELECT pg_current_xact_id()";
  WEIR_RETURN_IF_ERROR(connection.Execute(kAskId));
  WEIR_RETURN_IF_ERROR(witness_.Run(1, CommitToDisk));
  WEIR_ASSIGN_OR_RETURN(const Answer id, connection.Run(kAskId));
  ByteReader bytes(id.Value(0, 0));
  return TakeInt64(bytes);
}

}  // namespace weir::jdbc
