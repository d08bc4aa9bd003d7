#include "sql/catalog/table_edits.h"

#include <algorithm>
#include <set>

#include "common/base/strings.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

using ColumnKind = ast::ColumnDefinition::Kind;
using ColumnDefinitions = std::vector<ast::ColumnDefinition>;

ColumnDefinitions::iterator PositionOf(ColumnDefinitions& columns, std::string_view name) {
  return std::ranges::find_if(columns, [&](const ast::ColumnDefinition& column) { return column.name.text == name; });
}

StatusOr<ColumnDefinitions::iterator> ExistingColumn(ColumnDefinitions& columns, const ast::Name& name) {
  if (const auto found = PositionOf(columns, name.text); found != columns.end()) return found;
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const ast::ColumnDefinition& column : columns) names.push_back(column.name.text);
  return SqlError(name.span, fmt::format("unknown column {}", Quoted(name.text)), DidYouMean(name.text, names));
}

// INCLUDING, EXCLUDING or OVERWRITING.
std::string_view LikeStrategy(const ast::CreateTable& create, std::string_view feature) {
  std::string_view strategy = feature == "OPTIONS" ? "OVERWRITING" : "INCLUDING";
  for (const std::string_view named : {std::string_view("ALL"), feature}) {
    for (const ast::LikeOption& option : create.like_options) {
      if (option.feature.text == named) strategy = option.strategy;
    }
  }
  return strategy;
}

TableDefinition InheritedPart(const ast::CreateTable& create, TableDefinition base) {
  const auto excluded = [&](std::string_view feature) { return LikeStrategy(create, feature) == "EXCLUDING"; };
  std::erase_if(base.schema.columns, [&](const ast::ColumnDefinition& column) {
    return (column.kind == ColumnKind::kComputed && excluded("GENERATED")) ||
           (column.kind == ColumnKind::kMetadata && excluded("METADATA"));
  });
  if (excluded("WATERMARKS")) base.schema.watermark.reset();
  if (excluded("CONSTRAINTS")) base.schema.primary_key.clear();
  if (excluded("PARTITIONS")) base.partition_keys.clear();
  if (excluded("OPTIONS")) base.options.clear();
  base.inferred = false;
  return base;
}

Status MergeOverBase(const ast::CreateTable& create, TableDefinition& table) {
  const auto may_replace = [&](const Span& span, std::string_view what, std::string_view feature) {
    if (LikeStrategy(create, feature) == "OVERWRITING") return OkStatus();
    return SqlError(span, fmt::format("{} already has {}", Quoted(create.like->ToString()), what),
                    feature.empty() ? "" : fmt::format("add (EXCLUDING {}) to leave that out", feature));
  };
  const size_t inherited = table.schema.columns.size();
  for (const ast::ColumnDefinition& column : create.schema.columns) {
    const auto old = PositionOf(table.schema.columns, column.name.text);
    if (old >= table.schema.columns.begin() + static_cast<ptrdiff_t>(inherited)) {
      table.schema.columns.push_back(column);
      continue;
    }
    const std::string_view feature = column.kind != old->kind               ? ""
                                     : column.kind == ColumnKind::kComputed ? "GENERATED"
                                     : column.kind == ColumnKind::kMetadata ? "METADATA"
                                                                            : "";
    WEIR_RETURN_IF_ERROR(may_replace(column.name.span, "a column " + Quoted(column.name.text), feature));
    *old = column;
  }
  if (const auto& watermark = create.schema.watermark) {
    if (table.schema.watermark) WEIR_RETURN_IF_ERROR(may_replace(watermark->column.span, "a WATERMARK", "WATERMARKS"));
    table.schema.watermark = watermark;
  }
  if (const auto& key = create.schema.primary_key; !key.empty()) {
    if (!table.schema.primary_key.empty()) return may_replace(key[0].span, "a PRIMARY KEY", "CONSTRAINTS");
    table.schema.primary_key = key;
    table.schema.constraint_name = create.schema.constraint_name;
  }
  if (const auto& keys = create.partition_keys; !keys.empty()) {
    if (!table.partition_keys.empty()) return may_replace(keys[0].span, "partition keys", "PARTITIONS");
    table.partition_keys = keys;
  }
  for (const ast::Property& option : create.options) {
    if (create.like && table.FindOption(option.key.text) != nullptr) {
      WEIR_RETURN_IF_ERROR(may_replace(option.key.span, "the option " + Quoted(option.key.text), "OPTIONS"));
    }
    table.SetOption(option);
  }
  return OkStatus();
}

// ADD and MODIFY.
Status AlterSchema(const ast::Alter& alter, ast::Schema& schema) {
  const bool adds = alter.action == ast::Alter::Action::kAdd;
  for (const ast::ColumnDefinition& column : alter.schema.columns) {
    auto place = schema.columns.end();
    if (!adds) {
      WEIR_ASSIGN_OR_RETURN(place, ExistingColumn(schema.columns, column.name));
      place = schema.columns.erase(place);
    }
    if (column.first) place = schema.columns.begin();
    if (column.after) {
      WEIR_ASSIGN_OR_RETURN(place, ExistingColumn(schema.columns, *column.after));
      ++place;
    }
    schema.columns.insert(place, column);
  }
  const auto check_presence = [&](bool present, const Span& span, std::string_view what) {
    if (present != adds) return OkStatus();
    return SqlError(span, fmt::format("the table {} {}", present ? "already has a" : "has no", what),
                    adds ? "use MODIFY" : "use ADD");
  };
  if (const auto& watermark = alter.schema.watermark) {
    WEIR_RETURN_IF_ERROR(check_presence(schema.watermark.has_value(), watermark->column.span, "WATERMARK"));
    schema.watermark = watermark;
  }
  if (const auto& key = alter.schema.primary_key; !key.empty()) {
    WEIR_RETURN_IF_ERROR(check_presence(!schema.primary_key.empty(), key[0].span, "PRIMARY KEY"));
    schema.primary_key = key;
    schema.constraint_name = alter.schema.constraint_name;
  }
  return OkStatus();
}

Status CheckKey(const std::vector<ast::Name>& key, std::string_view what, ColumnDefinitions& columns) {
  std::set<std::string> seen;
  for (const ast::Name& name : key) {
    WEIR_ASSIGN_OR_RETURN(const auto column, ExistingColumn(columns, name));
    if (column->kind != ColumnKind::kPhysical) {
      return SqlError(name.span, fmt::format("{} takes physical columns, which {} is not", what, Quoted(name.text)));
    }
    if (!seen.insert(name.text).second) {
      return SqlError(name.span, fmt::format("{} has {} twice", what, Quoted(name.text)));
    }
  }
  return OkStatus();
}

}  // namespace

StatusOr<TableDefinition> DefineTable(const ast::CreateTable& create, const Catalog& catalog) {
  if (create.schema.columns.size() > kMaxColumns) {
    return SqlError(create.name.span(), fmt::format("a table has at most {} columns", kMaxColumns));
  }
  TableDefinition table;
  if (create.like) {
    WEIR_ASSIGN_OR_RETURN(const CatalogEntry* base, catalog.Get(*create.like, catalog.current_database()));
    if (base->table() == nullptr) {
      return SqlError(create.like->span(), fmt::format("LIKE takes a table, and {} is a view", Quoted(base->name)));
    }
    table = InheritedPart(create, *base->table());
  }
  table.comment = create.comment;
  WEIR_RETURN_IF_ERROR(MergeOverBase(create, table));
  return table;
}

Status AddQueryColumns(const ast::CreateTable& create, std::span<const Field> columns, TableDefinition& table) {
  // Declared columns come first, but for those that redeclare one of the query's.
  ColumnDefinitions& all = table.schema.columns;
  for (const Field& field : columns) {
    ast::ColumnDefinition column{.name = {field.name, create.query->span}, .type = field.type};
    if (const auto declared = PositionOf(all, field.name); declared != all.end()) {
      column = std::move(*declared);
      all.erase(declared);
    } else if (field.type.id() == TypeId::kNull) {
      return SqlError(create.query->span, fmt::format("column {} has no type", Quoted(field.name)), "CAST the NULL");
    }
    all.push_back(std::move(column));
  }
  if (create.column_order.empty()) return OkStatus();
  if (create.column_order.size() != all.size()) {
    return SqlError(create.column_order[0].span,
                    fmt::format("this list must name all {} columns of the query", all.size()));
  }
  ColumnDefinitions ordered;
  for (const ast::Name& name : create.column_order) {
    WEIR_ASSIGN_OR_RETURN(const auto column, ExistingColumn(all, name));
    ordered.push_back(*column);
  }
  all = std::move(ordered);
  return OkStatus();
}

Status AlterTable(const ast::Alter& alter, TableDefinition& table) {
  using Action = ast::Alter::Action;
  ast::Schema& schema = table.schema;
  const auto is_stored = [](const ast::ColumnDefinition& column) { return column.kind == ColumnKind::kPhysical; };
  if (alter.action == Action::kRenameColumn || alter.action == Action::kDropColumns ||
      std::ranges::any_of(alter.schema.columns, is_stored)) {
    table.inferred = false;
  }
  switch (alter.action) {
    case Action::kAdd:
    case Action::kModify: return AlterSchema(alter, schema);
    case Action::kSetOptions:
      for (const ast::Property& option : alter.options) table.SetOption(option);
      break;
    case Action::kResetOptions:
      for (const ast::Name& key : alter.names) {
        std::erase_if(table.options, [&](const ast::Property& option) { return option.key.text == key.text; });
      }
      break;
    case Action::kRenameColumn: {
      WEIR_ASSIGN_OR_RETURN(const auto column, ExistingColumn(schema.columns, alter.names[0]));
      if (column->kind == ColumnKind::kMetadata && !column->metadata_key) column->metadata_key = column->name;
      column->name = alter.names[1];
      for (ast::Name& key : schema.primary_key) {
        if (key.text == alter.names[0].text) key = alter.names[1];
      }
      break;
    }
    case Action::kDropColumns:
      for (const ast::Name& name : alter.names) {
        WEIR_ASSIGN_OR_RETURN(const auto column, ExistingColumn(schema.columns, name));
        schema.columns.erase(column);
      }
      break;
    case Action::kDropPrimaryKey:
      if (schema.primary_key.empty()) return SqlError(alter.name.span(), "the table has no PRIMARY KEY");
      if (!alter.names.empty() && alter.names[0].text != schema.constraint_name) {
        return SqlError(alter.names[0].span, fmt::format("unknown constraint {}", Quoted(alter.names[0].text)));
      }
      schema.primary_key.clear();
      break;
    case Action::kDropWatermark:
      if (!schema.watermark) return SqlError(alter.name.span(), "the table has no WATERMARK");
      schema.watermark.reset();
      break;
    case Action::kRename: break;
  }
  return OkStatus();
}

Status CheckTable(const ast::Path& name, TableDefinition& table) {
  ColumnDefinitions& columns = table.schema.columns;
  if (columns.empty() || columns.size() > kMaxColumns) {
    return SqlError(name.span(),
                    fmt::format("table {} must have from 1 to {} columns", Quoted(name.ToString()), kMaxColumns));
  }
  std::set<std::string> names;
  for (const ast::ColumnDefinition& column : columns) {
    if (!names.insert(column.name.text).second) {
      return SqlError(column.name.span, fmt::format("the table already has a column {}", Quoted(column.name.text)));
    }
  }
  WEIR_RETURN_IF_ERROR(CheckKey(table.schema.primary_key, "PRIMARY KEY", columns));
  WEIR_RETURN_IF_ERROR(CheckKey(table.partition_keys, "PARTITIONED BY", columns));
  for (const ast::Name& key : table.schema.primary_key) {
    Type& type = PositionOf(columns, key.text)->type;
    type = type.WithNullable(false);
  }
  return OkStatus();
}

}  // namespace weir::sql
