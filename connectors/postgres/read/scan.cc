#include "connectors/postgres/read/scan.h"

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/connector/stored_form.h"
#include "connectors/postgres/outage.h"
#include "connectors/postgres/read/row_reader.h"
#include "connectors/postgres/relation.h"
#include "connectors/postgres/text_array.h"
#include "weir/v1/connectors/postgres_source.pb.h"

namespace weir::jdbc {
namespace {

constexpr size_t kFirstFetchRows = 16;
constexpr size_t kFetchBytes = 4 << 20;

std::optional<v1::ScanPosition> FromVersion1(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto version = reader.Fixed<uint8_t>();
  v1::ScanPosition position;
  position.set_in_server_spelling(true);
  position.set_column(std::string(reader.Sized()));
  position.set_lower(reader.Fixed<int64_t>());
  position.set_upper(reader.Fixed<int64_t>());
  position.set_includes_upper(reader.Fixed<uint8_t>() != 0);
  position.set_rows(reader.Fixed<uint64_t>());
  position.set_order(std::string(reader.Sized()));
  while (!reader.rest().empty()) position.add_last(std::string(reader.Sized()));
  return version == 1 && reader.ok() ? std::optional(position) : std::nullopt;
}

constexpr StoredForm<v1::ScanPosition> kPosition{
    .what = "the scan's stored position", .version = 2, .migrate = FromVersion1};

template <typename T>
StatusOr<T> Named(const Table& table, StatusOr<T> result) {
  if (!result.ok()) return Annotate(result.status(), "cannot read " + table.Describe());
  return result;
}

// The transaction that holds the cursors of one subtask, so that it needs one connection however many they are.
struct ScanTransaction {
  Connection connection;
  Relation relation;
  uint64_t cursors = 0;

  static StatusOr<std::shared_ptr<ScanTransaction>> Begin(const Table& table, const TimeZone& zone) {
    WEIR_ASSIGN_OR_RETURN(Connection connection, Connection::Open(table, zone));
    WEIR_RETURN_IF_ERROR(connection.Run("BEGIN READ ONLY").status());
    WEIR_ASSIGN_OR_RETURN(Relation relation, Relation::Load(connection, table));
    return std::make_shared<ScanTransaction>(ScanTransaction{std::move(connection), std::move(relation)});
  }
};

// Columns that tell all rows apart and are never NULL. Without a key, only a scan that version 1 began is under way,
// and it goes on by where rows are stored, or for a view, by none.
std::vector<Attribute> UniqueOrder(const Relation& relation, const v1::ScanPosition& position) {
  if (!relation.primary_key.empty() || !relation.has_row_places || position.rows() == 0) return relation.primary_key;
  return {{.name = "tableoid", .bare_type = "oid"}, {.name = "ctid", .bare_type = "tid"}};
}

StatusOr<Attribute> PartitionColumn(const Relation& relation, const std::string& name) {
  WEIR_ASSIGN_OR_RETURN(Attribute column, relation.Find(name));
  if (column.is_number() && !column.is_array) return column;
  return Unsupported("the 'scan.partition.column' {} is {}, but only a number is supported", Quoted(name),
                     column.full_type);
}

class RangeReader final : public SplitReader {
 public:
  RangeReader(const Table& table, std::shared_ptr<ScanTransaction> transaction, RowReader rows,
              v1::ScanPosition position)
      : table_(table),
        transaction_(std::move(transaction)),
        rows_(std::move(rows)),
        position_(std::move(position)),
        cursor_(fmt::format("scan{}", transaction_->cursors++)),
        order_(UniqueOrder(transaction_->relation, position_)),
        is_one_version_(order_.empty() && position_.rows() == 0) {}

  ~RangeReader() override {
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
    if (std::exchange(*position_.mutable_order(), order) != order && position_.rows() > 0) {
      return FailedPrecondition(
          "its key or its columns changed in the middle of the scan; undo that until the scan has ended");
    }
    if (position_.in_server_spelling()) WEIR_RETURN_IF_ERROR(RespellLast());
    WEIR_ASSIGN_OR_RETURN(const std::string condition, Condition());
    std::string sql = fmt::format("DECLARE {} NO SCROLL CURSOR FOR SELECT {} FROM {} AS t WHERE {}", cursor_,
                                  JoinText(selected, ", "), transaction_->relation.name, condition);
    if (!order.empty()) sql += " ORDER BY " + order;
    if (order_.empty()) sql += fmt::format(" OFFSET {}", position_.rows());
    const std::vector<std::string> last(position_.last().begin(), position_.last().end());
    return transaction_->connection.Run(sql, last).status();
  }

  StatusOr<ReadResult> Read(size_t max_rows) override {
    return Named(table_, Fetch(std::max<size_t>(std::min({max_rows, table_.fetch_rows, fetch_rows_}), 1)));
  }

  Split Remaining() const override { return {.position = kPosition.Encode(position_)}; }

 private:
  Status RespellLast() {
    position_.clear_in_server_spelling();
    for (int i = 0; i < std::min<int>(order_.size(), position_.last_size()); ++i) {
      TextArray value;
      value.Add(position_.last(i));
      WEIR_ASSIGN_OR_RETURN(const std::string respelled,
                            FromServerSpelling(transaction_->connection, order_[i], std::move(value).Finish()));
      *position_.mutable_last(i) = *ElementsOf(respelled)[0];
    }
    return OkStatus();
  }

  StatusOr<std::string> Condition() const {
    std::string condition = "true";
    if (!position_.column().empty()) {
      WEIR_ASSIGN_OR_RETURN(const Attribute column, PartitionColumn(transaction_->relation, position_.column()));
      condition = fmt::format("{0} >= {1} AND {0} {2} {3}", column.Reference(), position_.lower(),
                              position_.includes_upper() ? "<=" : "<", position_.upper());
    }
    if (position_.last().empty()) return condition;
    std::vector<std::string> values;
    values.reserve(order_.size());
    for (const Attribute& attribute : order_) {
      values.push_back(fmt::format("${}::text::{}", values.size() + 1, attribute.bare_type));
    }
    return fmt::format("{} AND ({}) > ({})", condition, position_.order(), JoinText(values, ", "));
  }

  StatusOr<ReadResult> Fetch(size_t count) {
    WEIR_ASSIGN_OR_RETURN(const Answer answer,
                          transaction_->connection.Run(fmt::format("FETCH {} FROM {}", count, cursor_)));
    // The order has nothing to do with event time, so any watermark before the end would make rows late.
    ReadResult result = {.pace = ReadResult::Pace::kIncomplete, .ended = answer.rows() < count};
    result.begins_version = is_one_version_ && !std::exchange(has_begun_, true);
    result.ends_version = is_one_version_ && result.ended;
    std::function<void(size_t, DeadLetter)> set_aside;
    if (table_.keeps_dead_letters)
      set_aside = [&](size_t /*row*/, DeadLetter letter) { letters_.push_back(std::move(letter)); };
    if (answer.rows() > 0) {
      WEIR_ASSIGN_OR_RETURN(result.batch, rows_.Read(answer, set_aside));
    }
    // A version that has not ended starts over after a restore.
    if (!is_one_version_ || result.ended) result.dead_letters = std::exchange(letters_, {});
    result.bad_rows = result.dead_letters.size();
    if (answer.rows() == 0) return result;
    if (!is_one_version_) position_.set_rows(position_.rows() + answer.rows());
    position_.clear_last();
    for (size_t i = 0; i < order_.size(); ++i) {
      *position_.add_last() = answer.Value(answer.rows() - 1, rows_.expressions().size() + i);
    }
    fetch_rows_ = answer.rows() * kFetchBytes / answer.byte_size();
    return result;
  }

  const Table& table_;
  std::shared_ptr<ScanTransaction> transaction_;
  RowReader rows_;
  v1::ScanPosition position_;
  std::string cursor_;
  std::vector<Attribute> order_;
  // Nothing tells its rows apart in another snapshot, so the position stays at the start, and the engine holds the
  // rows until it has them all.
  bool is_one_version_;
  bool has_begun_ = false;
  std::vector<DeadLetter> letters_;
  // As many as the last rows suggest will fit a batch.
  size_t fetch_rows_ = kFirstFetchRows;
};

class ScanReader final : public Reader {
 public:
  ScanReader(std::shared_ptr<const Table> table, ReadRequest request)
      : table_(std::move(table)), request_(std::move(request)) {}

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split) override {
    StatusOr<std::unique_ptr<SplitReader>> range;
    // The enumerator has seen the table when the job began.
    const Status opened =
        OutlastOutage(*table_, /*untried=*/false, {}, [&] { return (range = OpenRange(split)).status(); });
    if (!opened.ok()) range = opened;
    return Named(*table_, std::move(range));
  }

 private:
  StatusOr<std::unique_ptr<SplitReader>> OpenRange(const Split& split) {
    std::shared_ptr<ScanTransaction> transaction = transaction_.lock();
    if (!transaction) {
      WEIR_ASSIGN_OR_RETURN(transaction, ScanTransaction::Begin(*table_, request_.zone));
      transaction_ = transaction;
    }
    WEIR_ASSIGN_OR_RETURN(v1::ScanPosition position, kPosition.Decode(split.position));
    WEIR_ASSIGN_OR_RETURN(RowReader rows, RowReader::Make(transaction->relation, request_.read_type, request_.zone));
    auto range = std::make_unique<RangeReader>(*table_, std::move(transaction), std::move(rows), std::move(position));
    WEIR_RETURN_IF_ERROR(range->Declare());
    return range;
  }

  const std::shared_ptr<const Table> table_;
  const ReadRequest request_;
  // It ends with its last cursor.
  std::weak_ptr<ScanTransaction> transaction_;
};

class ScanEnumerator final : public Enumerator {
 public:
  explicit ScanEnumerator(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  StatusOr<Enumeration> Begin() override {
    // A table that is missing should fail the job before it starts.
    WEIR_RETURN_IF_ERROR(Named(*table_, ScanTransaction::Begin(*table_, TimeZone())).status());
    if (!table_->partitioning) return Enumeration{.splits = {{"all", kPosition.Encode({})}}};
    const Partitioning& partitioning = *table_->partitioning;
    const Int128 values = Int128{partitioning.upper} - partitioning.lower + 1;
    const auto count = static_cast<int64_t>(std::min<Int128>(partitioning.count, values));
    const auto start = [&](int64_t part) { return static_cast<int64_t>(partitioning.lower + (values * part / count)); };
    Enumeration ranges;
    for (int64_t part = 0; part < count; ++part) {
      const bool is_last = part + 1 == count;
      v1::ScanPosition position;
      position.set_column(partitioning.column);
      position.set_lower(start(part));
      position.set_upper(is_last ? partitioning.upper : start(part + 1));
      position.set_includes_upper(is_last);
      ranges.splits.push_back({fmt::format("{:06}", part), kPosition.Encode(position)});
    }
    return ranges;
  }

  // A range that is not yet open again must hold time back as much as it did while it was.
  StatusOr<Handout> Resume(Enumeration stored) override {
    for (Split& split : stored.splits) split.watermark = kMinTime;
    return Enumerator::Resume(std::move(stored));
  }

 private:
  const std::shared_ptr<const Table> table_;
};

}  // namespace

std::unique_ptr<Enumerator> MakeScanEnumerator(std::shared_ptr<const Table> table) {
  return std::make_unique<ScanEnumerator>(std::move(table));
}

std::unique_ptr<Reader> MakeScanReader(std::shared_ptr<const Table> table, const ReadRequest& request) {
  return std::make_unique<ScanReader>(std::move(table), request);
}

}  // namespace weir::jdbc
