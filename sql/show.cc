#include "sql/show.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>

#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "sql/masking.h"

namespace weir::sql {
namespace {

using What = ast::Show::What;
using TextTable = std::vector<std::vector<std::string>>;

std::string Enclosed(std::string_view text, char quote) {
  std::string enclosed(1, quote);
  for (const char c : text) enclosed.append(c == quote ? 2 : 1, c);
  return enclosed + quote;
}

std::string NameList(const std::vector<ast::Name>& names) {
  std::vector<std::string> parts;
  parts.reserve(names.size());
  for (const ast::Name& name : names) parts.push_back(Enclosed(name.text, '`'));
  return JoinText(parts, ", ");
}

// What follows a column's name and type.
std::string ExtrasOf(const ast::ColumnDefinition& column) {
  if (column.kind == ast::ColumnDefinition::Kind::kComputed) return "AS " + column.computed_text;
  if (column.kind == ast::ColumnDefinition::Kind::kPhysical) return "";
  return "METADATA" + (column.metadata_key ? " FROM " + Enclosed(column.metadata_key->text, '\'') : "") +
         (column.is_virtual ? " VIRTUAL" : "");
}

std::string CreateStatement(const CatalogEntry& entry) {
  const std::string head = fmt::format("CREATE {}{} `{}`.{}.{}", entry.temporary ? "TEMPORARY " : "",
                                       entry.view() != nullptr ? "VIEW" : "TABLE", kCatalogName,
                                       Enclosed(entry.database, '`'), Enclosed(entry.name, '`'));
  if (const ViewDefinition* view = entry.view()) {
    return fmt::format("{}{} AS\n{}", head, view->columns.empty() ? "" : " (" + NameList(view->columns) + ")",
                       MaskSecrets(view->query_text));
  }
  const TableDefinition& table = *entry.table();
  std::vector<std::string> lines;
  for (const ast::ColumnDefinition& column : table.schema.columns) {
    std::string line = Enclosed(column.name.text, '`');
    if (column.kind != ast::ColumnDefinition::Kind::kComputed) line += " " + column.type.ToString();
    if (const std::string extras = ExtrasOf(column); !extras.empty()) line += " " + extras;
    lines.push_back(column.comment.empty() ? line : line + " COMMENT " + Enclosed(column.comment, '\''));
  }
  if (const auto& watermark = table.schema.watermark)
    lines.push_back(fmt::format("WATERMARK FOR {} AS {}", Enclosed(watermark->column.text, '`'), watermark->text));
  if (!table.schema.primary_key.empty())
    lines.push_back(fmt::format("PRIMARY KEY ({}) NOT ENFORCED", NameList(table.schema.primary_key)));
  std::string text = fmt::format("{} (\n  {}\n)", head, JoinText(lines, ",\n  "));
  if (!table.comment.empty()) text += " COMMENT " + Enclosed(table.comment, '\'');
  if (!table.partition_keys.empty()) text += fmt::format(" PARTITIONED BY ({})", NameList(table.partition_keys));
  lines.clear();
  for (const auto& [key, value] : table.options)
    lines.push_back(Enclosed(key.text, '\'') + " = " + Enclosed(ShownValue(SecrecyOf(key.text), value.text), '\''));
  return lines.empty() ? text : fmt::format("{} WITH (\n  {}\n)", text, JoinText(lines, ",\n  "));
}

StatusOr<ScriptStep> DescribeColumns(const CatalogEntry& entry, Binder& binder) {
  const TableDefinition* table = entry.table();
  NamedColumns columns;
  if (table != nullptr) {
    WEIR_ASSIGN_OR_RETURN(columns, binder.DescribeTable(*table));
  } else {
    WEIR_ASSIGN_OR_RETURN(const BoundQuery view, binder.BindView(*entry.view()));
    columns = view.columns;
  }
  const ast::Schema schema = table != nullptr ? table->schema : ast::Schema();
  std::vector<std::string> key;
  key.reserve(schema.primary_key.size());
  for (const ast::Name& name : schema.primary_key) key.push_back(name.text);
  TextTable rows;
  const MutableColumnPtr nullable = Column::Make(Type::Boolean());
  for (const NamedColumn& column : columns) {
    const ast::ColumnDefinition* definition = table != nullptr ? table->FindColumn(column.name) : nullptr;
    const bool is_rowtime = schema.watermark && schema.watermark->column.text == column.name;
    const bool is_proctime = definition != nullptr && definition->computed && definition->computed->IsCall("PROCTIME");
    rows.push_back({column.name,
                    column.type.WithNullable(true).ToString() + (is_rowtime    ? " *ROWTIME*"
                                                                 : is_proctime ? " *PROCTIME*"
                                                                               : ""),
                    "", std::ranges::count(key, column.name) > 0 ? "PRI(" + JoinText(key, ", ") + ")" : "",
                    definition != nullptr ? ExtrasOf(*definition) : "", is_rowtime ? schema.watermark->text : ""});
    nullable->Append(column.type.nullable());
  }
  ScriptStep step = TextRows({"name", "type", "null", "key", "extras", "watermark"}, rows);
  std::vector<Field> fields(step.result_type->fields().begin(), step.result_type->fields().end());
  fields[2].type = Type::Boolean();
  step.rows.columns[2] = nullable;
  step.result_type = Type::Row(std::move(fields));
  return step;
}

ScriptStep NameRows(const std::string& heading, const std::vector<std::string>& names) {
  TextTable rows;
  for (const std::string& name : names) rows.push_back({name});
  return TextRows({heading}, rows);
}

StatusOr<ScriptStep> ShowAll(const ast::Show& show, const Catalog& catalog, Binder& binder) {
  std::vector<std::string> names;
  switch (show.what) {
    case What::kCatalogs: return NameRows("catalog name", {std::string(kCatalogName)});
    case What::kCurrentCatalog: return NameRows("current catalog name", {std::string(kCatalogName)});
    case What::kDatabases: return NameRows("database name", catalog.DatabaseNames());
    case What::kCurrentDatabase: return NameRows("current database name", {catalog.current_database()});
    case What::kModules: return NameRows("module name", {"core"});
    case What::kUserFunctions: return NameRows("function name", catalog.functions().Names());
    case What::kFunctions: return NameRows("function name", catalog.functions().NamesWithBuiltIns());
    case What::kTables:
    case What::kViews: {
      WEIR_ASSIGN_OR_RETURN(const std::string database,
                            show.of ? catalog.ResolveDatabase(*show.of) : catalog.current_database());
      for (const CatalogEntry* entry : catalog.Entries(database)) {
        if (show.what == What::kTables || entry->view() != nullptr) names.push_back(entry->name);
      }
      return NameRows(show.what == What::kTables ? "table name" : "view name", names);
    }
    default: break;
  }
  WEIR_ASSIGN_OR_RETURN(const CatalogEntry* const entry, catalog.Get(*show.of, catalog.current_database()));
  return show.what == What::kColumns ? DescribeColumns(*entry, binder) : NameRows("result", {CreateStatement(*entry)});
}

}  // namespace

ScriptStep TextRows(const std::vector<std::string>& names, const std::vector<std::vector<std::string>>& rows) {
  std::vector<Field> fields;
  fields.reserve(names.size());
  for (const std::string& name : names) fields.push_back({name, Type::String()});
  const Type type = Type::Row(std::move(fields));
  BatchBuilder builder(type);
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      row[i].empty() ? builder.column(i).AppendNull() : builder.column(i).AppendCopy(row[i]);
    builder.EndRow();
  }
  return {.result_type = type, .rows = builder.Finish()};
}

StatusOr<ScriptStep> Show(const ast::Show& show, const Catalog& catalog, Binder& binder) {
  WEIR_ASSIGN_OR_RETURN(ScriptStep step, ShowAll(show, catalog, binder));
  if (!show.pattern) return step;
  Exprs columns;
  for (const Field& field : step.result_type->fields()) columns.push_back(MakeColumnRef(columns.size(), field.type));
  Exprs operands = {columns[0], MakeText(*show.pattern)};
  for (ExprPtr& operand : operands) operand = show.ignore_case ? KnownCall("LOWER", {operand}) : operand;
  WEIR_ASSIGN_OR_RETURN(const ExprPtr matches, MakeCall("LIKE", operands));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Evaluator> filter,
                        Evaluator::Compile(show.negated ? KnownCall("NOT", {matches}) : matches, columns, {}));
  WEIR_ASSIGN_OR_RETURN(step.rows, filter->Evaluate(step.rows));
  return step;
}

}  // namespace weir::sql
