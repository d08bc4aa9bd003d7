// The connector 'datagen': a source of sequences and random values, at a steady rate.
#include <algorithm>
#include <cmath>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/connector/source.h"
#include "common/format/table_options.h"
#include "connectors/datagen/field_generator.h"

namespace weir {
namespace {

constexpr double kMaxGeneratedBatchBytes = 4 << 20;
constexpr double kMaxGeneratedRowBytes = 64 << 20;
// Rows that fall due within this time leave together.
constexpr int64_t kPaceStepMicros = 5000;
// A reader that was held up makes good at most this much.
constexpr int64_t kMaxCatchUpMicros = 1'000'000;
constexpr uint64_t kMaxStride = uint64_t{1} << 32;

// A split: the rows numbered next, next + stride, next + 2 * stride and so on.
struct RowProgression {
  static constexpr uint8_t kVersion = 1;

  uint64_t seed = 0;
  uint64_t next = 0;
  uint64_t stride = 1;

  uint64_t RowsBelow(uint64_t end) const { return next < end ? ((end - next - 1) / stride) + 1 : 0; }

  Split ToSplit(uint64_t end) const {
    Split split = {.id = fmt::format("{} of every {}", (next % stride) + 1, stride),
                   .weight = std::min(RowsBelow(end), (uint64_t{1} << 40) / stride)};
    PutFixed(split.position, kVersion);
    for (const uint64_t number : {seed, next, stride}) PutFixed(split.position, number);
    return split;
  }

  static StatusOr<RowProgression> FromSplit(const Split& split) {
    ByteReader reader(split.position);
    const auto version = reader.Fixed<uint8_t>();
    const RowProgression rows = {reader.Fixed<uint64_t>(), reader.Fixed<uint64_t>(), reader.Fixed<uint64_t>()};
    if (version != kVersion || !reader.ok() || !reader.rest().empty() || rows.stride == 0) {
      return DataLoss("the stored position of split '{}' is not one of datagen", split.id);
    }
    return rows;
  }
};

struct DatagenTable {
  Type row_type;
  std::vector<FieldGenerator> fields;
  double rows_per_second = 0;
  std::optional<uint64_t> row_count;
  size_t max_batch_rows = 1;

  // Leaves room to step past the end.
  uint64_t end() const { return std::min(row_count.value_or(UINT64_MAX), uint64_t{INT64_MAX}); }
};

class DatagenReader final : public SplitReader {
 public:
  DatagenReader(std::shared_ptr<const DatagenTable> table, Type read_type, RowProgression rows)
      : table_(std::move(table)),
        read_type_(std::move(read_type)),
        rows_(rows),
        micros_per_row_(1e6 * static_cast<double>(rows.stride) / table_->rows_per_second),
        // Splits take turns, so that the rows of all are evenly spaced.
        next_due_(1e6 * static_cast<double>(rows.next % rows.stride) / table_->rows_per_second) {}

  StatusOr<ReadResult> Read(size_t max_rows) override {
    const auto now = static_cast<double>(SteadyMicros() - opened_at_);
    next_due_ = std::max(next_due_, now - kMaxCatchUpMicros);
    const double due = std::floor((now - next_due_) / micros_per_row_) + 1;
    const uint64_t room = std::min<uint64_t>({max_rows, table_->max_batch_rows, rows_.RowsBelow(table_->end())});
    numbers_.resize(static_cast<size_t>(std::clamp(due, 0.0, static_cast<double>(room))));
    for (uint64_t& number : numbers_) number = std::exchange(rows_.next, rows_.next + rows_.stride);
    next_due_ += micros_per_row_ * static_cast<double>(numbers_.size());

    ReadResult result = {.batch = {.size = numbers_.size()}, .ended = rows_.next >= table_->end()};
    const FieldGenerator::Request request = {.numbers = numbers_, .seed = rows_.seed, .now = WallMillis()};
    for (const Field& field : read_type_.fields()) {
      const FieldGenerator& generator = table_->fields[table_->row_type.FindField(field.name).value()];
      result.batch.columns.push_back(generator.Generate(field.type, request));
    }
    if (!result.ended && next_due_ > now) {
      result.ready_at_us = opened_at_ + static_cast<int64_t>(std::max(std::ceil(next_due_), now + kPaceStepMicros));
    }
    return result;
  }

  Split Remaining() const override { return rows_.ToSplit(table_->end()); }

 private:
  std::shared_ptr<const DatagenTable> table_;
  Type read_type_;
  RowProgression rows_;
  int64_t opened_at_ = SteadyMicros();
  double micros_per_row_;
  // In microseconds since opened_at_.
  double next_due_;
  std::vector<uint64_t> numbers_;
};

class DatagenSource final : public Source {
 public:
  explicit DatagenSource(DatagenTable table) : table_(std::make_shared<DatagenTable>(std::move(table))) {}

  ChangeMode change_mode() const override { return ChangeMode::kInsertOnly; }
  bool bounded() const override { return table_->row_count.has_value(); }

  StatusOr<std::vector<Split>> Enumerate(int parallelism, bool /*any_order*/) const override {
    return Resplit({RowProgression{.seed = HashBytes(RandomHex(16))}.ToSplit(table_->end())}, parallelism);
  }

  StatusOr<std::vector<Split>> Resplit(std::vector<Split> splits, int parallelism) const override {
    if (splits.empty() || splits.size() >= static_cast<size_t>(parallelism)) return splits;
    const uint64_t ways = (parallelism + splits.size() - 1) / splits.size();
    std::vector<Split> parts;
    for (const Split& split : splits) {
      WEIR_ASSIGN_OR_RETURN(const RowProgression rows, RowProgression::FromSplit(split));
      if (rows.stride * ways > kMaxStride) return splits;
      for (uint64_t i = 0; i < std::min(ways, rows.RowsBelow(table_->end())); ++i) {
        const RowProgression part = {rows.seed, rows.next + (i * rows.stride), rows.stride * ways};
        parts.push_back(part.ToSplit(table_->end()));
        parts.back().watermark = split.watermark;
      }
    }
    return parts;
  }

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split, const ReadRequest& request) const override {
    WEIR_ASSIGN_OR_RETURN(const RowProgression rows, RowProgression::FromSplit(split));
    return std::make_unique<DatagenReader>(table_, request.read_type, rows);
  }

 private:
  std::shared_ptr<const DatagenTable> table_;
};

std::unique_ptr<Source> MakeDatagenSource(const TableSpec& table, TableOptions& options) {
  DatagenTable datagen = {.row_type = table.row_type,
                          .rows_per_second = static_cast<double>(options.Integer("rows-per-second").value()),
                          .row_count = options.Integer("number-of-rows")};
  double row_bytes = 1;
  for (const Field& field : table.row_type.fields()) {
    const FieldGenerator& generator = datagen.fields.emplace_back(field.type, "fields." + field.name, options);
    if (generator.row_limit()) datagen.row_count = std::min(datagen.end(), *generator.row_limit());
    row_bytes += generator.value_bytes();
  }
  if (row_bytes > kMaxGeneratedRowBytes) {
    options.Fail(InvalidArgument("a row would take more than 64 MB; set a lower 'fields.NAME.length'"));
  }
  datagen.max_batch_rows = static_cast<size_t>(kMaxGeneratedBatchBytes / row_bytes) + 1;
  return std::make_unique<DatagenSource>(std::move(datagen));
}

}  // namespace

Connector DatagenConnector() {
  using namespace declare;
  return {
      .name = "datagen",
      .make_source = MakeDatagenSource,
      .options = {
          Integer("rows-per-second", "The rate of all subtasks together.", 1).Default("10000"),
          Integer("number-of-rows", "The table ends after this many.", 0),
          Choice("fields.*.kind", "random|sequence", "How the column of that name gets its values.").Default("random"),
          Integer("fields.*.start", "The first value of a sequence."),
          Integer("fields.*.end", "Its last, with which the table ends."),
          Number("fields.*.min", "The least random number. Without it, that of an integer type, and else 0."),
          Number("fields.*.max", "The greatest. Without it, that of the type."),
          Duration("fields.*.max-past", "How far before now a timestamp may lie.").Default("0"),
          Integer("fields.*.length",
                  "Of a string or a collection. Without it, the declared length, 100 for a `STRING`, and 3 for a "
                  "collection.",
                  0),
          Switch("fields.*.var-len", "Whether strings may be shorter than that.").Default("false"),
          Number("fields.*.null-rate", "The share of NULLs, from 0 to 1.").Default("0"),
      }};
}

}  // namespace weir
