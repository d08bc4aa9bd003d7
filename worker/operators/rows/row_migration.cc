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
  RowRewriter(StateLayout layout, Type before, Type after, std::unique_ptr<Evaluator> columns)
      : layout_(std::move(layout)),
        finder_(*RowFinder::For(layout_)),
        before_(std::move(before)),
        after_(std::move(after)),
        columns_(std::move(columns)) {}
  RowRewriter(const RowRewriter&) = delete;
  RowRewriter& operator=(const RowRewriter&) = delete;

  // The new bytes last until the next call.
  Status Convert(std::span<StateEntry> entries) {
    old_rows_.clear();
    ends_.clear();
    for (const StateEntry& entry : entries) {
      finder_.Find(entry, old_rows_);
      ends_.push_back(old_rows_.size());
    }
    if (!old_rows_.empty()) WEIR_RETURN_IF_ERROR(ConvertRows());
    holders_.Clear();
    for (size_t i = 0, first = 0; i < entries.size(); first = ends_[i++])
      holders_.Add(Splice(finder_.HolderIn(entries[i]), finder_.row().size, first, ends_[i]));
    for (size_t i = 0; i < entries.size(); ++i) finder_.HolderIn(entries[i]) = holders_[i];
    return OkStatus();
  }

 private:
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

  const StateLayout layout_;
  const RowFinder finder_;
  Type before_;
  Type after_;
  std::unique_ptr<Evaluator> columns_;
  std::vector<std::string_view> old_rows_;
  // Where the rows of each entry end.
  std::vector<size_t> ends_;
  ByteRows new_rows_;
  Buffer spliced_;
  ByteRows holders_;
};

Status RefuseRows(StoredTables::Entries /*entries*/) {
  return FailedPrecondition(
      "rows wait in it for a table to be read, and lack columns that the new job needs: let the old job finish reading "
      "first, or pass --allow-dropped-state to give them NULL");
}

Status RefuseMisplacedRows(StoredTables::Entries /*entries*/) {
  return FailedPrecondition(
      "rows wait in it for a table to be read, which the new job spreads by key: let the old job finish reading first, "
      "with more memory if need be, or pass --allow-dropped-state, with which they may miss their matches");
}

bool HasCall(const v1::Expression& column) {
  return std::ranges::any_of(column.nodes(), &v1::Expression::Node::has_call);
}

Status MigrateTable(StoredTables& tables, const StoredTable& table, const RowFinder& finder,
                    const v1::StateMigration::RowChange& change, const EvalContext& eval) {
  WEIR_ASSIGN_OR_RETURN(const Type before, TypeFromProto(change.before()));
  WEIR_ASSIGN_OR_RETURN(const Type after, TypeFromProto(change.after()));
  Type computed;
  WEIR_ASSIGN_OR_RETURN(
      std::unique_ptr<Evaluator> columns,
      CompileProtos(nullptr, change.columns(), before, {.zone = eval.zone, .wraps = eval.wraps}, &computed));
  if (!std::ranges::equal(computed.fields(), after.fields(), ConformsByName, &Field::type, &Field::type)) {
    return InvalidArgument("malformed migration: it gives {}, not {}", computed.ToString(), after.ToString());
  }
  if (!KeepsEncoding(finder.row().type, before)) {
    return FailedPrecondition("state '{}' was stored as {}, but the job that it is taken from has {}", table.name,
                              finder.row().type.ToString(), before.ToString());
  }
  tables.Find(table.name)->layout.Find(v1::TableLayout::ROW)->type = after;
  const auto rewriter = std::make_shared<RowRewriter>(table.layout, before, after, std::move(columns));
  // New keys sort differently, and a call must not get the chance to fail on a row that a later one hides.
  if (!finder.is_in_item_key() && std::ranges::none_of(change.columns(), HasCall))
    return tables.ConvertValues(table.name, [rewriter](auto entries) { return rewriter->Convert(entries); });
  return tables.Rewrite(table.name, [&](StoredTables::Entries stored, const StoredTables::Put& put) {
    std::vector<StateEntry> entries(stored.begin(), stored.end());
    WEIR_RETURN_IF_ERROR(rewriter->Convert(entries));
    std::ranges::for_each(entries, put);
    return OkStatus();
  });
}

}  // namespace

Status MigrateStoredRows(StoredTables& tables, const v1::StateMigration::RowChange& change, const EvalContext& eval) {
  for (const StoredTable& table : std::vector(tables.all())) {
    const std::optional<RowFinder> finder = RowFinder::For(table.layout);
    if (!finder || table.layout.input != change.input()) continue;
    if (change.expects_no_rows())
      WEIR_RETURN_IF_ERROR(tables.Scan(table.name, change.has_after() ? RefuseRows : RefuseMisplacedRows));
    if (change.has_after()) WEIR_RETURN_IF_ERROR(MigrateTable(tables, table, *finder, change, eval));
  }
  return OkStatus();
}

}  // namespace weir
