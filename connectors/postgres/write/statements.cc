#include "connectors/postgres/write/statements.h"

#include <algorithm>
#include <set>

#include "common/base/strings.h"
#include "connectors/postgres/text_array.h"

namespace weir::jdbc {
namespace {

using Terms = std::vector<std::string>;

std::string Listed(const Terms& terms) { return JoinText(terms, ", "); }

class StatementWriter {
 public:
  StatementWriter(const Table& table, const Relation& relation, const std::vector<Attribute>& attributes)
      : table_(table), key_(table.primary_key), relation_(relation), attributes_(attributes) {
    for (const UniqueIndex& index : relation.unique_indexes) {
      const auto is_equal = [&](uint32_t column) {
        return std::ranges::count(index.equal, attributes[column].name) > 0;
      };
      if (std::ranges::all_of(key_, is_equal)) continue;
      for (const Attribute& attribute : relation.attributes) {
        const bool is_written = attribute.is_generated || ColumnOf(attribute) < attributes.size();
        if (is_written && std::ranges::count(index.used, attribute.name) > 0) contested_.insert(attribute.name);
      }
    }
  }

  bool has_rival_rows() const { return !contested_.empty(); }

  std::string Insert() const {
    Terms names;
    Terms values;
    Terms keys;
    Terms updates;
    for (uint32_t column = 0; column < attributes_.size(); ++column) {
      const std::string& name = names.emplace_back(QuoteName(attributes_[column].name));
      values.push_back(Stored(column, column));
      if (IsKey(column)) keys.push_back(name);
      if (!IsKey(column) || attributes_[column].keeps_spelling())
        updates.push_back(fmt::format("{0} = EXCLUDED.{0}", name));
    }
    const std::string head =
        fmt::format("INSERT INTO {} AS t ({}) SELECT {} FROM", relation_.name, Listed(names), Listed(values));
    if (key_.empty()) return fmt::format("{} {}", head, ParameterRows(attributes_.size()));
    // Writers that lock rows in the order of their keys seldom deadlock. But a row may need a value that an earlier
    // one gives up.
    return fmt::format("{} ({}) AS u {} ON CONFLICT ({}) DO {}", head, LastRows(),
                       has_rival_rows() ? "ORDER BY u.n" : "", Listed(keys),
                       updates.empty() ? "NOTHING" : "UPDATE SET " + Listed(updates));
  }

  std::string MakeWay() const {
    if (!has_rival_rows()) return "";
    return relation_.reinserts_freely ? Reinsert() : Park();
  }

  // When a key changes only its spelling, the delete of the old one may come after the write of the new.
  std::string Erase() const {
    std::string sql = Delete();
    for (size_t i = 0; i < key_.size(); ++i) {
      const Attribute& attribute = attributes_[key_[i]];
      if (attribute.keeps_spelling())
        sql += fmt::format(R"( AND rtrim({}::text) COLLATE "C" = rtrim(u.c{}))", attribute.Reference(), i);
    }
    return sql;
  }

  // Jobs that only insert may each fill some columns of a table. A row is not one job's to delete once another has.
  std::string TakeBack(bool updating) const {
    std::string sql = Delete();
    if (updating || relation_.has_triggers) return sql;
    for (const Attribute& attribute : relation_.attributes) {
      if (ColumnOf(attribute) == attributes_.size() && !attribute.has_default && attribute.is_readable) {
        sql += fmt::format(" AND {} IS NULL", attribute.Reference());
      }
    }
    return sql;
  }

  std::string ReadBack() const {
    Terms selected;
    for (size_t i = 0; i < key_.size(); ++i) selected.push_back(Stored(i, key_[i]) + "::text");
    for (const Attribute& attribute : attributes_) selected.push_back(attribute.Reference() + "::text");
    return fmt::format("SELECT {}, clock_timestamp() FROM {} LEFT JOIN {} AS t ON {}", Listed(selected),
                       ParameterRows(key_.size()), relation_.name, Matches(/*whole_rows=*/false));
  }

 private:
  bool IsKey(uint32_t column) const { return std::ranges::count(key_, column) > 0; }
  // Past the last if it is not declared.
  uint32_t ColumnOf(const Attribute& attribute) const {
    return std::ranges::find(attributes_, attribute.name, &Attribute::name) - attributes_.begin();
  }

  // A column of ParameterRows, as the declared column will store it. A cast to a length would cut text silently.
  std::string Stored(size_t parameter, uint32_t column) const {
    const Attribute& attribute = attributes_[column];
    const Type& declared = table_.row_type.child(column);
    const Type& scalar = declared.id() == TypeId::kArray ? declared.child(0) : declared;
    const bool rounds = scalar.is_numeric() && !scalar.is_integer() && attribute.scalar_type.starts_with("int");
    const bool has_precision = attribute.is_number() || attribute.is_time() || attribute.scalar_type == "interval";
    return fmt::format("u.c{}{}{}::{}", parameter, rounds ? "::numeric" : "", rounds && attribute.is_array ? "[]" : "",
                       has_precision ? attribute.full_type : attribute.bare_type);
  }

  std::string Matches(bool whole_rows) const {
    Terms equalities;
    for (size_t i = 0; i < key_.size(); ++i) {
      equalities.push_back(attributes_[key_[i]].Reference() + " = " + Stored(whole_rows ? key_[i] : i, key_[i]));
    }
    return JoinText(equalities, " AND ");
  }

  std::string Delete() const {
    return fmt::format("DELETE FROM {} AS t USING {} WHERE {}", relation_.name, ParameterRows(key_.size()),
                       Matches(/*whole_rows=*/false));
  }

  // Only the server knows which keys are equal, and a statement may not write a row twice.
  std::string LastRows() const {
    Terms keys;
    for (const uint32_t column : key_) {
      const Attribute& attribute = attributes_[column];
      const std::string collation = attribute.loose_collation.empty() ? "" : " COLLATE " + attribute.loose_collation;
      if (attribute.scalar_type == "varchar" && !attribute.is_array && attribute.full_type != attribute.bare_type) {
        // Spaces beyond the length are dropped, and anything else there is refused.
        keys.push_back(fmt::format("u.c{0}::{1}{2}, rtrim(u.c{0}){2}", column, attribute.full_type, collation));
      } else {
        keys.push_back(Stored(column, column) + collation);
      }
    }
    return fmt::format("SELECT DISTINCT ON ({0}) u.* FROM {1} ORDER BY {0}, u.n DESC", Listed(keys),
                       ParameterRows(attributes_.size()));
  }

  // Sorting makes the server delete all rows before it inserts the first.
  std::string Reinsert() const {
    Terms names;
    Terms values;
    Terms places;
    for (const Attribute& attribute : relation_.attributes) {
      if (attribute.is_generated) continue;
      const uint32_t column = ColumnOf(attribute);
      names.push_back(QuoteName(attribute.name));
      places.push_back(fmt::format("v{}", places.size()));
      values.push_back(fmt::format(
          "{} AS {}", column < attributes_.size() ? Stored(column, column) : attribute.Reference(), places.back()));
    }
    return fmt::format(
        "WITH moved AS (DELETE FROM {0} AS t USING ({1}) AS u WHERE {2} RETURNING u.n, {3}) "
        "INSERT INTO {0} ({4}) OVERRIDING SYSTEM VALUE SELECT {5} FROM moved ORDER BY n",
        relation_.name, LastRows(), Matches(/*whole_rows=*/true), Listed(values), Listed(names), Listed(places));
  }

  // One that no row has or is about to get. Empty if none is known.
  std::string SpareValue(uint32_t column) const {
    const Attribute& attribute = attributes_[column];
    if (attribute.is_nullable) return "NULL";
    if (attribute.in_foreign_key || attribute.is_array) return "";
    if (attribute.is_string() || attribute.scalar_type == "uuid") return "md5(random()::text)::" + attribute.full_type;
    if (!attribute.is_number()) return "";
    return fmt::format("GREATEST((SELECT max({}) FROM {} AS t), (SELECT max({}) FROM u)) + u.n", attribute.Reference(),
                       relation_.name, Stored(column, column));
  }

  std::string Park() const {
    Terms updates;
    for (uint32_t column = 0; column < attributes_.size(); ++column) {
      const Attribute& attribute = attributes_[column];
      const std::string spare = contested_.contains(attribute.name) && !IsKey(column) ? SpareValue(column) : "";
      if (spare.empty()) continue;
      updates.push_back(fmt::format("{0} = CASE WHEN {1}::text = {2}::text THEN {1} ELSE {3} END",
                                    QuoteName(attribute.name), attribute.Reference(), Stored(column, column), spare));
    }
    if (updates.empty()) return "";
    return fmt::format("WITH u AS ({}) UPDATE {} AS t SET {} FROM u WHERE {}", LastRows(), relation_.name,
                       Listed(updates), Matches(/*whole_rows=*/true));
  }

  const Table& table_;
  const std::vector<uint32_t>& key_;
  const Relation& relation_;
  const std::vector<Attribute>& attributes_;
  // The written columns of the unique indexes in which rows of different keys can conflict.
  std::set<std::string> contested_;
};

}  // namespace

Statements Statements::For(const Table& table, const Relation& relation, const std::vector<Attribute>& attributes,
                           bool updating) {
  const StatementWriter writer(table, relation, attributes);
  if (table.primary_key.empty()) return {.insert = writer.Insert()};
  return {writer.Insert(),           writer.MakeWay(),  writer.Erase(),
          writer.TakeBack(updating), writer.ReadBack(), writer.has_rival_rows()};
}

}  // namespace weir::jdbc
