// A table or view as PostgreSQL's catalog has it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "connectors/postgres/connection.h"

namespace weir::jdbc {

// A domain counts as its base type.
struct Attribute {
  std::string name;
  // As SQL: without a length or a precision, and with them.
  std::string bare_type;
  std::string full_type;
  bool is_array = false;
  // Of the elements, for an array: pg_type's typname and typcategory.
  std::string scalar_type;
  char category = 0;
  // As SQL, if it takes different texts as equal.
  std::string loose_collation;
  bool is_nullable = false;
  bool has_default = false;
  bool is_generated = false;
  bool is_readable = false;
  bool in_foreign_key = false;

  // For a statement that calls the relation `t`.
  std::string Reference() const { return "t." + QuoteName(name); }
  bool is_number() const { return category == 'N'; }
  bool is_time() const { return category == 'D'; }
  bool is_string() const { return category == 'S'; }
  // Whether equal values may be stored as different texts.
  bool keeps_spelling() const { return !is_array && (scalar_type == "citext" || !loose_collation.empty()); }
};

struct UniqueIndex {
  // Names: of all columns that it depends on, and of those in which conflicting rows must be equal.
  std::vector<std::string> used;
  std::vector<std::string> equal;
};

struct Relation {
  // As SQL.
  std::string name;
  std::vector<Attribute> attributes;
  // Empty if it has none, or the user may not read it.
  std::vector<Attribute> primary_key;
  // Whether the user can read where each row is stored.
  bool has_row_places = false;
  // Why a row that was written cannot simply be deleted again. Empty if it can.
  std::string obstacle_to_deletes;
  // Whether the user may delete a row and insert it again in one statement, and nothing else would follow.
  bool reinserts_freely = false;
  bool has_triggers = false;
  // Those of its partitions too, and exclusion constraints.
  std::vector<UniqueIndex> unique_indexes;

  // NotFound if the server has no such table.
  static StatusOr<Relation> Load(Connection& connection, const Table& table);

  // By the name as it is, or else in lower case.
  StatusOr<Attribute> Find(const std::string& column) const;
  // Also checks that they hold values of the declared types.
  StatusOr<std::vector<Attribute>> Match(std::span<const Field> declared) const;
};

}  // namespace weir::jdbc
