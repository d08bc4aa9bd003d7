// A table or view as PostgreSQL's catalog has it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/connector/jdbc/connection.h"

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

  // For a statement that calls the relation `t`.
  std::string Reference() const { return "t." + QuoteName(name); }
  bool is_number() const { return category == 'N'; }
  bool is_time() const { return category == 'D'; }
  bool is_string() const { return category == 'S'; }
};

struct Relation {
  // As SQL.
  std::string name;
  std::vector<Attribute> attributes;
  // Empty if it has none, or the user may not read it.
  std::vector<Attribute> primary_key;
  // Whether the user can read where each row is stored.
  bool has_row_places = false;
  // Whether the user may delete rows, and no other table's rows would follow.
  bool deletes_freely = false;

  // NotFound if the server has no such table.
  static StatusOr<Relation> Load(Connection& connection, const Table& table);

  // By the name as it is, or else in lower case.
  StatusOr<Attribute> Find(const std::string& column) const;
  // Also checks that they hold values of the declared types.
  StatusOr<std::vector<Attribute>> Match(std::span<const Field> declared) const;
};

}  // namespace weir::jdbc
