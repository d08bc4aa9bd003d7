#include "connectors/postgres/write/table_link.h"

#include "common/base/bytes.h"
#include "connectors/postgres/big_endian.h"
#include "connectors/postgres/write/refusals.h"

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

// A standby has other errors for much of what a writer does.
Status CheckWritable(Connection& connection) {
  WEIR_ASSIGN_OR_RETURN(const Answer answer, connection.Run("SELECT current_setting('transaction_read_only')::bool"));
  return answer.IsTrue(0, 0) ? ReadOnlyServer("the database is read-only") : OkStatus();
}

// The same for each attempt to land them.
std::string NameOfLetters(Parcels parcels) {
  const Parcel& first = parcels.front();
  return fmt::format("{}-{}-{}-{}", first.attempt, first.epoch, first.subtask, first.number);
}

}  // namespace

TableLink::TableLink(const Table& table, FileSystem& files, const SinkContext& context)
    : table_(table),
      context_(context),
      directory_(fmt::format("{}/jdbc-{:016x}", context.checkpoint_dir, HashBytes(context.operator_uid))),
      fence_(files, directory_ + "/attempts", context),
      pending_(files, directory_, context.attempt, /*jointly=*/table.is_keyed()),
      session_(table, context.zone, context.warn,
               [this, zone = context.zone, updating = context.updating](Connection& connection) {
                 ++connections_;
                 WEIR_RETURN_IF_ERROR(CheckWritable(connection));
                 WEIR_RETURN_IF_ERROR(fence_.Enter(connection));
                 WEIR_ASSIGN_OR_RETURN(rows_, RowWriter::Make(connection, table_, zone, updating));
                 return OkStatus();
               }),
      witness_(table, context.zone, context.warn, CommitToDisk) {}

Status TableLink::Connect() {
  WEIR_RETURN_IF_ERROR(Failed(session_.Open(context_.untried)));
  return table_.is_exact && !table_.is_keyed() ? Failed(witness_.Open(context_.untried)) : OkStatus();
}

Status TableLink::Settle(Connection& connection, Parcels parcels) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<Parcel> left, pending_.NotLanded(connection, parcels));
  Status landed = left.empty() ? OkStatus() : Land(connection, left);
  if (IsRefusal(landed)) landed = LandTaken(connection, left);
  if (absl::IsFailedPrecondition(landed) || absl::IsInvalidArgument(landed)) {
    return Annotate(landed, "a completed checkpoint holds rows that it must take before the job can go on");
  }
  WEIR_RETURN_IF_ERROR(landed);
  return pending_.Remove(parcels);
}

Status TableLink::Land(Connection& connection, Parcels parcels) {
  // The table may now take what it refused in a transaction of an earlier attempt that was lost.
  if (context_.publish_letters && parcels.front().attempt != context_.attempt)
    WEIR_RETURN_IF_ERROR(context_.publish_letters(NameOfLetters(parcels), {}));
  if (table_.is_keyed()) {
    WEIR_RETURN_IF_ERROR(connection.InTransaction([&] { return pending_.Send(connection, rows(), parcels); }));
    return pending_.WriteReceipt(parcels, /*transaction=*/0);
  }
  WEIR_RETURN_IF_ERROR(connection.Execute("BEGIN"));
  return FinishInserts(connection, parcels, 0);
}

Status TableLink::LandTaken(Connection& connection, Parcels parcels) {
  if (table_.is_keyed()) {
    WEIR_RETURN_IF_ERROR(connection.InTransaction([&] { return SendTaken(connection, parcels); }));
    return pending_.WriteReceipt(parcels, /*transaction=*/0);
  }
  WEIR_RETURN_IF_ERROR(connection.Execute("ROLLBACK"));
  WEIR_RETURN_IF_ERROR(connection.Execute("BEGIN"));
  WEIR_RETURN_IF_ERROR(SendTaken(connection, parcels));
  return FinishInserts(connection, parcels, parcels.size());
}

// The letters come before the commit, so that none is lost. Another try replaces them.
Status TableLink::SendTaken(Connection& connection, Parcels parcels) {
  RefusedRows refused(context_);
  std::vector<Changes> loaded;
  for (const Parcel& parcel : parcels) {
    WEIR_ASSIGN_OR_RETURN(loaded.emplace_back(), pending_.Load(rows(), parcel));
    // With a key, only the end of them all need be free of clashes.
    if (table_.is_keyed() && &parcel != &parcels.back()) continue;
    WEIR_RETURN_IF_ERROR(ApplyTaken(connection, loaded, refused).status());
    loaded.clear();
  }
  return refused.are_kept() ? context_.publish_letters(NameOfLetters(parcels), refused.Take()) : OkStatus();
}

StatusOr<std::vector<RowChange>> TableLink::ApplyTaken(Connection& connection, std::span<const Changes> all,
                                                       RefusedRows& refused) const {
  std::vector<RowChange> changes = RowChangesOf(all);
  WEIR_ASSIGN_OR_RETURN(const std::vector<Refusal> refusals,
                        ApplyWhatIsTaken(connection, rows(), changes, context_.updating));
  for (const Refusal& refusal : refusals) {
    WEIR_ASSIGN_OR_RETURN(DeadLetter letter, LetterOf(connection, rows(), changes[refusal.index], refusal.error));
    WEIR_RETURN_IF_ERROR(refused.Add(std::move(letter)));
    changes[refusal.index].values.clear();
  }
  std::erase_if(changes, [](const RowChange& change) { return change.values.empty(); });
  return changes;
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
  WEIR_RETURN_IF_ERROR(witness_.Try(1, CommitToDisk));
  WEIR_ASSIGN_OR_RETURN(const Answer id, connection.Run(kAskId));
  ByteReader bytes(id.Value(0, 0));
  return TakeInt64(bytes);
}

}  // namespace weir::jdbc
