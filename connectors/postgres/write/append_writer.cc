// Writes a table without a key. Rows wait among the PendingRows, which alone make it exact. They are also inserted
// ahead of their checkpoint, in a transaction that stays open for it, so that a row which the server refuses is
// found before a checkpoint holds it. That transaction may be lost or given up at any time.
#include <numeric>

#include "connectors/postgres/write/refusals.h"
#include "connectors/postgres/write/stored_forms.h"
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

class AppendWriter final : public TableWriter {
 public:
  AppendWriter(const Table& table, FileSystem& files, const WriteRequest& request)
      : TableWriter(table, files, request) {}

  Millis NextWakeUp() const override { return sent() > 0 ? check_at_ : TableWriter::NextWakeUp(); }
  Status WakeUp() override { return sent() > 0 ? GiveWayIfAsked() : TableWriter::WakeUp(); }

  StatusOr<SinkItems> Prepare(uint64_t checkpoint, bool /*closing*/) override {
    WEIR_RETURN_IF_ERROR(FlushBuffer());
    WEIR_RETURN_IF_ERROR(SendAhead());
    gave_way_ = sifts_ = false;
    const v1::PostgresSinkItem item = PrepareParcels(checkpoint);
    return item.parcels().empty() ? SinkItems() : SinkItems{kSinkItem.Encode(item)};
  }

  Status OnCompleted(uint64_t checkpoint) override {
    const std::vector<Parcel> due = TakeCovered(checkpoint);
    if (due.empty()) return OkStatus();
    // The server may have ended an idle connection, which is no reason to use up a retry.
    const auto lift_limit = [](Connection& connection) {
      return connection.Execute("SET LOCAL lock_timeout TO DEFAULT");
    };
    if (sent() > 0 && !link().RunOnce(lift_limit).ok()) GiveUp();
    return link().Run([&](Connection& connection) {
      if (sent() == 0) return link().Settle(connection, due);
      const Status finished = link().FinishInserts(connection, due, std::exchange(sent_, 0));
      if (!IsRefusal(finished)) return finished.ok() ? link().pending().Remove(due) : finished;
      WEIR_RETURN_IF_ERROR(connection.Execute("ROLLBACK"));
      return link().Settle(connection, due);
    });
  }

 private:
  // How many of the first parcels the open transaction holds. They are of one epoch.
  size_t sent() const { return sent_on_ == link().connections() ? sent_ : 0; }
  bool defers() const override { return table().is_exact; }

  Status Flush(const Batch& batch) override {
    std::vector<uint32_t> all(batch.size);
    std::iota(all.begin(), all.end(), 0);
    const ChangeFile file = {.shape = rows().shape(), .changes = rows().ChangesOf(batch, {}, all)};
    if (!defers()) return link().Run([&](Connection& connection) { return InsertNow(connection, file.changes); });
    WEIR_RETURN_IF_ERROR(Defer(file));
    return gave_way_ ? OkStatus() : SendAhead();
  }

  Status InsertNow(Connection& connection, const Changes& changes) {
    Status inserted = rows().Apply(connection, changes);
    if (!IsRefusal(inserted)) return inserted;
    RefusedRows refused(link().context());
    WEIR_RETURN_IF_ERROR(
        connection.InTransaction([&] { return link().ApplyTaken(connection, {&changes, 1}, refused).status(); }));
    SetAside(refused);
    return OkStatus();
  }

  Status SendAhead() {
    const Parcels own = parcels();
    if (awaits_commit() || sent() == own.size()) return OkStatus();
    bool is_blocked = false;
    WEIR_RETURN_IF_ERROR(link().Run([&](Connection& connection) {
      Status status = InsertUncommitted(connection, own.subspan(sent()));
      if (IsRefusal(status) && !std::exchange(sifts_, true)) {
        sent_ = 0;
        WEIR_RETURN_IF_ERROR(connection.Execute("ROLLBACK"));
        status = InsertUncommitted(connection, own);
      }
      is_blocked = HasState(status, kLockNotAvailable);
      return is_blocked ? OkStatus() : status;
    }));
    sent_ = own.size();
    sent_on_ = link().connections();
    check_at_ = WallMillis() + kBlockingCheckInterval;
    if (is_blocked) GiveUp();
    return OkStatus();
  }

  Status InsertUncommitted(Connection& connection, Parcels unsent) {
    if (sent() == 0) {
      WEIR_RETURN_IF_ERROR(connection.Execute("BEGIN"));
      WEIR_RETURN_IF_ERROR(connection.Execute(kLimitWaits));
    }
    if (sifts_) {
      for (const Parcel& parcel : unsent) WEIR_RETURN_IF_ERROR(InsertTaken(connection, parcel));
      return OkStatus();
    }
    WEIR_RETURN_IF_ERROR(link().pending().Send(connection, rows(), unsent));
    return connection.Execute("SET CONSTRAINTS ALL IMMEDIATE");
  }

  // No checkpoint holds the parcel yet, so it can be written again without the rows that are refused.
  Status InsertTaken(Connection& connection, const Parcel& parcel) {
    WEIR_ASSIGN_OR_RETURN(const Changes changes, link().pending().Load(rows(), parcel));
    RefusedRows refused(link().context());
    WEIR_ASSIGN_OR_RETURN(const std::vector<RowChange> taken, link().ApplyTaken(connection, {&changes, 1}, refused));
    WEIR_RETURN_IF_ERROR(link().pending().Add(parcel, {.shape = rows().shape(), .changes = LastChanges(taken, {})}));
    SetAside(refused);
    return OkStatus();
  }

  Status GiveWayIfAsked() {
    check_at_ = WallMillis() + kBlockingCheckInterval;
    bool may_stay = false;
    const Status asked = link().RunOnce([&](Connection& connection) {
      WEIR_ASSIGN_OR_RETURN(const Answer blocked, connection.Run(kFindBlocked));
      may_stay = blocked.rows() == 0;
      return OkStatus();
    });
    if (!asked.ok() || !may_stay) GiveUp();
    return OkStatus();
  }

  void GiveUp() {
    link().Disconnect();
    sent_ = 0;
    gave_way_ = true;
  }

  size_t sent_ = 0;
  uint64_t sent_on_ = 0;
  Millis check_at_ = 0;
  // Since the last barrier. Then nothing is sent ahead until the next.
  bool gave_way_ = false;
  // A row was refused since the last barrier, so each parcel is searched for more.
  bool sifts_ = false;
};

}  // namespace

std::unique_ptr<TableWriter> MakeAppendWriter(const Table& table, FileSystem& files, const WriteRequest& request) {
  return std::make_unique<AppendWriter>(table, files, request);
}

}  // namespace weir::jdbc
