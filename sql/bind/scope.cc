#include "sql/bind/scope.h"

#include <algorithm>

#include "common/base/strings.h"

namespace weir::sql {
namespace {

bool IsNamed(const Scope::Table& table, std::span<const ast::Name> qualifier) {
  return !qualifier.empty() && qualifier.size() <= table.name.size() &&
         std::ranges::equal(qualifier, std::span(table.name).last(qualifier.size()), {}, &ast::Name::text);
}

// Null if there is none.
StatusOr<const NamedColumn*> FindColumn(const NamedColumns& columns, const ast::Name& name) {
  const NamedColumn* found = nullptr;
  for (const NamedColumn& column : columns) {
    if (column.name != name.text) continue;
    if (found != nullptr) {
      return SqlError(name.span, fmt::format("column {} is ambiguous", Quoted(name.text)),
                      "put its table's name or alias before it");
    }
    found = &column;
  }
  return found;
}

StatusOr<ExprPtr> AccessFields(ExprPtr value, std::span<const ast::Name> fields) {
  for (const ast::Name& field : fields) {
    WEIR_ASSIGN_OR_RETURN(value, AccessField(value, field));
  }
  return value;
}

void AddNames(const NamedColumns& columns, std::vector<std::string>& names) {
  for (const NamedColumn& column : columns) names.push_back(column.name);
}

Status UnknownName(const Scope& innermost, const ast::Path& path) {
  const std::span<const ast::Name> parts = path.parts;
  std::vector<std::string> candidates;
  for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
    for (const Scope::Table& table : scope->tables) {
      for (size_t length = 1; length < parts.size(); ++length) {
        if (!IsNamed(table, parts.first(length))) continue;
        candidates.clear();
        AddNames(table.columns, candidates);
        return SqlError(parts[length].span,
                        fmt::format("unknown column {} in {}", Quoted(parts[length].text), Quoted(table.name.back())),
                        DidYouMean(parts[length].text, candidates));
      }
      if (parts.size() > 1 && !table.name.empty()) candidates.push_back(table.name.back());
    }
    AddNames(scope->columns, candidates);
  }
  return SqlError(parts[0].span,
                  fmt::format("unknown {} {}", parts.size() > 1 ? "table or column" : "column", Quoted(parts[0].text)),
                  DidYouMean(parts[0].text, candidates));
}

}  // namespace

ColumnIds IdsOf(const NamedColumns& columns) {
  ColumnIds ids;
  ids.reserve(columns.size());
  for (const NamedColumn& column : columns) ids.push_back(column.id);
  return ids;
}

Scope Scope::Of(std::vector<std::string> name, const NamedColumns& columns, const Scope* outer) {
  return {.tables = {{std::move(name), columns}}, .columns = columns, .outer = outer};
}

bool Scope::HasColumn(std::string_view name) const {
  return std::ranges::find(columns, name, &NamedColumn::name) != columns.end();
}

StatusOr<ExprPtr> Scope::Resolve(const ast::Path& path) const {
  const std::span<const ast::Name> parts = path.parts;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
    bool names_table = false;
    for (size_t length = std::min<size_t>(parts.size() - 1, 3); length > 0; --length) {
      for (const Table& table : scope->tables) {
        if (!IsNamed(table, parts.first(length))) continue;
        names_table = true;
        WEIR_ASSIGN_OR_RETURN(const NamedColumn* column, FindColumn(table.columns, parts[length]));
        if (column != nullptr) return AccessFields(column->Ref(), parts.subspan(length + 1));
      }
    }
    WEIR_ASSIGN_OR_RETURN(const NamedColumn* column, FindColumn(scope->columns, parts[0]));
    if (column != nullptr) return AccessFields(column->Ref(), parts.subspan(1));
    if (names_table) break;
  }
  return UnknownName(*this, path);
}

StatusOr<std::vector<std::pair<std::string, ExprPtr>>> Scope::ExpandStar(const ast::Term& star) const {
  std::vector<std::pair<std::string, ExprPtr>> values;
  const auto table = std::ranges::find_if(tables, [&](const Table& one) { return IsNamed(one, star.path.parts); });
  if (star.path.parts.empty() || table != tables.end()) {
    if (tables.empty()) return SqlError(star.span, "* needs a FROM clause");
    for (const NamedColumn& column : table == tables.end() ? columns : table->columns) {
      if (!column.hidden) values.emplace_back(column.name, column.Ref());
    }
    return values;
  }
  WEIR_ASSIGN_OR_RETURN(const ExprPtr row, Resolve(star.path));
  if (row->type.id() != TypeId::kRow) {
    return SqlError(star.span, fmt::format("{} is neither a table nor a ROW", Quoted(star.path.ToString())));
  }
  for (const Field& field : row->type.fields()) {
    WEIR_ASSIGN_OR_RETURN(ExprPtr value, AccessField(row, {field.name, star.span}));
    values.emplace_back(field.name, std::move(value));
  }
  return values;
}

void Scope::MakeNullable() {
  const auto relax = [](NamedColumns& some) {
    for (NamedColumn& column : some) column.type = column.type.WithNullable(true);
  };
  relax(columns);
  for (Table& table : tables) relax(table.columns);
}

StatusOr<ExprPtr> AccessField(ExprPtr row, const ast::Name& field) {
  if (row->type.id() != TypeId::kRow) {
    return SqlError(field.span,
                    fmt::format("a value of type {} has no field {}", row->type.ToString(), Quoted(field.text)));
  }
  if (const std::optional<size_t> index = row->type.FindField(field.text)) {
    return At(field.span, MakeCall("FIELD", {std::move(row), MakeInteger(static_cast<int64_t>(*index), Type::Int())}));
  }
  std::vector<std::string> names;
  for (const Field& candidate : row->type.fields()) names.push_back(candidate.name);
  return SqlError(field.span, fmt::format("unknown field {}", Quoted(field.text)), DidYouMean(field.text, names));
}

}  // namespace weir::sql
