#include "connectors/postgres/write/table_committer.h"

#include "connectors/postgres/write/stored_forms.h"
#include "connectors/postgres/write/table_link.h"
#include "connectors/postgres/write/undo_log.h"

namespace weir::jdbc {
namespace {

class TableCommitter final : public Committer {
 public:
  TableCommitter(const Table& table, FileSystem& files, const SinkContext& context)
      : table_(table), files_(files), context_(context) {}

  StatusOr<Recovery> Recover(std::span<const std::string> stored) override {
    if (context_.attempt <= 1) return Recovery();
    WEIR_ASSIGN_OR_RETURN(const std::vector<v1::PostgresSinkItem> items, kSinkItem.DecodeAll(stored));
    // Its connections end here, as most sinks need them no more.
    TableLink link(table_, files_, context_);
    WEIR_RETURN_IF_ERROR(link.Connect());
    if (table_.is_keyed())
      WEIR_RETURN_IF_ERROR(link.Run([&](Connection& connection) { return Undo(link, connection, items); }));
    WEIR_RETURN_IF_ERROR(Settle(link, items));
    WEIR_RETURN_IF_ERROR(link.pending().RemoveEarlierAttempts());
    return Recovery();
  }

  StatusOr<SinkItems> Commit(std::span<const std::string> stored) override {
    if (!table_.is_keyed()) return SinkItems();
    WEIR_ASSIGN_OR_RETURN(const std::vector<v1::PostgresSinkItem> items, kSinkItem.DecodeAll(stored));
    WEIR_RETURN_IF_ERROR(Settle(link_, items));
    WEIR_RETURN_IF_ERROR(log_.RemoveCovered(items));
    return SinkItems();
  }

 private:
  static Status Settle(TableLink& link, std::span<const v1::PostgresSinkItem> items) {
    for (const std::vector<Parcel>& group : link.pending().GroupsOf(items))
      WEIR_RETURN_IF_ERROR(link.Run([&](Connection& connection) { return link.Settle(connection, group); }));
    return OkStatus();
  }

  // A log meets an obstacle only if that came up while the job ran, or if it is of version 1, which did not mind one.
  Status Undo(const TableLink& link, Connection& connection, std::span<const v1::PostgresSinkItem> items) const {
    const RowWriter& rows = link.rows();
    const Relation& relation = rows.relation();
    const auto stuck = [&] {
      return FailedPrecondition(
          "it has rows that only the failed attempt wrote, but now {}; lift that until the job runs again, or empty "
          "the directory '{}' to go on without undoing",
          relation.obstacle_to_deletes, log_.directory());
    };
    Status undone = connection.InTransaction([&] {
      return rows.Undo(connection, [&](const std::function<Status(Changes)>& apply) {
        return log_.ForEachToUndo(items, rows.shape(), [&](ChangeFile file) {
          if (!relation.obstacle_to_deletes.empty() && !file.changes.deleted_keys.empty()) {
            if (file.version == 1) {
              file.changes.deleted_keys.clear();
            } else if (!relation.reinserts_freely) {
              return stuck();
            }
          }
          WEIR_ASSIGN_OR_RETURN(Changes undo, rows.Respell(connection, std::move(file)));
          return apply(std::move(undo));
        });
      });
    });
    return HasState(undone, kForeignKeyViolation) && !relation.obstacle_to_deletes.empty() ? stuck() : undone;
  }

  const Table& table_;
  FileSystem& files_;
  const SinkContext context_;
  // It connects when the first parcels are due.
  TableLink link_{table_, files_, context_};
  const UndoLog log_{files_, link_.directory(), context_};
};

}  // namespace

std::unique_ptr<Committer> MakeTableCommitter(const Table& table, FileSystem& files, const SinkContext& context) {
  return std::make_unique<TableCommitter>(table, files, context);
}

}  // namespace weir::jdbc
