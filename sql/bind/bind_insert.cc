// INSERT: fitting a query to the columns of a table.
#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "sql/bind/binder.h"
#include "sql/bind/constraints.h"

namespace weir::sql {
namespace {

// A column that an INSERT gives a value.
using StoredColumn = TableUse::Column;

StatusOr<Field> WritableMetadata(const ast::ColumnDefinition& column, const Sink& sink) {
  const ast::Name key = column.metadata_key.value_or(column.name);
  std::vector<std::string> keys;
  for (const Field& field : sink.metadata()) {
    if (field.name == key.text) return field;
    keys.push_back(field.name);
  }
  return NotSupported(column.name.span, fmt::format("writing the metadata column {}", Quoted(column.name.text)),
                      "declare it VIRTUAL" + (keys.empty() ? "" : "; the table can write " + JoinText(keys, ", ")));
}

// In the order of their declaration.
StatusOr<std::vector<StoredColumn>> StoredColumns(const TableDefinition& definition, const Sink& sink) {
  std::vector<StoredColumn> stored;
  for (const ast::ColumnDefinition& column : definition.schema.columns) {
    if (column.kind == ast::ColumnDefinition::Kind::kPhysical) stored.push_back({{column.name.text, column.type}});
    if (column.kind != ast::ColumnDefinition::Kind::kMetadata || column.is_virtual) continue;
    WEIR_ASSIGN_OR_RETURN(Field metadata, WritableMetadata(column, sink));
    if (std::ranges::count(stored, metadata, &StoredColumn::metadata) > 0) {
      return SqlError(column.name.span, fmt::format("two columns write the metadata {}", Quoted(metadata.name)),
                      "declare one of them VIRTUAL");
    }
    stored.push_back({{column.name.text, column.type}, std::move(metadata)});
  }
  return stored;
}

// `table` as an INSERT sees it, with its writable metadata among its columns.
TableSpec WithColumns(TableSpec table, std::span<const StoredColumn> stored) {
  std::vector<Field> fields;
  for (const StoredColumn& column : stored) fields.push_back(column.declared);
  table.row_type = WithoutLengths(Type::Row(std::move(fields)));
  return table;
}

StatusOr<size_t> FindTarget(const TableSpec& table, const ast::Name& name) {
  if (const std::optional<size_t> index = table.row_type.FindField(name.text)) return *index;
  std::vector<std::string> names;
  for (const Field& field : table.row_type.fields()) names.push_back(field.name);
  return SqlError(name.span, fmt::format("table {} stores no column {}", Quoted(table.name), Quoted(name.text)),
                  DidYouMean(name.text, names));
}

// The value for each column of the table, or null.
StatusOr<Exprs> PlaceValues(const ast::Insert& insert, const TableSpec& table, const NamedColumns& given,
                            const PlanContext& context) {
  Exprs values(table.row_type.fields().size());
  const Scope no_columns;
  for (const auto& [name, term] : insert.static_partition) {
    if (std::ranges::count(table.partition_keys, name.text) == 0)
      return SqlError(name.span, fmt::format("{} is not a partition column", Quoted(name.text)));
    WEIR_ASSIGN_OR_RETURN(const size_t index, FindTarget(table, name));
    if (!term) continue;
    WEIR_ASSIGN_OR_RETURN(const ExprPtr value, TermBinder(context, no_columns, "PARTITION").Bind(*term));
    WEIR_ASSIGN_OR_RETURN(values[index], At(term->span, MakeImplicitCast(value, table.row_type.child(index),
                                                                         "column " + Quoted(name.text))));
  }
  std::vector<size_t> targets;
  for (const ast::Name& name : insert.columns) {
    WEIR_ASSIGN_OR_RETURN(const size_t index, FindTarget(table, name));
    if (values[index] || std::ranges::count(targets, index) > 0)
      return SqlError(name.span, fmt::format("column {} is given twice", Quoted(name.text)));
    targets.push_back(index);
  }
  for (size_t index = 0; index < values.size() && insert.columns.empty(); ++index) {
    if (!values[index]) targets.push_back(index);
  }
  if (targets.size() != given.size()) {
    return SqlError(
        insert.table.path.span(),
        fmt::format("the query has {} columns, but {} takes {}", given.size(), Quoted(table.name), targets.size()),
        "the table has " + table.row_type.ToString());
  }
  for (size_t i = 0; i < targets.size(); ++i) values[targets[i]] = given[i].Ref();
  return values;
}

}  // namespace

StatusOr<NodePtr> Binder::BindInsert(const ast::Insert& insert) {
  const Span span = insert.table.path.span();
  WEIR_ASSIGN_OR_RETURN(const CatalogEntry* const entry, catalog_.Get(insert.table.path, database_));
  if (entry->view() != nullptr)
    return SqlError(span, fmt::format("{} is a view, and cannot be written to", Quoted(entry->name)));
  WEIR_ASSIGN_OR_RETURN(TableSpec table, SpecOf(*entry, insert.table.hints));
  // Lengths are left to `table.exec.sink.type-length-enforcer`.
  table.row_type = WithoutLengths(table.row_type);
  PinDefaults(table);
  std::vector<std::string> warnings;
  const StatusOr<std::unique_ptr<Sink>> sink = MakeSink(table, &warnings);
  WEIR_RETURN_IF_ERROR(At(span, Annotate(sink.status(), "table " + Quoted(table.name))));
  for (const std::string& warning : warnings) context_.warnings.push_back({span, warning});
  WEIR_ASSIGN_OR_RETURN(const std::vector<StoredColumn> stored, StoredColumns(*entry->table(), **sink));
  WEIR_ASSIGN_OR_RETURN(const BoundQuery query, BindQuery(*insert.query, nullptr, Level::kStatement));
  WEIR_ASSIGN_OR_RETURN(Exprs values, PlaceValues(insert, WithColumns(table, stored), query.columns, context_));

  step::Write write{.accepts = (*sink)->change_mode()};
  step::Calc calc;
  Assignments metadata;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string& name = stored[i].declared.name;
    const Type type = WithoutLengths(stored[i].declared.type);
    if (!values[i] && !type.nullable())
      return SqlError(span, fmt::format("column {} is NOT NULL, and is given no value", Quoted(name)));
    if (values[i] && !IsAssignable(values[i]->type, type)) {
      return SqlError(span,
                      fmt::format("column {} of {} is {}, but the query gives it {}", Quoted(name), Quoted(table.name),
                                  type.ToString(), values[i]->type.ToString()),
                      "columns are matched by position; reorder them, or add a CAST");
    }
    // A source only declares a column NOT NULL, and checks no more than its key.
    if (values[i] && IsColumn(*values[i]) && std::ranges::count(table.primary_key, name) == 0)
      values[i] = MakeColumnRef(values[i]->column, values[i]->type.WithNullable(true));
    const std::string place = "column " + Quoted(name);
    WEIR_ASSIGN_OR_RETURN(ExprPtr value, At(span, MakeImplicitCast(values[i] ? values[i] : MakeNull(type),
                                                                   type.WithNullable(true), place)));
    WEIR_ASSIGN_OR_RETURN(value,
                          At(span, EnforceConstraints(value, stored[i].declared, context_.options, calc.filters)));
    if (const std::optional<Field>& key = stored[i].metadata) {
      WEIR_ASSIGN_OR_RETURN(value, At(span, MakeImplicitCast(value, key->type, place)));
      metadata.push_back({columns().Add(key->name, key->type), std::move(value)});
    } else {
      calc.items.push_back({columns().Add(name, type), std::move(value)});
    }
  }
  // The sink takes metadata after its physical columns, named by key.
  calc.items.insert(calc.items.end(), metadata.begin(), metadata.end());
  for (const Assignment& item : calc.items) {
    write.columns.push_back(item.id);
    write.names.push_back(columns().name(item.id));
  }
  for (const std::string& name : table.primary_key)
    write.primary_key.push_back(write.columns[*table.row_type.FindField(name)]);
  if (TableSubstitutes* const substitutes = catalog_.substitutes()) {
    std::vector<Field> fields;
    for (const ColumnId id : write.columns) fields.push_back({columns().name(id), columns().type(id)});
    table = substitutes->SubstituteFor({entry->database, table, stored, write.accepts}, Type::Row(std::move(fields)));
  }
  write.table = std::move(table);
  return MakeNode(std::move(write), {MakeNode(std::move(calc), {query.node})}, {span});
}

}  // namespace weir::sql
