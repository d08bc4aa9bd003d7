// Writes a table by its key. Changes are made at once, and the UndoLog can take them back. Where that cannot be right,
// they wait among the PendingRows instead, and the committer makes all that a checkpoint covers at once.
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <numeric>

#include "common/base/log.h"
#include "common/data/encoding.h"
#include "connectors/postgres/write/refusals.h"
#include "connectors/postgres/write/stored_forms.h"
#include "connectors/postgres/write/table_writer.h"
#include "connectors/postgres/write/undo_log.h"

namespace weir::jdbc {
namespace {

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
  UpsertWriter(const Table& table, FileSystem& files, const WriteRequest& request)
      : TableWriter(table, files, request),
        log_(files, link().directory(), request),
        next_undo_{request.attempt, request.subtask} {}

  Status Open(const WriteRequest& request) override {
    WEIR_RETURN_IF_ERROR(TableWriter::Open(request));
    WEIR_RETURN_IF_ERROR(link().Failed(ChooseWhenToWrite(request)));
    return log_.MakeDirectory();
  }

  Status Write(const Batch& batch) override {
    if (landing_) {
      WEIR_ASSIGN_OR_RETURN(const bool has_landed, link().pending().IsRemoved(*landing_));
      if (has_landed) landing_.reset();
    }
    return TableWriter::Write(batch);
  }

  StatusOr<SinkItems> Prepare(uint64_t checkpoint, bool /*closing*/) override {
    WEIR_RETURN_IF_ERROR(FlushBuffer());
    logged_.Clear();
    v1::PostgresSinkItem item = PrepareParcels(checkpoint);
    *item.mutable_undo_cut() = log_.CutBefore(next_undo_);
    return SinkItems{kSinkItem.Encode(item)};
  }

  Status OnCompleted(uint64_t checkpoint) override {
    const std::vector<Parcel> covered = TakeCovered(checkpoint);
    if (!covered.empty() && !always_defers_) landing_ = covered.back();
    return OkStatus();
  }

 private:
  bool defers() const override { return always_defers_ || !parcels().empty() || landing_; }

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
    Status made = Make(batch);
    if (!IsRefusal(made)) return made;
    Batch taken;
    WEIR_RETURN_IF_ERROR(link().Run([&](Connection& connection) { return LeaveOutRefused(connection, batch, taken); }));
    if (taken.size == 0) return OkStatus();
    made = Make(taken);
    // What still stands in the way is for the commit to judge.
    return IsRefusal(made) ? Postpone(taken) : made;
  }

  Status Make(const Batch& batch) {
    ChooseRows(batch);
    const Changes changes = rows().ChangesOf(batch, deleted_, written_);
    if (!defers()) {
      Status made = link().Run([&](Connection& connection) { return MakeUndoably(connection, batch, changes); });
      if (!MayPass(made)) return made;
    }
    WEIR_RETURN_IF_ERROR(link().Run([&](Connection& connection) { return Rehearse(connection, changes); }));
    return Postpone(batch);
  }

  // A change that frees the value may be still to come, but not after the next barrier.
  bool MayPass(const Status& error) const {
    return defers() ? IsClash(error) : IsConflict(error) && rows().has_rival_rows();
  }

  // REQUIRES: its rows are chosen.
  Status Postpone(const Batch& batch) {
    // If the commit sets an insert aside, the one before it counts.
    if (table().keeps_dead_letters && !link().context().updating) {
      written_.resize(batch.size);
      std::iota(written_.begin(), written_.end(), 0);
    }
    return Defer({.shape = rows().shape(), .changes = rows().ChangesOf(batch, deleted_, written_)});
  }

  // Tries the rows, and takes that back. `taken` becomes the batch without those that are refused for good.
  Status LeaveOutRefused(Connection& connection, const Batch& batch, Batch& taken) {
    std::vector<uint32_t> all(batch.size);
    std::iota(all.begin(), all.end(), 0);
    const Changes texts = rows().ChangesOf(batch, {}, all);
    std::vector<RowChange> changes = RowChangesOf({&texts, 1});
    for (const uint32_t row : all) {
      if (IsRetraction(batch.change(row))) changes[row] = changes[row].AsDelete(table().primary_key);
    }
    WEIR_RETURN_IF_ERROR(connection.Execute("BEGIN"));
    WEIR_ASSIGN_OR_RETURN(const std::vector<Refusal> refusals,
                          ApplyWhatIsTaken(connection, rows(), changes, link().context().updating));
    RefusedRows refused(link().context());
    taken = batch;
    for (const Refusal& refusal : refusals) {
      if (MayPass(refusal.error)) continue;
      WEIR_ASSIGN_OR_RETURN(const DeadLetter sent, LetterOf(connection, rows(), changes[refusal.index], refusal.error));
      WEIR_RETURN_IF_ERROR(refused.Add(LetterOfRow(table().row_type, batch, refusal.index, sent.reason)));
      if (refusal.is_deleted) {
        taken.changes.resize(batch.size);
        taken.changes[refusal.index] = Change::kDelete;
      } else {
        all[refusal.index] = kNullRow;
      }
    }
    WEIR_RETURN_IF_ERROR(connection.Execute("ROLLBACK"));
    SetAside(refused);
    std::erase(all, kNullRow);
    taken = taken.Take(all);
    return OkStatus();
  }

  Status MakeUndoably(Connection& connection, const Batch& batch, const Changes& changes) {
    WEIR_RETURN_IF_ERROR(connection.InTransaction([&] {
      if (!unlogged_.empty()) {
        WEIR_ASSIGN_OR_RETURN(const ChangeFile undo, rows().ReadBack(connection, batch, unlogged_));
        const UndoLog::Place place = next_undo_;
        ++next_undo_.number;
        WEIR_RETURN_IF_ERROR(log_.Add(place, undo));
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
    return IsClash(tried) ? OkStatus() : tried;
  }

  bool always_defers_ = false;
  // The last parcel that the committer may still be landing. A change that is made at once must not come before it.
  std::optional<Parcel> landing_;
  const UndoLog log_;
  UndoLog::Place next_undo_;
  LoggedKeys logged_;

  // Of the batch that is being flushed.
  ByteRows keys_;
  std::vector<uint32_t> written_;
  std::vector<uint32_t> deleted_;
  std::vector<uint32_t> unlogged_;
};

}  // namespace

std::unique_ptr<TableWriter> MakeUpsertWriter(const Table& table, FileSystem& files, const WriteRequest& request) {
  return std::make_unique<UpsertWriter>(table, files, request);
}

}  // namespace weir::jdbc
