// Writes a table by its key. Changes are made at once, and the UndoLog can take them back. Where that cannot be right,
// they wait among the PendingRows instead, and one transaction makes all that a checkpoint covers.
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <numeric>

#include "common/base/log.h"
#include "common/data/encoding.h"
#include "connectors/postgres/write/table_writer.h"
#include "connectors/postgres/write/undo_log.h"

namespace weir::jdbc {
namespace {

constexpr std::string_view kForeignKeyViolation = "23503";

// The keys that the undo log has had since the last barrier. Forgetting one only makes the log longer.
class LoggedKeys {
 public:
  bool Contains(std::string_view key) const { return keys_.contains(key); }
  void Add(std::string_view key) {
    if (bytes_.allocated_bytes() + (keys_.size() * sizeof(std::string_view)) > kMostBytes) Clear();
    keys_.insert(bytes_.Copy(key));
  }
  void Clear() { *this = {}; }

 private:
  static constexpr size_t kMostBytes = 16 << 20;

  Arena bytes_;
  absl::flat_hash_set<std::string_view> keys_;
};

class UpsertWriter final : public TableWriter {
 public:
  UpsertWriter(std::shared_ptr<const Table> shared, FileSystem& files, const WriteRequest& request)
      : TableWriter(std::move(shared), files, request), files_(files) {}

  Status Open(const WriteRequest& request) override {
    WEIR_RETURN_IF_ERROR(Connect(request));
    WEIR_RETURN_IF_ERROR(Failed(ChooseWhenToWrite(request)));
    WEIR_ASSIGN_OR_RETURN(log_, UndoLog::Open(files_, directory() + "/undo", request, rows().shape()));
    if (request.attempt <= 1) return OkStatus();
    return RunAlone([&](Connection& connection) {
      WEIR_RETURN_IF_ERROR(Undo(connection));
      return SettleRestored(connection, request);
    });
  }

  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool /*closing*/) override {
    WEIR_RETURN_IF_ERROR(FlushBuffer());
    logged_.Clear();
    std::vector<std::string> items = {log_->Prepare(checkpoint)};
    pending().Prepare(checkpoint, items);
    return items;
  }

  // The first subtask to come does it for all.
  Status Commit(uint64_t checkpoint) override {
    if (const PendingRows::Parcels due = pending().Due(checkpoint); !due.empty()) {
      WEIR_RETURN_IF_ERROR(RunAlone([&](Connection& connection) {
        WEIR_ASSIGN_OR_RETURN(std::vector<Parcel> all, pending().ListAllDue());
        // A file that is lost must not pass for one that has landed.
        all.insert(all.end(), due.begin(), due.end());
        std::ranges::sort(all);
        all.erase(std::ranges::unique(all).begin(), all.end());
        return Settle(connection, all);
      }));
      pending().Forget(due.size());
    }
    return log_->Commit(checkpoint);
  }

 private:
  bool defers() const override { return always_defers_ || !pending().own().empty(); }

  Status ChooseWhenToWrite(const WriteRequest& request) {
    std::string reason = table().is_exact ? rows().relation().obstacle_to_deletes : "";
    if (!reason.empty() && request.updating && table().asks_for_flushes && request.attempt <= 1) {
      return FailedPrecondition(
          "{}, so a restore could not delete the rows that only a failed attempt wrote; leave out the options "
          "'sink.buffer-flush.*' to write at each checkpoint, or set 'sink.undo-on-restore' to 'false' to accept such "
          "rows",
          reason);
    }
    // A value may pass from a row of one subtask to a row of another.
    if (rows().has_rival_rows() && request.parallelism > 1) reason = "it has a second unique index and several writers";
    always_defers_ = !reason.empty();
    if (always_defers_ && request.subtask == 0)
      LogInfo("table {} is written at each checkpoint, as {}", table().Describe(), reason);
    return OkStatus();
  }

  // A log meets an obstacle only if that came up while the job ran, or if it is of version 1, which did not mind one.
  Status Undo(Connection& connection) {
    const Relation& relation = rows().relation();
    const auto stuck = [&] {
      return FailedPrecondition(
          "it has rows that only the failed attempt wrote, but now {}; lift that until the job runs again, or empty "
          "the directory '{}/undo' to go on without undoing",
          relation.obstacle_to_deletes, directory());
    };
    Status undone = connection.InTransaction([&] {
      return rows().Undo(connection, [&](const std::function<Status(Changes)>& apply) {
        return log_->ForEachToUndo([&](ChangeFile file) {
          if (!relation.obstacle_to_deletes.empty() && !file.changes.deleted_keys.empty()) {
            if (file.version == 1) {
              file.changes.deleted_keys.clear();
            } else if (!relation.reinserts_freely) {
              return stuck();
            }
          }
          WEIR_ASSIGN_OR_RETURN(Changes undo, rows().Respell(connection, std::move(file)));
          return apply(std::move(undo));
        });
      });
    });
    if (HasState(undone, kForeignKeyViolation) && !relation.obstacle_to_deletes.empty()) return stuck();
    WEIR_RETURN_IF_ERROR(undone);
    return log_->MarkUndone();
  }

  // Only the last change of each key counts.
  void ChooseRows(const Batch& batch) {
    written_.resize(batch.size);
    std::iota(written_.begin(), written_.end(), 0);
    deleted_.clear();
    unlogged_.clear();
    EncodeKeys(batch.Select(table().primary_key).columns, batch.size, keys_);
    const auto key_of = [&](uint32_t row) { return keys_[row]; };
    std::ranges::sort(written_, [&](uint32_t a, uint32_t b) {
      const int order = keys_[a].compare(keys_[b]);
      return order != 0 ? order < 0 : a > b;
    });
    written_.erase(std::ranges::unique(written_, {}, key_of).begin(), written_.end());
    std::erase_if(written_, [&](uint32_t row) {
      if (table().is_exact && !logged_.Contains(keys_[row])) unlogged_.push_back(row);
      if (IsRetraction(batch.change(row))) deleted_.push_back(row);
      return IsRetraction(batch.change(row));
    });
    std::ranges::sort(written_);
  }

  Status Flush(const Batch& batch) override {
    ChooseRows(batch);
    const ChangeFile file = {.shape = rows().shape(), .changes = rows().ChangesOf(batch, deleted_, written_)};
    if (!defers()) {
      Status made = Run([&](Connection& connection) { return MakeUndoably(connection, batch, file.changes); });
      // A change that frees the value may be still to come, but not after the next barrier.
      if (!IsConflict(made) || !rows().has_rival_rows()) return made;
    }
    WEIR_RETURN_IF_ERROR(Run([&](Connection& connection) { return Rehearse(connection, file.changes); }));
    return pending().Add(file);
  }

  Status MakeUndoably(Connection& connection, const Batch& batch, const Changes& changes) {
    WEIR_RETURN_IF_ERROR(connection.InTransaction([&] {
      if (!unlogged_.empty()) {
        WEIR_ASSIGN_OR_RETURN(const ChangeFile undo, rows().ReadBack(connection, batch, unlogged_));
        WEIR_RETURN_IF_ERROR(log_->Add(undo));
      }
      return rows().Apply(connection, changes);
    }));
    for (const uint32_t row : unlogged_) logged_.Add(keys_[row]);
    return OkStatus();
  }

  // Finds a value that the server refuses before a checkpoint holds it. What other rows have to do with may yet pass.
  Status Rehearse(Connection& connection, const Changes& changes) {
    WEIR_RETURN_IF_ERROR(connection.Execute("BEGIN"));
    Status tried = rows().Apply(connection, changes);
    WEIR_RETURN_IF_ERROR(connection.Execute("ROLLBACK"));
    return IsConflict(tried) || HasState(tried, kForeignKeyViolation) ? OkStatus() : tried;
  }

  Status Land(Connection& connection, PendingRows::Parcels parcels) override {
    WEIR_RETURN_IF_ERROR(connection.InTransaction([&] { return pending().Send(connection, rows(), parcels); }));
    return pending().WriteReceipt(parcels, /*transaction=*/0);
  }

  FileSystem& files_;
  bool always_defers_ = false;
  std::optional<UndoLog> log_;
  LoggedKeys logged_;

  // Of the batch that is being flushed.
  ByteRows keys_;
  std::vector<uint32_t> written_;
  std::vector<uint32_t> deleted_;
  std::vector<uint32_t> unlogged_;
};

}  // namespace

std::unique_ptr<TableWriter> MakeUpsertWriter(std::shared_ptr<const Table> table, FileSystem& files,
                                              const WriteRequest& request) {
  return std::make_unique<UpsertWriter>(std::move(table), files, request);
}

}  // namespace weir::jdbc
