#include "connectors/postgres/read/key_reader.h"

#include <numeric>
#include <optional>
#include <set>

#include "common/base/strings.h"
#include "connectors/postgres/big_endian.h"
#include "connectors/postgres/read/row_reader.h"
#include "connectors/postgres/session.h"
#include "connectors/postgres/text_array.h"

namespace weir::jdbc {
namespace {

// It leaves the attribute uncast wherever it can, so that an index serves. No key can make it fail.
std::string Equality(const Attribute& attribute, const Type& key_type, const std::string& key) {
  const std::string column = attribute.Reference();
  const std::string carrier = CarrierType(key_type, attribute);
  if (!key_type.is_text()) {
    return fmt::format("{}{} = {}::{}", column, attribute.is_string() ? "::" + carrier : "", key, carrier);
  }
  if (attribute.bare_type == "uuid") {
    return fmt::format("{0} = CASE WHEN {1} ~* '^{2}{{8}}(-{2}{{4}}){{3}}-{2}{{12}}$' THEN {1}::uuid END", column, key,
                       "[0123456789abcdef]");
  }
  if (attribute.is_string() && !attribute.is_array) return fmt::format("{} = {}::{}", column, key, attribute.bare_type);
  return fmt::format("{}::text = {}", column, key);
}

class TableKeyReader final : public KeyReader {
 public:
  TableKeyReader(const Table& table, LookupRequest request)
      : table_(table),
        request_(std::move(request)),
        session_(table, request_.zone, request_.warn, [this](Connection& connection) { return Prepare(connection); }) {}

  Status Open() {
    WEIR_RETURN_IF_ERROR(Failed(session_.Open(request_.untried)));
    // Shows at once whether the user may read the table.
    return Find(BatchBuilder(Type::Row(request_.keys)).Finish()).status();
  }

  StatusOr<FoundRows> Find(const Batch& keys) override {
    FoundRows found;
    WEIR_RETURN_IF_ERROR(Failed(
        session_.Run(table_.lookup_retries, [&](Connection& connection) { return Ask(connection, keys, found); })));
    return found;
  }

 private:
  Status Failed(const Status& status) const {
    return status.ok() ? status : Annotate(status, "cannot look up " + table_.Describe());
  }

  Status Prepare(Connection& connection) {
    WEIR_ASSIGN_OR_RETURN(const Relation relation, Relation::Load(connection, table_));
    WEIR_ASSIGN_OR_RETURN(rows_, RowReader::Make(relation, request_.read_type, request_.zone));
    WEIR_ASSIGN_OR_RETURN(keys_, relation.Match(request_.keys));
    std::vector<std::string> selected = rows_->expressions();
    selected.emplace_back("u.n");
    std::vector<std::string> equalities;
    equalities.reserve(keys_.size());
    for (size_t i = 0; i < keys_.size(); ++i) {
      equalities.push_back(Equality(keys_[i], request_.keys[i].type, fmt::format("u.c{}", i)));
    }
    sql_ = fmt::format("SELECT {} FROM {} JOIN {} AS t ON {}", JoinText(selected, ", "), ParameterRows(keys_.size()),
                       relation.name, JoinText(equalities, " AND "));
    return OkStatus();
  }

  // The server refuses text with a NUL, and so has no row with such a key.
  static void ChooseAskable(const Batch& keys, std::vector<uint32_t>& rows) {
    rows.resize(keys.size);
    std::iota(rows.begin(), rows.end(), 0);
    for (const ColumnPtr& column : keys.columns) {
      if (!column->type().is_text()) continue;
      std::erase_if(rows,
                    [&](uint32_t row) { return column->at<std::string_view>(row).find('\0') != std::string::npos; });
    }
  }

  Status Ask(Connection& connection, const Batch& keys, FoundRows& found) {
    ChooseAskable(keys, asked_);
    std::vector<std::string> parameters;
    for (size_t i = 0; i < keys_.size(); ++i) {
      TextArray values;
      values.AddRows(keys.column(i), asked_, keys_[i], request_.zone);
      parameters.push_back(std::move(values).Finish());
    }
    WEIR_ASSIGN_OR_RETURN(const Answer answer, connection.Run(sql_, parameters));
    std::set<size_t> bad_rows;
    std::function<void(size_t, DeadLetter)> set_aside;
    if (table_.keeps_dead_letters) {
      set_aside = [&](size_t row, DeadLetter letter) {
        bad_rows.insert(row);
        found.dead_letters.push_back(std::move(letter));
      };
    }
    WEIR_ASSIGN_OR_RETURN(found.rows, rows_->Read(answer, set_aside));
    found.keys.reserve(found.rows.size);
    for (size_t row = 0; row < answer.rows(); ++row) {
      if (bad_rows.contains(row)) continue;
      ByteReader bytes(answer.Value(row, rows_->expressions().size()));
      const uint64_t number = static_cast<uint64_t>(TakeInt64(bytes)) - 1;
      if (number >= asked_.size()) return FailedPrecondition("the server answered for a key that was not asked for");
      found.keys.push_back(asked_[number]);
    }
    return OkStatus();
  }

  const Table& table_;
  const LookupRequest request_;
  Session session_;
  std::optional<RowReader> rows_;
  std::vector<Attribute> keys_;
  std::string sql_;
  std::vector<uint32_t> asked_;
};

}  // namespace

StatusOr<std::unique_ptr<KeyReader>> OpenKeyReader(const Table& table, const LookupRequest& request) {
  auto reader = std::make_unique<TableKeyReader>(table, request);
  WEIR_RETURN_IF_ERROR(reader->Open());
  return reader;
}

}  // namespace weir::jdbc
