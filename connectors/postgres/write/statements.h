// The SQL that changes a table. Each statement takes many rows, as ParameterRows.
#pragma once

#include <string>
#include <vector>

#include "connectors/postgres/relation.h"

namespace weir::jdbc {

// Without a primary key, all but the first are empty.
struct Statements {
  // These two take whole rows. The first upserts if there is a key.
  std::string insert;
  // Makes the stored rows of these keys give up their values in the other unique indexes, so that `insert` can deal
  // them out anew. Empty if there is no way to.
  std::string make_way;

  // These take keys.
  std::string erase;
  // For rows that a failed attempt added.
  std::string take_back;
  // Gives the key, the declared columns or NULLs, and the server's clock.
  std::string read_back;

  // Whether what is written under one key can conflict with the row of another.
  bool has_rival_rows = false;

  // `attributes` are those of the table's declared columns. `updating` is as in WriteRequest.
  static Statements For(const Table& table, const Relation& relation, const std::vector<Attribute>& attributes,
                        bool updating);
};

}  // namespace weir::jdbc
