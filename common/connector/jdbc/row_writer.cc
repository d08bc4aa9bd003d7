#include "common/connector/jdbc/row_writer.h"

#include <algorithm>
#include <numeric>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/connector/jdbc/text_array.h"

namespace weir::jdbc {
namespace {

// A column of ParameterRows, as the attribute will store it. A cast to a length would cut text silently.
std::string StoredValue(size_t parameter, const Type& declared, const Attribute& attribute) {
  const Type& scalar = declared.id() == TypeId::kArray ? declared.child(0) : declared;
  const bool rounds = scalar.is_numeric() && !scalar.is_integer() && attribute.scalar_type.starts_with("int");
  return fmt::format("u.c{}{}{}::{}", parameter, rounds ? "::numeric" : "", rounds && attribute.is_array ? "[]" : "",
                     attribute.is_number() || attribute.is_time() ? attribute.full_type : attribute.bare_type);
}

std::vector<std::string> Finished(std::vector<TextArray> arrays) {
  std::vector<std::string> parameters;
  parameters.reserve(arrays.size());
  for (TextArray& array : arrays) parameters.push_back(std::move(array).Finish());
  return parameters;
}

// Adds `count` columns of the row, from `first` on.
void CopyRow(const Answer& answer, size_t row, size_t first, size_t count, std::vector<TextArray>& arrays) {
  arrays.resize(count);
  for (size_t i = 0; i < count; ++i) {
    answer.IsNull(row, first + i) ? arrays[i].AddNull() : arrays[i].Add(answer.Value(row, first + i));
  }
}

}  // namespace

StatusOr<RowWriter> RowWriter::Make(Connection& connection, const Table& table, const TimeZone& zone) {
  WEIR_ASSIGN_OR_RETURN(const Relation relation, Relation::Load(connection, table));
  RowWriter writer(table, zone);
  WEIR_ASSIGN_OR_RETURN(writer.attributes_, relation.Match(table.row_type.fields()));
  writer.all_columns_.resize(writer.attributes_.size());
  std::iota(writer.all_columns_.begin(), writer.all_columns_.end(), 0);
  writer.deletes_freely_ = relation.deletes_freely;
  writer.WriteStatements(relation.name);

  const Status planned =
      connection.Run("EXPLAIN " + writer.insert_, Finished(std::vector<TextArray>(writer.attributes_.size()))).status();
  // The code of an ON CONFLICT that fits no index.
  if (Message(planned).find("42P10") != std::string_view::npos) {
    std::vector<std::string> names;
    names.reserve(table.primary_key.size());
    for (const uint32_t column : table.primary_key) names.push_back(writer.attributes_[column].name);
    return FailedPrecondition("it needs a primary key or a unique index on ({}), which is the declared PRIMARY KEY",
                              JoinText(names, ", "));
  }
  WEIR_RETURN_IF_ERROR(planned);
  return writer;
}

std::string RowWriter::InsertStatement(const std::string& relation) const {
  std::vector<std::string> names;
  std::vector<std::string> values;
  std::vector<std::string> keys;
  std::vector<std::string> updates;
  for (const uint32_t column : all_columns_) {
    const std::string& name = names.emplace_back(QuoteName(attributes_[column].name));
    values.push_back(StoredValue(column, table_->row_type.child(column), attributes_[column]));
    if (std::ranges::count(table_->primary_key, column) > 0) {
      keys.push_back(name);
    } else {
      updates.push_back(fmt::format("{0} = EXCLUDED.{0}", name));
    }
  }
  std::string sql = fmt::format("INSERT INTO {} AS t ({}) SELECT {} FROM {}", relation, JoinText(names, ", "),
                                JoinText(values, ", "), ParameterRows(values.size()));
  if (keys.empty()) return sql;
  return fmt::format("{} ON CONFLICT ({}) DO {}", sql, JoinText(keys, ", "),
                     updates.empty() ? "NOTHING" : "UPDATE SET " + JoinText(updates, ", "));
}

void RowWriter::WriteStatements(const std::string& relation) {
  insert_ = InsertStatement(relation);
  const std::vector<uint32_t>& key = table_->primary_key;
  if (key.empty()) return;
  std::vector<std::string> equalities;
  std::vector<std::string> selected;
  for (size_t i = 0; i < key.size(); ++i) {
    const Attribute& attribute = attributes_[key[i]];
    equalities.push_back(attribute.Reference() + " = " + StoredValue(i, table_->row_type.child(key[i]), attribute));
    selected.push_back(fmt::format("u.c{}", i));
  }
  for (const Attribute& attribute : attributes_) selected.push_back(attribute.Reference() + "::text");
  const std::string keys = ParameterRows(key.size());
  const std::string matches = JoinText(equalities, " AND ");
  delete_ = fmt::format("DELETE FROM {} AS t USING {} WHERE {}", relation, keys, matches);
  read_back_ =
      fmt::format("SELECT {} FROM {} LEFT JOIN {} AS t ON {}", JoinText(selected, ", "), keys, relation, matches);
}

uint64_t RowWriter::shape() const {
  std::string names;
  PutSized(names, table_->exact_name);
  for (const Attribute& attribute : attributes_) PutSized(names, attribute.name);
  for (const uint32_t column : table_->primary_key) PutFixed(names, column);
  return HashBytes(names);
}

std::vector<std::string> RowWriter::Parameters(const Batch& batch, std::span<const uint32_t> columns, Rows rows) const {
  std::vector<TextArray> arrays(rows.empty() ? 0 : columns.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    arrays[i].AddRows(batch.column(columns[i]), rows, attributes_[columns[i]], zone_);
  }
  return Finished(std::move(arrays));
}

Changes RowWriter::ChangesOf(const Batch& batch, Rows deleted, Rows written) const {
  return {Parameters(batch, table_->primary_key, deleted), Parameters(batch, all_columns_, written)};
}

// Deletes come first, as they may free values of the table's other unique indexes.
Status RowWriter::Apply(Connection& connection, const Changes& changes) const {
  if (!changes.deleted_keys.empty()) WEIR_RETURN_IF_ERROR(connection.Run(delete_, changes.deleted_keys).status());
  return changes.written_rows.empty() ? OkStatus() : connection.Run(insert_, changes.written_rows).status();
}

StatusOr<Changes> RowWriter::ReadBack(Connection& connection, const Batch& batch, Rows rows) const {
  const std::vector<uint32_t>& key = table_->primary_key;
  WEIR_ASSIGN_OR_RETURN(const Answer answer, connection.Run(read_back_, Parameters(batch, key, rows)));
  std::vector<TextArray> absent;
  std::vector<TextArray> present;
  for (size_t row = 0; row < answer.rows(); ++row) {
    if (answer.IsNull(row, key.size() + key[0])) {
      CopyRow(answer, row, 0, key.size(), absent);
    } else {
      CopyRow(answer, row, key.size(), attributes_.size(), present);
    }
  }
  return Changes{Finished(std::move(absent)), Finished(std::move(present))};
}

}  // namespace weir::jdbc
