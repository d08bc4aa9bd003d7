#include "connectors/postgres/read/scan.h"

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "connectors/postgres/read/row_reader.h"
#include "connectors/postgres/text_array.h"

namespace weir::jdbc {
namespace {

constexpr size_t kFirstFetchRows = 16;
constexpr size_t kFetchBytes = 4 << 20;

struct ScanPosition {
  // In version 1, `last` is spelled by the server's own settings.
  static constexpr uint8_t kVersion = 2;

  uint8_t version = kVersion;
  // Unless `column` is empty, the split has the rows whose value is from `lower` to `upper`.
  std::string column;
  int64_t lower = 0;
  int64_t upper = 0;
  bool includes_upper = false;
  // How many rows were read, by which ORDER BY, and as text, the last one's values of a unique order.
  uint64_t rows = 0;
  std::string order;
  std::vector<std::string> last;

  std::string Serialize() const {
    std::string bytes;
    PutFixed(bytes, kVersion);
    PutSized(bytes, column);
    PutFixed(bytes, lower);
    PutFixed(bytes, upper);
    PutFixed<uint8_t>(bytes, includes_upper ? 1 : 0);
    PutFixed(bytes, rows);
    PutSized(bytes, order);
    for (const std::string& value : last) PutSized(bytes, value);
    return bytes;
  }

  static StatusOr<ScanPosition> Deserialize(std::string_view bytes) {
    ByteReader reader(bytes);
    const auto version = reader.Fixed<uint8_t>();
    if (version < 1 || version > kVersion) return DataLoss("the scan's stored position has an unknown version");
    ScanPosition position = {.version = version,
                             .column = std::string(reader.Sized()),
                             .lower = reader.Fixed<int64_t>(),
                             .upper = reader.Fixed<int64_t>(),
                             .includes_upper = reader.Fixed<uint8_t>() != 0,
                             .rows = reader.Fixed<uint64_t>(),
                             .order = std::string(reader.Sized())};
    while (!reader.rest().empty()) position.last.emplace_back(reader.Sized());
    if (!reader.ok()) return DataLoss("the scan's stored position is cut short");
    return position;
  }
};

// Columns that tell all rows apart and are never NULL. Without a key, only a scan that version 1 began is under way,
// and it goes on by where rows are stored, or for a view, by none.
std::vector<Attribute> UniqueOrder(const Relation& relation, const ScanPosition& position) {
  if (!relation.primary_key.empty() || !relation.has_row_places || position.rows == 0) return relation.primary_key;
  return {{.name = "tableoid", .bare_type = "oid"}, {.name = "ctid", .bare_type = "tid"}};
}

StatusOr<Attribute> PartitionColumn(const Relation& relation, const std::string& name) {
  WEIR_ASSIGN_OR_RETURN(Attribute column, relation.Find(name));
  if (column.is_number() && !column.is_array) return column;
  return Unsupported("the 'scan.partition.column' {} is {}, but only a number is supported", Quoted(name),
                     column.full_type);
}

class ScanReader final : public SplitReader {
 public:
  ScanReader(const Table& table, std::shared_ptr<ScanTransaction> transaction, RowReader rows, std::string id,
             ScanPosition position)
      : table_(table),
        transaction_(std::move(transaction)),
        rows_(std::move(rows)),
        id_(std::move(id)),
        position_(std::move(position)),
        cursor_(fmt::format("scan{}", transaction_->cursors++)),
        order_(UniqueOrder(transaction_->relation, position_)),
        is_one_version_(order_.empty() && position_.rows == 0) {}

  ~ScanReader() override {
    if (transaction_.use_count() > 1) transaction_->connection.Run("CLOSE " + cursor_).IgnoreError();
  }

  Status Declare() {
    std::vector<std::string> selected = rows_.expressions();
    std::vector<std::string> sorted = order_.empty() && !is_one_version_ ? selected : std::vector<std::string>();
    for (const Attribute& attribute : order_) {
      sorted.push_back(attribute.Reference());
      selected.push_back(attribute.Reference() + "::text");
    }
    const std::string order = JoinText(sorted, ", ");
    if (std::exchange(position_.order, order) != order && position_.rows > 0) {
      return FailedPrecondition("its key or its columns changed in the middle of the scan; start the job anew");
    }
    if (position_.version == 1) WEIR_RETURN_IF_ERROR(RespellLast());
    WEIR_ASSIGN_OR_RETURN(const std::string condition, Condition());
    std::string sql = fmt::format("DECLARE {} NO SCROLL CURSOR FOR SELECT {} FROM {} AS t WHERE {}", cursor_,
                                  JoinText(selected, ", "), transaction_->relation.name, condition);
    if (!order.empty()) sql += " ORDER BY " + order;
    if (order_.empty()) sql += fmt::format(" OFFSET {}", position_.rows);
    return transaction_->connection.Run(sql, position_.last).status();
  }

  StatusOr<ReadResult> Read(size_t max_rows) override {
    StatusOr<ReadResult> result = Fetch(std::max<size_t>(std::min({max_rows, table_.fetch_rows, fetch_rows_}), 1));
    if (!result.ok()) return Annotate(result.status(), "cannot read " + table_.Describe());
    return result;
  }

  Split Remaining() const override { return {id_, position_.Serialize(), 1}; }

 private:
  Status RespellLast() {
    for (size_t i = 0; i < std::min(order_.size(), position_.last.size()); ++i) {
      TextArray value;
      value.Add(position_.last[i]);
      WEIR_ASSIGN_OR_RETURN(const std::string respelled,
                            FromServerSpelling(transaction_->connection, order_[i], std::move(value).Finish()));
      position_.last[i] = *ElementsOf(respelled)[0];
    }
    return OkStatus();
  }

  StatusOr<std::string> Condition() const {
    std::string condition = "true";
    if (!position_.column.empty()) {
      WEIR_ASSIGN_OR_RETURN(const Attribute column, PartitionColumn(transaction_->relation, position_.column));
      condition = fmt::format("{0} >= {1} AND {0} {2} {3}", column.Reference(), position_.lower,
                              position_.includes_upper ? "<=" : "<", position_.upper);
    }
    if (position_.last.empty()) return condition;
    std::vector<std::string> values;
    values.reserve(order_.size());
    for (const Attribute& attribute : order_) {
      values.push_back(fmt::format("${}::text::{}", values.size() + 1, attribute.bare_type));
    }
    return fmt::format("{} AND ({}) > ({})", condition, position_.order, JoinText(values, ", "));
  }

  StatusOr<ReadResult> Fetch(size_t count) {
    WEIR_ASSIGN_OR_RETURN(const Answer answer,
                          transaction_->connection.Run(fmt::format("FETCH {} FROM {}", count, cursor_)));
    // The order has nothing to do with event time, so any watermark before the end would make rows late.
    ReadResult result = {.pace = ReadResult::Pace::kIncomplete, .ended = answer.rows() < count};
    result.begins_version = is_one_version_ && !std::exchange(has_begun_, true);
    result.ends_version = is_one_version_ && result.ended;
    if (answer.rows() == 0) return result;
    WEIR_ASSIGN_OR_RETURN(result.batch, rows_.Read(answer));
    if (!is_one_version_) position_.rows += answer.rows();
    position_.last.resize(order_.size());
    for (size_t i = 0; i < order_.size(); ++i) {
      position_.last[i] = answer.Value(answer.rows() - 1, rows_.expressions().size() + i);
    }
    fetch_rows_ = answer.rows() * kFetchBytes / answer.byte_size();
    return result;
  }

  const Table& table_;
  std::shared_ptr<ScanTransaction> transaction_;
  RowReader rows_;
  std::string id_;
  ScanPosition position_;
  std::string cursor_;
  std::vector<Attribute> order_;
  // Nothing tells its rows apart in another snapshot, so the position stays at the start, and the engine holds the
  // rows until it has them all.
  bool is_one_version_;
  bool has_begun_ = false;
  // As many as the last rows suggest will fit a batch.
  size_t fetch_rows_ = kFirstFetchRows;
};

}  // namespace

StatusOr<std::shared_ptr<ScanTransaction>> ScanTransaction::Begin(const Table& table, const TimeZone& zone) {
  WEIR_ASSIGN_OR_RETURN(Connection connection, Connection::Open(table, zone));
  WEIR_RETURN_IF_ERROR(connection.Run("BEGIN READ ONLY").status());
  WEIR_ASSIGN_OR_RETURN(Relation relation, Relation::Load(connection, table));
  return std::make_shared<ScanTransaction>(ScanTransaction{std::move(connection), std::move(relation)});
}

StatusOr<std::vector<Split>> EnumerateScan(const Table& table) {
  WEIR_RETURN_IF_ERROR(ScanTransaction::Begin(table, TimeZone()).status());
  if (!table.partitioning) return std::vector<Split>{{"all", ScanPosition().Serialize(), 1}};
  const Partitioning& partitioning = *table.partitioning;
  const Int128 values = Int128{partitioning.upper} - partitioning.lower + 1;
  const auto count = static_cast<int64_t>(std::min<Int128>(partitioning.count, values));
  const auto start = [&](int64_t part) { return static_cast<int64_t>(partitioning.lower + (values * part / count)); };
  std::vector<Split> splits;
  for (int64_t part = 0; part < count; ++part) {
    const bool is_last = part + 1 == count;
    const ScanPosition position = {.column = partitioning.column,
                                   .lower = start(part),
                                   .upper = is_last ? partitioning.upper : start(part + 1),
                                   .includes_upper = is_last};
    splits.push_back({fmt::format("{:06}", part), position.Serialize(), 1});
  }
  return splits;
}

StatusOr<std::unique_ptr<SplitReader>> OpenScan(const Table& table, std::shared_ptr<ScanTransaction> transaction,
                                                const Split& split, const ReadRequest& request) {
  WEIR_ASSIGN_OR_RETURN(ScanPosition position, ScanPosition::Deserialize(split.position));
  WEIR_ASSIGN_OR_RETURN(RowReader rows, RowReader::Make(transaction->relation, request.read_type, request.zone));
  auto reader =
      std::make_unique<ScanReader>(table, std::move(transaction), std::move(rows), split.id, std::move(position));
  WEIR_RETURN_IF_ERROR(reader->Declare());
  return reader;
}

}  // namespace weir::jdbc
