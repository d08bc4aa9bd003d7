#include "connectors/postgres/write/row_writer.h"

#include <algorithm>
#include <numeric>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "connectors/postgres/big_endian.h"
#include "connectors/postgres/text_array.h"

namespace weir::jdbc {
namespace {

// Adds `count` columns of the row, from `first` on.
void CopyRow(const Answer& answer, size_t row, size_t first, size_t count, std::vector<TextArray>& arrays) {
  arrays.resize(count);
  for (size_t i = 0; i < count; ++i) arrays[i].AddOrNull(answer.ValueOrNull(row, first + i));
}

}  // namespace

bool IsConflict(const Status& status) { return HasState(status, "23505") || HasState(status, "23P01"); }

StatusOr<RowWriter> RowWriter::Make(Connection& connection, const Table& table, const TimeZone& zone, bool updating) {
  RowWriter writer(table, zone);
  WEIR_ASSIGN_OR_RETURN(writer.relation_, Relation::Load(connection, table));
  WEIR_ASSIGN_OR_RETURN(writer.attributes_, writer.relation_.Match(table.row_type.fields()));
  writer.all_columns_.resize(writer.attributes_.size());
  std::iota(writer.all_columns_.begin(), writer.all_columns_.end(), 0);
  writer.sql_ = Statements::For(table, writer.relation_, writer.attributes_, updating);

  const Status planned =
      connection.Execute("EXPLAIN " + writer.sql_.insert, Finished(std::vector<TextArray>(writer.attributes_.size())));
  if (HasState(planned, kNoFittingIndex)) {
    std::vector<std::string> names;
    names.reserve(table.primary_key.size());
    for (const uint32_t column : table.primary_key) names.push_back(writer.attributes_[column].name);
    return FailedPrecondition(
        "it needs a primary key or a unique index on ({}), which is the declared PRIMARY KEY (SQLSTATE {})",
        JoinText(names, ", "), kNoFittingIndex);
  }
  WEIR_RETURN_IF_ERROR(planned);
  return writer;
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

Status RowWriter::Apply(Connection& connection, const Changes& changes) const {
  return ApplyBy(sql_.erase, connection, changes);
}

Status RowWriter::ApplyAll(Connection& connection, const Series& series) const {
  return ApplyAllBy(sql_.erase, connection, series);
}

Status RowWriter::Undo(Connection& connection, const Series& series) const {
  return ApplyAllBy(sql_.take_back, connection, series);
}

Status RowWriter::ApplyBy(const std::string& erase, Connection& connection, const Changes& changes) const {
  if (!changes.deleted_keys.empty()) WEIR_RETURN_IF_ERROR(connection.Execute(erase, changes.deleted_keys));
  if (changes.written_rows.empty()) return OkStatus();
  return has_rival_rows() ? WriteAmongRivals(connection, changes.written_rows)
                          : connection.Execute(sql_.insert, changes.written_rows);
}

// The server checks a unique index row by row, so two rows cannot swap their values in one statement.
Status RowWriter::WriteAmongRivals(Connection& connection, const std::vector<std::string>& rows) const {
  Status plain = connection.InSavepoint([&] { return connection.Execute(sql_.insert, rows); });
  if (!IsConflict(plain) || sql_.make_way.empty()) return plain;
  const Status second = connection.InSavepoint([&] {
    WEIR_RETURN_IF_ERROR(connection.Execute(sql_.make_way, rows));
    return connection.Execute(sql_.insert, rows);
  });
  return IsPermanent(second) && !IsConflict(second) ? plain : second;
}

Status RowWriter::ApplyAllBy(const std::string& erase, Connection& connection, const Series& series) const {
  // From the first conflict on.
  std::vector<Changes> rest;
  WEIR_RETURN_IF_ERROR(series([&](Changes changes) {
    if (rest.empty()) {
      Status applied = ApplyBy(erase, connection, changes);
      if (!has_rival_rows() || !IsConflict(applied)) return applied;
    }
    rest.push_back(std::move(changes));
    return OkStatus();
  }));
  Status applied = ApplyBy(erase, connection, LastChanges(RowChangesOf(rest), table_->primary_key));
  if (!IsConflict(applied)) return applied;
  return FailedPrecondition("{}; {}", Message(applied), kCureForConflict);
}

StatusOr<ChangeFile> RowWriter::ReadBack(Connection& connection, const Batch& batch, Rows rows) const {
  const std::vector<uint32_t>& key = table_->primary_key;
  WEIR_ASSIGN_OR_RETURN(const Answer answer, connection.Run(sql_.read_back, Parameters(batch, key, rows)));
  std::vector<TextArray> absent;
  std::vector<TextArray> present;
  for (size_t row = 0; row < answer.rows(); ++row) {
    if (answer.IsNull(row, key.size() + key[0])) {
      CopyRow(answer, row, 0, key.size(), absent);
    } else {
      CopyRow(answer, row, key.size(), attributes_.size(), present);
    }
  }
  ByteReader clock(answer.Value(0, key.size() + attributes_.size()));
  return ChangeFile{.shape = shape(),
                    .read_at = TakeInt64(clock),
                    .changes = {Finished(std::move(absent)), Finished(std::move(present))}};
}

StatusOr<Changes> RowWriter::Respell(Connection& connection, ChangeFile file) const {
  if (file.version > 1) return std::move(file.changes);
  for (const auto& [arrays, columns] : {std::pair(&file.changes.deleted_keys, &table_->primary_key),
                                        std::pair(&file.changes.written_rows, &all_columns_)}) {
    for (size_t i = 0; i < arrays->size(); ++i) {
      std::string& array = (*arrays)[i];
      WEIR_ASSIGN_OR_RETURN(array, FromServerSpelling(connection, attributes_[(*columns)[i]], std::move(array)));
    }
  }
  return std::move(file.changes);
}

}  // namespace weir::jdbc
