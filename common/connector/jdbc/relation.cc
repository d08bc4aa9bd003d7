#include "common/connector/jdbc/relation.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"

namespace weir::jdbc {
namespace {

// A table's primary key does not hold among the tables that inherit from it.
constexpr const char* kFindRelation = R"(
    SELECT c.oid::text, format('%I.%I', n.nspname, c.relname),
           c.relkind IN ('r', 'm', 'p') AND has_table_privilege(c.oid, 'SELECT'),
           has_table_privilege(c.oid, 'DELETE') AND NOT EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid),
           c.relkind = 'p' OR NOT c.relhassubclass
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = COALESCE(to_regclass($1::text), to_regclass($2::text)))";

constexpr const char* kListAttributes = R"(
    WITH RECURSIVE a(relation, number, name, type, modifier) AS (
      SELECT attrelid, attnum, attname, atttypid, atttypmod FROM pg_attribute
      WHERE attrelid = $1::text::oid AND attnum > 0 AND NOT attisdropped
      UNION ALL
      SELECT relation, number, name, typbasetype, typtypmod FROM a JOIN pg_type t ON t.oid = type AND typtype = 'd')
    SELECT name::text, format_type(type, -1), format_type(type, modifier), t.typcategory = 'A',
           s.typname::text, s.typcategory::text, number = ANY (k.conkey),
           has_column_privilege(relation, number, 'SELECT')
    FROM a JOIN pg_type t ON t.oid = type AND t.typtype <> 'd'
    JOIN pg_type s ON s.oid = CASE WHEN t.typcategory = 'A' THEN t.typelem ELSE t.oid END
    LEFT JOIN pg_constraint k ON k.conrelid = relation AND k.contype = 'p'
    ORDER BY array_position(k.conkey, number), number)";

bool Holds(const Attribute& attribute, const Type& declared) {
  if (declared.is_text()) return true;
  if ((declared.id() == TypeId::kArray) != attribute.is_array) return false;
  const Type& scalar = attribute.is_array ? declared.child(0) : declared;
  if (scalar.is_binary()) return attribute.scalar_type == "bytea";
  if (scalar.is_text() || attribute.is_string()) return true;
  if (scalar.is_numeric()) return attribute.is_number();
  return scalar.id() == TypeId::kBoolean ? attribute.scalar_type == "bool" : attribute.is_time();
}

}  // namespace

StatusOr<Relation> Relation::Load(Connection& connection, const Table& table) {
  WEIR_ASSIGN_OR_RETURN(const Answer found,
                        connection.Run(kFindRelation, std::array{table.exact_name, table.folded_name}));
  if (found.rows() == 0) {
    return NotFound("the database has no such table or view; create it, or write 'table-name' as SCHEMA.TABLE");
  }
  Relation relation = {.name = std::string(found.Value(0, 1)),
                       .has_row_places = found.IsTrue(0, 2),
                       .deletes_freely = found.IsTrue(0, 3)};
  bool key_serves = found.IsTrue(0, 4);
  WEIR_ASSIGN_OR_RETURN(const Answer listed,
                        connection.Run(kListAttributes, std::array{std::string(found.Value(0, 0))}));
  for (size_t row = 0; row < listed.rows(); ++row) {
    const auto text = [&](size_t column) { return std::string(listed.Value(row, column)); };
    relation.attributes.push_back({text(0), text(1), text(2), listed.IsTrue(row, 3), text(4), text(5)[0]});
    if (!listed.IsTrue(row, 6)) continue;
    relation.primary_key.push_back(relation.attributes.back());
    key_serves = key_serves && listed.IsTrue(row, 7);
  }
  if (!key_serves) relation.primary_key.clear();
  return relation;
}

StatusOr<Attribute> Relation::Find(const std::string& column) const {
  for (const std::string& spelling : {column, ToLower(column)}) {
    const auto found = std::ranges::find(attributes, spelling, &Attribute::name);
    if (found != attributes.end()) return *found;
  }
  std::vector<std::string> names(attributes.size());
  std::ranges::transform(attributes, names.begin(), &Attribute::name);
  const std::string hint = DidYouMean(column, names);
  return InvalidArgument("it has no column {}; {}", Quoted(column),
                         hint.empty() ? "its columns are " + JoinText(names, ", ") : hint);
}

StatusOr<std::vector<Attribute>> Relation::Match(std::span<const Field> declared) const {
  std::vector<Attribute> matched;
  for (const Field& field : declared) {
    WEIR_ASSIGN_OR_RETURN(matched.emplace_back(), Find(field.name));
    if (Holds(matched.back(), field.type)) continue;
    return InvalidArgument("column {} is declared {}, but is {} there; declare the matching type, or STRING",
                           Quoted(field.name), field.type.ToString(), matched.back().full_type);
  }
  return matched;
}

}  // namespace weir::jdbc
