// INSERT: fitting a query to the columns of a table.
#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/sql/bind/binder.h"
#include "common/base/option_list.h"
#include "common/base/strings.h"

namespace weir::sql {
namespace {

// As in Flink, a sink neither cuts nor pads strings.
Type WithoutLengths(const Type& row) {
  std::vector<Field> fields(row.fields().begin(), row.fields().end());
  for (Field& field : fields) {
    if (field.type.is_text() || field.type.is_binary())
      field.type = (field.type.is_text() ? Type::String() : Type::Bytes()).WithNullable(field.type.nullable());
  }
  return Type::Row(std::move(fields));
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
    WEIR_ASSIGN_OR_RETURN(values[index], At(term->span, MakeCast(value, table.row_type.child(index))));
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
  for (const ast::ColumnDefinition& column : entry->table()->schema.columns) {
    if (column.kind == ast::ColumnDefinition::Kind::kMetadata && !column.is_virtual) {
      return NotSupported(column.name.span, fmt::format("writing the metadata column {}", Quoted(column.name.text)),
                          "declare it VIRTUAL");
    }
  }
  WEIR_ASSIGN_OR_RETURN(TableSpec table, SpecOf(*entry, insert.table.hints));
  table.row_type = WithoutLengths(table.row_type);
  std::vector<std::string> warnings;
  const StatusOr<std::unique_ptr<Sink>> sink = MakeSink(table, &warnings);
  WEIR_RETURN_IF_ERROR(At(span, Annotate(sink.status(), "table " + Quoted(table.name))));
  for (const std::string& warning : warnings) context_.warnings.push_back({span, warning});
  WEIR_ASSIGN_OR_RETURN(const BoundQuery query, BindQuery(*insert.query, nullptr, Level::kStatement));
  WEIR_ASSIGN_OR_RETURN(const Exprs values, PlaceValues(insert, table, query.columns, context_));

  step::Write write{.accepts = (*sink)->change_mode()};
  step::Calc calc;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto& [name, type] = table.row_type.fields()[i];
    if (!values[i] && !type.nullable())
      return SqlError(span, fmt::format("column {} is NOT NULL, and is given no value", Quoted(name)));
    if (values[i] && !IsAssignable(values[i]->type, type)) {
      return SqlError(span,
                      fmt::format("column {} of {} is {}, but the query gives it {}", Quoted(name), Quoted(table.name),
                                  type.ToString(), values[i]->type.ToString()),
                      "columns are matched by position; reorder them, or add a CAST");
    }
    WEIR_ASSIGN_OR_RETURN(ExprPtr value,
                          At(span, MakeCast(values[i] ? values[i] : MakeNull(type), type.WithNullable(true))));
    if (!type.nullable() && context_.options.Text(opt::kNotNullEnforcer) == "drop") {
      calc.filters.push_back(KnownCall("IS NOT NULL", {value}));
    } else if (!type.nullable() && value->type.nullable()) {
      value = KnownCall("$NOT_NULL", {value, MakeText(name)});
    }
    calc.items.push_back({columns().Add(name, type), std::move(value)});
    write.columns.push_back(calc.items.back().id);
    write.names.push_back(name);
  }
  for (const std::string& name : table.primary_key)
    write.primary_key.push_back(write.columns[*table.row_type.FindField(name)]);
  write.table = std::move(table);
  return MakeNode(std::move(write), {MakeNode(std::move(calc), {query.node})}, {span});
}

}  // namespace weir::sql
