#include "connectors/postgres/jdbc.h"
#include "connectors/postgres/write/stored_forms.h"
#include "connectors/postgres/write/table_committer.h"
#include "connectors/postgres/write/table_writer.h"

namespace weir {
namespace jdbc {
namespace {

class JdbcSink final : public Sink {
 public:
  explicit JdbcSink(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  ChangeMode change_mode() const override { return table_->is_keyed() ? ChangeMode::kUpsert : ChangeMode::kInsertOnly; }

  bool sets_rows_aside() const override { return true; }

  SinkGuarantee guarantee(bool /*updating*/) const override {
    constexpr Millis kCheckpointInterval = 1000;
    if (table_->is_exact && !table_->is_keyed()) {
      return {.promise = "exactly once", .waits_for_checkpoint = true, .checkpoint_interval = kCheckpointInterval};
    }
    SinkGuarantee guarantee = {.waits_for_checkpoint = table_->flush_interval == 0};
    if (table_->flush_interval > 0)
      guarantee.other_wait = fmt::format("up to {} s in a buffer", table_->flush_interval / 1000.0);
    if (!table_->is_exact) return guarantee;
    guarantee.promise = "exactly once in effect: it upserts by key, and a restore undoes what followed its checkpoint";
    if (table_->flush_interval > 0)
      guarantee.other_wait += ", or for a checkpoint if the table's constraints or privileges call for that";
    return guarantee;
  }

  StatusOr<std::unique_ptr<SinkWriter>> OpenWriter(const WriteRequest& request) const override {
    WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(request.checkpoint_dir));
    std::unique_ptr<TableWriter> writer =
        (table_->is_keyed() ? MakeUpsertWriter : MakeAppendWriter)(*table_, *files, request);
    WEIR_RETURN_IF_ERROR(writer->Open(request));
    return writer;
  }

  StatusOr<std::unique_ptr<Committer>> OpenCommitter(const SinkContext& context) const override {
    WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(context.checkpoint_dir));
    return MakeTableCommitter(*table_, *files, context);
  }

  // Where the undo log was cut still counts.
  StatusOr<std::string> AfterCommit(std::string_view stored) const override {
    WEIR_ASSIGN_OR_RETURN(v1::PostgresSinkItem item, kSinkItem.Decode(stored));
    item.clear_parcels();
    return item.has_undo_cut() ? kSinkItem.Encode(item) : std::string();
  }

 private:
  std::shared_ptr<const Table> table_;
};

}  // namespace
}  // namespace jdbc

std::unique_ptr<Sink> MakeJdbcSink(const TableSpec& table, TableOptions& options) {
  return std::make_unique<jdbc::JdbcSink>(jdbc::ReadTable(table, options));
}

}  // namespace weir
