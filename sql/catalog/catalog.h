// The databases, tables and views that a script has declared so far.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sql/catalog/functions.h"
#include "sql/parse/ast.h"
#include "sql/table_substitutes.h"

namespace weir::sql {

inline constexpr std::string_view kCatalogName = "default_catalog";
inline constexpr std::string_view kDefaultDatabase = "default_database";

struct BoundQuery;

// Definitions stay syntax, and are bound by each statement that uses them, under its options.
struct TableDefinition {
  ast::Schema schema;
  std::string comment;
  std::vector<ast::Name> partition_keys;
  std::vector<ast::Property> options;
  // Whether its stored columns are as a sample of the data suggested them.
  bool inferred = false;

  const ast::ColumnDefinition* FindColumn(std::string_view name) const;
  const ast::Property* FindOption(std::string_view key) const;
  // Replaces any option with the same key.
  void SetOption(const ast::Property& option);
};

struct ViewDefinition {
  std::vector<ast::Name> columns;
  ast::QueryPtr query;
  std::string query_text;
  // The database that was current when it was made.
  std::string database;
  // In place of `query`, for a stream of a C++ job, whose statements all share their column ids.
  std::shared_ptr<const BoundQuery> stream;
};

struct CatalogEntry {
  std::string database;
  std::string name;
  bool temporary = false;
  std::variant<TableDefinition, ViewDefinition> definition;

  const TableDefinition* table() const { return std::get_if<TableDefinition>(&definition); }
  const ViewDefinition* view() const { return std::get_if<ViewDefinition>(&definition); }
};

// A temporary table or view hides a permanent one of the same name. Errors have the path's place.
class Catalog {
 public:
  Catalog() { databases_[current_database_]; }

  const std::string& current_database() const { return current_database_; }
  std::vector<std::string> DatabaseNames() const;
  // The name of a database that exists.
  StatusOr<std::string> ResolveDatabase(const ast::Path& path) const;
  Status CreateDatabase(const ast::CreateDatabase& create);
  Status Use(const ast::Use& use);

  // Null if there is none. A bare name is looked for in `database`.
  const CatalogEntry* Find(const ast::Path& path, const std::string& database) const;
  // An unknown name is an error with a hint, which may also suggest one of `other_names`.
  StatusOr<const CatalogEntry*> Get(const ast::Path& path, const std::string& database,
                                    std::vector<std::string> other_names = {}) const;
  // In order of name, without those that are hidden.
  std::vector<const CatalogEntry*> Entries(const std::string& database) const;

  bool Has(const ast::Path& path, bool temporary) const;
  // Fills in the entry's database and name. It is an error if the name is taken, unless `replace`.
  Status Put(const ast::Path& path, CatalogEntry entry, bool replace);
  Status Drop(const ast::Drop& drop);

  Functions& functions() { return functions_; }
  const Functions& functions() const { return functions_; }

  // Null unless its tables are to be replaced. It must outlive the catalog.
  TableSubstitutes* substitutes() const { return substitutes_; }
  void set_substitutes(TableSubstitutes* substitutes) { substitutes_ = substitutes; }

 private:
  // By name, and whether it is temporary.
  using Database = std::map<std::pair<std::string, bool>, CatalogEntry>;

  const Database* DatabaseOf(const ast::Path& path, const std::string& database) const;
  StatusOr<std::string> DatabaseNameOf(const ast::Path& path, const std::string& database) const;
  Status DropDatabase(const ast::Drop& drop);

  std::string current_database_{kDefaultDatabase};
  std::map<std::string, Database> databases_;
  Functions functions_;
  TableSubstitutes* substitutes_ = nullptr;
};

}  // namespace weir::sql
