#include "connectors/postgres/relation.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "connectors/postgres/outage.h"
#include "connectors/postgres/text_array.h"

namespace weir::jdbc {
namespace {

// A table's primary key does not hold among the tables that inherit from it. Partitions may have constraints of their
// own.
constexpr const char* kFindRelation = R"(
    SELECT c.oid::text, format('%I.%I', n.nspname, c.relname),
           c.relkind IN ('r', 'm', 'p') AND has_table_privilege(c.oid, 'SELECT'),
           c.relkind = 'p' OR NOT c.relhassubclass,
           has_table_privilege(c.oid, 'DELETE'),
           (SELECT min(conrelid::regclass::text) FROM pg_constraint WHERE confrelid = ANY (parts)),
           has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'INSERT')
             AND NOT EXISTS (SELECT FROM pg_constraint WHERE confrelid = ANY (parts) AND confdeltype <> 'a'),
           c.relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (parts) AND NOT tgisinternal),
           parts::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
         LATERAL (SELECT c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)) AS parts) AS tree
    WHERE c.oid = COALESCE(to_regclass($1::text), to_regclass($2::text)))";

constexpr const char* kListAttributes = R"(
    WITH RECURSIVE a(relation, number, name, type, modifier) AS (
      SELECT attrelid, attnum, attname, atttypid, atttypmod FROM pg_attribute
      WHERE attrelid = $1::text::oid AND attnum > 0 AND NOT attisdropped
      UNION ALL
      SELECT relation, number, name, typbasetype, typtypmod FROM a JOIN pg_type t ON t.oid = type AND typtype = 'd')
    SELECT name::text, format_type(type, -1), format_type(type, modifier), t.typcategory = 'A',
           s.typname::text, s.typcategory::text, number = ANY (k.conkey),
           has_column_privilege(relation, number, 'SELECT'),
           (SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation
            WHERE oid = attcollation AND NOT collisdeterministic),
           NOT attnotnull, atthasdef OR attidentity <> '', attgenerated <> '',
           EXISTS (SELECT FROM pg_constraint WHERE conrelid = relation AND contype = 'f' AND number = ANY (conkey))
    FROM a JOIN pg_type t ON t.oid = type AND t.typtype <> 'd'
    JOIN pg_type s ON s.oid = CASE WHEN t.typcategory = 'A' THEN t.typelem ELSE t.oid END
    JOIN pg_attribute ON attrelid = relation AND attnum = number
    LEFT JOIN pg_constraint k ON k.conrelid = relation AND k.contype = 'p'
    ORDER BY array_position(k.conkey, number), number)";

// An index lists its plain columns, and depends on those of its expressions.
constexpr const char* kListUniqueIndexes = R"(
    SELECT DISTINCT array_agg(attname::text),
           array_agg(attname::text) FILTER (WHERE indisunique AND attnum = ANY (indkey[0:indnkeyatts - 1]))
    FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum > 0 AND (attnum = ANY (indkey) OR EXISTS (
      SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid
      AND refobjid = indrelid AND refobjsubid = attnum))
    WHERE indrelid = ANY ($1::text::oid[]) AND (indisunique OR indisexclusion) GROUP BY indexrelid)";

std::vector<std::string> NamesIn(std::string_view array) {
  std::vector<std::string> names;
  for (const std::optional<std::string_view> name : ElementsOf(array)) names.emplace_back(*name);
  return names;
}

// These two take the answers to the first two statements.
Relation RelationOf(const Answer& found) {
  const bool may_delete = found.IsTrue(0, 4);
  Relation relation = {.name = std::string(found.Value(0, 1)),
                       .has_row_places = found.IsTrue(0, 2),
                       .reinserts_freely = may_delete && found.IsTrue(0, 6) && !found.IsTrue(0, 7),
                       .has_triggers = found.IsTrue(0, 7)};
  if (!found.IsNull(0, 5)) {
    relation.obstacle_to_deletes = fmt::format("a foreign key of {} refers to it", Quoted(found.Value(0, 5)));
  } else if (!may_delete) {
    relation.obstacle_to_deletes = "the user lacks the privilege DELETE on it";
  }
  return relation;
}

Attribute AttributeOf(const Answer& listed, size_t row) {
  const auto text = [&](size_t column) { return std::string(listed.Value(row, column)); };
  return {.name = text(0),
          .bare_type = text(1),
          .full_type = text(2),
          .is_array = listed.IsTrue(row, 3),
          .scalar_type = text(4),
          .category = text(5)[0],
          .loose_collation = text(8),
          .is_nullable = listed.IsTrue(row, 9),
          .has_default = listed.IsTrue(row, 10),
          .is_generated = listed.IsTrue(row, 11),
          .is_readable = listed.IsTrue(row, 7),
          .in_foreign_key = listed.IsTrue(row, 12)};
}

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
    return MissingTable("the database has no such table or view; create it, or write 'table-name' as SCHEMA.TABLE");
  }
  Relation relation = RelationOf(found);
  bool key_serves = found.IsTrue(0, 3);
  WEIR_ASSIGN_OR_RETURN(const Answer listed,
                        connection.Run(kListAttributes, std::array{std::string(found.Value(0, 0))}));
  for (size_t row = 0; row < listed.rows(); ++row) {
    relation.attributes.push_back(AttributeOf(listed, row));
    if (!listed.IsTrue(row, 6)) continue;
    relation.primary_key.push_back(relation.attributes.back());
    key_serves = key_serves && relation.attributes.back().is_readable;
  }
  if (!key_serves) relation.primary_key.clear();
  WEIR_ASSIGN_OR_RETURN(const Answer indexes,
                        connection.Run(kListUniqueIndexes, std::array{std::string(found.Value(0, 8))}));
  for (size_t row = 0; row < indexes.rows(); ++row) {
    relation.unique_indexes.push_back({NamesIn(indexes.Value(row, 0)), NamesIn(indexes.Value(row, 1))});
  }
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
