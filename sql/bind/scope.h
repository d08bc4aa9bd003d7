// What names mean in a query.
#pragma once

#include <string>
#include <vector>

#include "sql/logical/columns.h"
#include "sql/parse/ast.h"

namespace weir::sql {

struct NamedColumn {
  std::string name;
  ColumnId id = 0;
  // An outer join makes it nullable here, whatever the ColumnTable says.
  Type type;
  // From *, by `table.column-expansion-strategy`.
  bool hidden = false;

  ExprPtr Ref() const { return MakeColumnRef(id, type); }
};
using NamedColumns = std::vector<NamedColumn>;

ColumnIds IdsOf(const NamedColumns& columns);

struct Scope {
  struct Table {
    // An alias, or catalog, database and name, of which any suffix will do. Empty if it has no name.
    std::vector<std::string> name;
    NamedColumns columns;
  };

  std::vector<Table> tables;
  // What * and bare names mean. USING makes them differ from the tables' columns.
  NamedColumns columns;
  // Of the enclosing query.
  const Scope* outer = nullptr;

  // Of one table.
  static Scope Of(std::vector<std::string> name, const NamedColumns& columns, const Scope* outer = nullptr);

  // Whether a bare name means a column of this very scope.
  bool HasColumn(std::string_view name) const;
  // A column, or a field within one.
  StatusOr<ExprPtr> Resolve(const ast::Path& path) const;
  // The names and values that `path`.* stands for.
  StatusOr<std::vector<std::pair<std::string, ExprPtr>>> ExpandStar(const ast::Term& star) const;
  void MakeNullable();
};

StatusOr<ExprPtr> AccessField(ExprPtr row, const ast::Name& field);

}  // namespace weir::sql
