// Writes a table without a key. Rows wait among the PendingRows, which alone make it exact. They are also inserted
// ahead of their checkpoint, in a transaction that stays open for it, so that a row which the server refuses fails the
// job before a checkpoint holds it. That transaction may be lost or given up at any time.
#include <numeric>

#include "connectors/postgres/big_endian.h"
#include "connectors/postgres/write/table_writer.h"

namespace weir::jdbc {
namespace {

// Whoever holds a lock that it needs may be waiting for the same checkpoint, and so may whoever needs one of its locks.
// The server ends it if this task is too stuck to look for those.
constexpr const char* kLimitWaits =
    "SELECT set_config('lock_timeout', '100ms', true), set_config('idle_in_transaction_session_timeout', '10s', true)";
constexpr std::string_view kLockNotAvailable = "55P03";
constexpr Millis kBlockingCheckInterval = 1000;
constexpr const char* kFindBlocked =
    "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))";

// A commit waits for the disk only if it has a record in the log. This one leaves nothing for anyone to see.
Status CommitToDisk(Connection& connection) {
  return connection.InTransaction([&] {
    WEIR_RETURN_IF_ERROR(connection.Execute("SAVEPOINT unseen"));
    WEIR_RETURN_IF_ERROR(connection.Execute("SELECT pg_logical_emit_message(true, 'weir', ''::text)"));
    return connection.Execute("ROLLBACK TO unseen");
  });
}

class AppendWriter final : public TableWriter {
 public:
  AppendWriter(std::shared_ptr<const Table> shared, FileSystem& files, const WriteRequest& request)
      : TableWriter(std::move(shared), files, request), witness_(table(), request.zone, CommitToDisk) {}

  Status Open(const WriteRequest& request) override {
    WEIR_RETURN_IF_ERROR(Connect(request));
    if (table().is_exact) WEIR_RETURN_IF_ERROR(Failed(witness_.Open(request.attempt)));
    if (request.attempt <= 1) return OkStatus();
    return RunAlone([&](Connection& connection) { return SettleRestored(connection, request); });
  }

  Millis NextWakeUp() const override { return sent() > 0 ? check_at_ : TableWriter::NextWakeUp(); }
  Status WakeUp() override { return sent() > 0 ? GiveWayIfAsked() : TableWriter::WakeUp(); }

  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool /*closing*/) override {
    WEIR_RETURN_IF_ERROR(FlushBuffer());
    WEIR_RETURN_IF_ERROR(SendAhead());
    gave_way_ = false;
    std::vector<std::string> items;
    pending().Prepare(checkpoint, items);
    return items;
  }

  Status Commit(uint64_t checkpoint) override {
    const PendingRows::Parcels due = pending().Due(checkpoint);
    if (due.empty()) return OkStatus();
    // The server may have ended an idle connection, which is no reason to use up a retry.
    if (sent() > 0 &&
        !RunOnce([](Connection& connection) { return connection.Execute("SET LOCAL lock_timeout TO DEFAULT"); }).ok())
      GiveUp();
    WEIR_RETURN_IF_ERROR(Run([&](Connection& connection) {
      if (sent() == 0) return Settle(connection, due);
      WEIR_RETURN_IF_ERROR(Finish(connection, due, std::exchange(sent_, 0)));
      return pending().Remove(due);
    }));
    pending().Forget(due.size());
    return OkStatus();
  }

 private:
  // How many of the first parcels the open transaction holds. They are of one epoch.
  size_t sent() const { return sent_on_ == connections() ? sent_ : 0; }
  bool defers() const override { return table().is_exact; }
  Status RunOnce(const Session::Work& work) { return session().Run(0, work); }

  Status Flush(const Batch& batch) override {
    std::vector<uint32_t> all(batch.size);
    std::iota(all.begin(), all.end(), 0);
    const ChangeFile file = {.shape = rows().shape(), .changes = rows().ChangesOf(batch, {}, all)};
    if (!defers()) return Run([&](Connection& connection) { return rows().Apply(connection, file.changes); });
    WEIR_RETURN_IF_ERROR(pending().Add(file));
    return gave_way_ ? OkStatus() : SendAhead();
  }

  Status SendAhead() {
    const PendingRows::Parcels own = pending().own();
    if (pending().awaits_commit() || sent() == own.size()) return OkStatus();
    bool is_blocked = false;
    WEIR_RETURN_IF_ERROR(Run([&](Connection& connection) {
      Status status = InsertUncommitted(connection, own.subspan(sent()));
      is_blocked = HasState(status, kLockNotAvailable);
      return is_blocked ? OkStatus() : status;
    }));
    sent_ = own.size();
    sent_on_ = connections();
    check_at_ = WallMillis() + kBlockingCheckInterval;
    if (is_blocked) GiveUp();
    return OkStatus();
  }

  Status InsertUncommitted(Connection& connection, PendingRows::Parcels parcels) {
    if (sent() == 0) {
      WEIR_RETURN_IF_ERROR(connection.Execute("BEGIN"));
      WEIR_RETURN_IF_ERROR(connection.Execute(kLimitWaits));
    }
    WEIR_RETURN_IF_ERROR(pending().Send(connection, rows(), parcels));
    return connection.Execute("SET CONSTRAINTS ALL IMMEDIATE");
  }

  Status GiveWayIfAsked() {
    check_at_ = WallMillis() + kBlockingCheckInterval;
    bool may_stay = false;
    RunOnce([&](Connection& connection) {
      WEIR_ASSIGN_OR_RETURN(const Answer blocked, connection.Run(kFindBlocked));
      may_stay = blocked.rows() == 0;
      return OkStatus();
    }).IgnoreError();
    if (!may_stay) GiveUp();
    return OkStatus();
  }

  void GiveUp() {
    session().Close();
    sent_ = 0;
    gave_way_ = true;
  }

  Status Land(Connection& connection, PendingRows::Parcels parcels) override {
    WEIR_RETURN_IF_ERROR(connection.Execute("BEGIN"));
    return Finish(connection, parcels, 0);
  }

  // Commits the open transaction, which holds the first `sent` parcels already.
  Status Finish(Connection& connection, PendingRows::Parcels parcels, size_t sent) {
    WEIR_RETURN_IF_ERROR(pending().Send(connection, rows(), parcels.subspan(sent)));
    WEIR_ASSIGN_OR_RETURN(const uint64_t transaction, DurableTransactionId(connection));
    WEIR_RETURN_IF_ERROR(pending().WriteReceipt(parcels, transaction));
    return connection.Execute("COMMIT");
  }

  // After a crash the server gives out again the ids that had not reached its disk, and a stranger's commit would pass
  // for this one. So a later transaction commits first. The second answer shows that no crash came between.
  StatusOr<uint64_t> DurableTransactionId(Connection& connection) {
    constexpr const char* kAskId = "SELECT pg_current_xact_id()";
    WEIR_RETURN_IF_ERROR(connection.Execute(kAskId));
    WEIR_RETURN_IF_ERROR(witness_.Run(1, CommitToDisk));
    WEIR_ASSIGN_OR_RETURN(const Answer id, connection.Run(kAskId));
    ByteReader bytes(id.Value(0, 0));
    return TakeInt64(bytes);
  }

  Session witness_;
  size_t sent_ = 0;
  uint64_t sent_on_ = 0;
  Millis check_at_ = 0;
  // Since the last barrier. Then nothing is sent ahead until the next.
  bool gave_way_ = false;
};

}  // namespace

std::unique_ptr<TableWriter> MakeAppendWriter(std::shared_ptr<const Table> table, FileSystem& files,
                                              const WriteRequest& request) {
  return std::make_unique<AppendWriter>(std::move(table), files, request);
}

}  // namespace weir::jdbc
