#include "worker/operators/rows/row_migration.h"

#include <algorithm>

#include "common/checkpoint/stored_types.h"
#include "common/data/type_proto.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/stored_rows.h"

namespace weir {
namespace {

using Place = RowLayout::Place;

class RowRewriter {
 public:
  RowRewriter(Type before, Type after, std::unique_ptr<Evaluator> columns)
      : before_(std::move(before)), after_(std::move(after)), columns_(std::move(columns)) {}

  Status Rewrite(StoredTables& tables, const StoredTable& table, const RowLayout& layout) {
    std::span<const Field> stored = table.value_type.fields();
    std::vector<Field> fields(after_.fields().begin(), after_.fields().end());
    size_t width = before_.fields().size();
    Type row = Type::Row({stored.begin(), stored.begin() + std::min(width, stored.size())});
    if (layout.place == Place::kFirstField && !stored.empty()) {
      row = stored[0].type;
      fields = {{stored[0].name, after_}};
      width = 1;
    }
    if (!KeepsEncoding(row, before_)) {
      return FailedPrecondition("state '{}' was stored as {}, but the job that it is taken from has {}", table.name,
                                row.ToString(), before_.ToString());
    }
    fields.insert(fields.end(), stored.begin() + width, stored.end());
    return tables.Rewrite(table.name, Type::Row(std::move(fields)),
                          [&](auto entries, const auto& put) { return Convert(layout, entries, put); });
  }

 private:
  Status Convert(const RowLayout& layout, StoredTables::Entries entries, const StoredTables::Put& put) {
    old_rows_.clear();
    ends_.clear();
    for (const StateEntry& entry : entries) {
      layout.find(entry, old_rows_);
      ends_.push_back(old_rows_.size());
    }
    if (!old_rows_.empty()) WEIR_RETURN_IF_ERROR(ConvertRows());
    for (size_t i = 0, first = 0; i < entries.size(); first = ends_[i++]) {
      StateEntry entry = entries[i];
      std::string_view& holder = layout.place == Place::kItemKey ? entry.item_key : entry.value.bytes;
      holder = Splice(holder, layout.place, first, ends_[i]);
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
  std::string_view Splice(std::string_view holder, Place place, size_t first, size_t end) {
    spliced_.Clear();
    const auto append_size = [&](auto size) { Store(spliced_.Extend(sizeof(size)), size); };
    for (size_t row = first; row < end; ++row) {
      const size_t start = old_rows_[row].data() - holder.data();
      spliced_.Append(holder.substr(0, start - (place == Place::kPacked ? sizeof(uint32_t) : 0)));
      if (place == Place::kPacked) append_size(static_cast<uint32_t>(new_rows_[row].size()));
      spliced_.Append(new_rows_[row]);
      holder.remove_prefix(start + old_rows_[row].size());
    }
    spliced_.Append(place == Place::kSizeAtEnd ? WithoutSuffix(holder, OrderedBytes::kSize) : holder);
    if (place == Place::kSizeAtEnd) append_size(ToOrdered(std::ssize(new_rows_[first])));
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

Status MigrateStoredRows(OperatorContext& context, const v1::StateMigration::RowChange& change) {
  WEIR_ASSIGN_OR_RETURN(Type before, TypeFromProto(change.before()));
  WEIR_ASSIGN_OR_RETURN(Type after, TypeFromProto(change.after()));
  Type computed;
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Evaluator> columns,
                        CompileProtos(nullptr, change.columns(), before, context.eval, &computed));
  if (!std::ranges::equal(computed.fields(), after.fields(), ConformsByName, &Field::type, &Field::type)) {
    return InvalidArgument("malformed migration: it gives {}, not {}", computed.ToString(), after.ToString());
  }
  RowRewriter rewriter(std::move(before), std::move(after), std::move(columns));
  StoredTables& tables = context.state.stored_tables();
  for (const StoredTable& table : std::vector(tables.all())) {
    const RowLayout* layout = RowLayoutOf(table);
    if (layout == nullptr || layout->input != change.input()) continue;
    if (change.expects_no_rows()) WEIR_RETURN_IF_ERROR(tables.Scan(table.name, RefuseRows));
    WEIR_RETURN_IF_ERROR(rewriter.Rewrite(tables, table, *layout));
  }
  return OkStatus();
}

}  // namespace weir
