#include "worker/operators/rows/row_migration.h"

#include <algorithm>

#include "common/checkpoint/stored_types.h"
#include "common/data/type_proto.h"
#include "worker/operators/operator.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_finder.h"

namespace weir {
namespace {

class RowRewriter {
 public:
  RowRewriter(Type before, Type after, std::unique_ptr<Evaluator> columns)
      : before_(std::move(before)), after_(std::move(after)), columns_(std::move(columns)) {}

  Status Rewrite(StoredTables& tables, const std::string& name, const RowFinder& finder) {
    if (!KeepsEncoding(finder.row().type, before_)) {
      return FailedPrecondition("state '{}' was stored as {}, but the job that it is taken from has {}", name,
                                finder.row().type.ToString(), before_.ToString());
    }
    WEIR_RETURN_IF_ERROR(
        tables.Rewrite(name, [&](auto entries, const auto& put) { return Convert(finder, entries, put); }));
    tables.Find(name)->layout.Find(v1::TableLayout::ROW)->type = after_;
    return OkStatus();
  }

 private:
  Status Convert(const RowFinder& finder, StoredTables::Entries entries, const StoredTables::Put& put) {
    old_rows_.clear();
    ends_.clear();
    for (const StateEntry& entry : entries) {
      finder.Find(entry, old_rows_);
      ends_.push_back(old_rows_.size());
    }
    if (!old_rows_.empty()) WEIR_RETURN_IF_ERROR(ConvertRows());
    for (size_t i = 0, first = 0; i < entries.size(); first = ends_[i++]) {
      StateEntry entry = entries[i];
      std::string_view& holder = finder.HolderIn(entry);
      holder = Splice(holder, finder.row().size, first, ends_[i]);
      put(entry);
    }
    return OkStatus();
  }

  Status ConvertRows() {
    std::vector<std::string_view> consumed = old_rows_;
    WEIR_ASSIGN_OR_RETURN(Batch batch, columns_->Evaluate(DecodeBatch(before_, consumed)));
    for (size_t i = 0; i < batch.columns.size(); ++i)
      batch.columns[i] = ConformByName(batch.columns[i], after_.child(i));
    EncodeRows(batch.columns, batch.size, new_rows_);
    return OkStatus();
  }

  // `holder` with the new rows in place of the old ones. Lasts until the next call.
  std::string_view Splice(std::string_view holder, v1::TableLayout::Size sized, size_t first, size_t end) {
    spliced_.Clear();
    const auto append_size = [&](auto size) { Store(spliced_.Extend(sizeof(size)), size); };
    for (size_t row = first; row < end; ++row) {
      const size_t start = old_rows_[row].data() - holder.data();
      spliced_.Append(holder.substr(0, start - (sized == v1::TableLayout::BEFORE ? sizeof(uint32_t) : 0)));
      if (sized == v1::TableLayout::BEFORE) append_size(static_cast<uint32_t>(new_rows_[row].size()));
      spliced_.Append(new_rows_[row]);
      holder.remove_prefix(start + old_rows_[row].size());
    }
    const bool ends_in_size = sized == v1::TableLayout::AT_END && first < end;
    spliced_.Append(ends_in_size ? WithoutSuffix(holder, OrderedBytes::kSize) : holder);
    if (ends_in_size) append_size(ToOrdered(std::ssize(new_rows_[first])));
    return spliced_.view();
  }

  Type before_;
  Type after_;
  std::unique_ptr<Evaluator> columns_;
  std::vector<std::string_view> old_rows_;
  // Where the rows of each entry end.
  std::vector<size_t> ends_;
  ByteRows new_rows_;
  Buffer spliced_;
};

Status RefuseRows(StoredTables::Entries /*entries*/) {
  return FailedPrecondition(
      "rows wait in it for a table to be read, and lack columns that the new job needs: let the old job finish reading "
      "first, or pass --allow-dropped-state to give them NULL");
}

}  // namespace

Status MigrateStoredRows(StoredTables& tables, const v1::StateMigration::RowChange& change, const EvalContext& eval) {
  WEIR_ASSIGN_OR_RETURN(Type before, TypeFromProto(change.before()));
  WEIR_ASSIGN_OR_RETURN(Type after, TypeFromProto(change.after()));
  Type computed;
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Evaluator> columns,
                        CompileProtos(nullptr, change.columns(), before, eval, &computed));
  if (!std::ranges::equal(computed.fields(), after.fields(), ConformsByName, &Field::type, &Field::type)) {
    return InvalidArgument("malformed migration: it gives {}, not {}", computed.ToString(), after.ToString());
  }
  RowRewriter rewriter(std::move(before), std::move(after), std::move(columns));
  for (const StoredTable& table : std::vector(tables.all())) {
    const std::optional<RowFinder> finder = RowFinder::For(table.layout);
    if (!finder || table.layout.input != change.input()) continue;
    if (change.expects_no_rows()) WEIR_RETURN_IF_ERROR(tables.Scan(table.name, RefuseRows));
    WEIR_RETURN_IF_ERROR(rewriter.Rewrite(tables, table.name, *finder));
  }
  return OkStatus();
}

}  // namespace weir
