// The connector 'datagen': a source of sequences and random values, at a steady rate.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/connector/history.h"
#include "common/connector/stored_form.h"
#include "common/format/table_options.h"
#include "connectors/datagen/field_generator.h"
#include "weir/v1/connectors/datagen_source.pb.h"

namespace weir {
namespace {

constexpr double kMaxGeneratedBatchBytes = 4 << 20;
constexpr double kMaxGeneratedRowBytes = 64 << 20;
// Rows that fall due within this time leave together.
constexpr int64_t kPaceStepMicros = 5000;
// A reader that was held up makes good at most this much.
constexpr int64_t kMaxCatchUpMicros = 1'000'000;
constexpr uint64_t kMaxStride = uint64_t{1} << 32;

// Version 1 is three numbers.
std::optional<v1::RowProgression> FromVersion1(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto version = reader.Fixed<uint8_t>();
  v1::RowProgression rows;
  rows.set_seed(reader.Fixed<uint64_t>());
  rows.set_next(reader.Fixed<uint64_t>());
  rows.set_stride(reader.Fixed<uint64_t>());
  return version == 1 && reader.ok() && reader.rest().empty() ? std::optional(rows) : std::nullopt;
}

constexpr StoredForm<v1::RowProgression> kPosition{
    .what = "the stored position of datagen", .version = 2, .migrate = FromVersion1};

// A split: the rows numbered next, next + stride, next + 2 * stride and so on.
struct RowProgression {
  uint64_t seed = 0;
  uint64_t next = 0;
  uint64_t stride = 1;
  std::optional<uint64_t> until = {};

  uint64_t RowsBelow(uint64_t end) const {
    end = std::min(end, until.value_or(end));
    return next < end ? ((end - next - 1) / stride) + 1 : 0;
  }

  Split ToSplit(uint64_t end) const {
    v1::RowProgression stored;
    stored.set_seed(seed);
    stored.set_next(next);
    stored.set_stride(stride);
    if (until) stored.set_until(*until);
    return {.id = fmt::format("{} of every {}", (next % stride) + 1, stride),
            .position = kPosition.Encode(stored),
            .weight = std::min(RowsBelow(end), (uint64_t{1} << 40) / stride)};
  }

  static StatusOr<RowProgression> FromSplit(const Split& split) {
    WEIR_ASSIGN_OR_RETURN(const v1::RowProgression stored, kPosition.Decode(split.position));
    if (stored.stride() == 0) return DataLoss("{} has no stride", kPosition.what);
    return RowProgression{stored.seed(), stored.next(), stored.stride(),
                          stored.has_until() ? std::optional(stored.until()) : std::nullopt};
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

class RowGenerator final : public SplitReader {
 public:
  RowGenerator(std::shared_ptr<const DatagenTable> table, Type read_type, RowProgression rows)
      : table_(std::move(table)),
        read_type_(std::move(read_type)),
        rows_(rows),
        micros_per_row_(1e6 * static_cast<double>(rows.stride) / table_->rows_per_second),
        // Splits take turns, so that the rows of all are evenly spaced.
        next_due_(1e6 * static_cast<double>(rows.next % rows.stride) / table_->rows_per_second) {}

  StatusOr<ReadResult> Read(size_t max_rows) override {
    const auto now = static_cast<double>(SteadyMicros() - opened_at_);
    next_due_ = std::max(next_due_, now - kMaxCatchUpMicros);
    const double due = rows_.until ? HUGE_VAL : std::floor((now - next_due_) / micros_per_row_) + 1;
    const uint64_t room = std::min<uint64_t>({max_rows, table_->max_batch_rows, rows_.RowsBelow(table_->end())});
    numbers_.resize(static_cast<size_t>(std::clamp(due, 0.0, static_cast<double>(room))));
    for (uint64_t& number : numbers_) number = std::exchange(rows_.next, rows_.next + rows_.stride);
    next_due_ += micros_per_row_ * static_cast<double>(numbers_.size());

    ReadResult result = {.batch = {.size = numbers_.size()}, .ended = rows_.RowsBelow(table_->end()) == 0};
    const FieldGenerator::Request request = {.numbers = numbers_, .seed = rows_.seed, .now = WallMillis()};
    for (const Field& field : read_type_.fields()) {
      const FieldGenerator& generator = table_->fields[table_->row_type.FindField(field.name).value()];
      result.batch.columns.push_back(generator.Generate(field.type, request));
    }
    if (!result.ended && !rows_.until && next_due_ > now) {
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

class DatagenReader final : public Reader {
 public:
  DatagenReader(std::shared_ptr<const DatagenTable> table, Type read_type)
      : table_(std::move(table)), read_type_(std::move(read_type)) {}

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split) override {
    WEIR_ASSIGN_OR_RETURN(const RowProgression rows, RowProgression::FromSplit(split));
    return std::make_unique<RowGenerator>(table_, read_type_, rows);
  }

 private:
  const std::shared_ptr<const DatagenTable> table_;
  const Type read_type_;
};

// Interleaves the rows among the subtasks.
class DatagenEnumerator final : public Enumerator {
 public:
  DatagenEnumerator(uint64_t end, uint32_t subtasks) : end_(end), subtasks_(subtasks) {}

  StatusOr<Enumeration> Begin() override {
    return Enumeration{.splits = {RowProgression{.seed = HashBytes(RandomHex(16))}.ToSplit(end_)}};
  }

  StatusOr<Handout> Resume(Enumeration stored) override {
    const size_t count = stored.splits.size();
    if (count == 0 || count >= subtasks_) return Enumerator::Resume(std::move(stored));
    const uint64_t ways = (subtasks_ + count - 1) / count;
    Handout handout = {.last = true};
    for (const Split& split : stored.splits) {
      WEIR_ASSIGN_OR_RETURN(const RowProgression rows, RowProgression::FromSplit(split));
      if (rows.stride * ways > kMaxStride) return Enumerator::Resume(std::move(stored));
      for (uint64_t i = 0; i < std::min(ways, rows.RowsBelow(end_)); ++i) {
        const RowProgression part = {rows.seed, rows.next + (i * rows.stride), rows.stride * ways};
        handout.splits.emplace_back(part.ToSplit(end_)).watermark = split.watermark;
      }
    }
    return handout;
  }

 private:
  const uint64_t end_;
  const uint32_t subtasks_;
};

bool TellsTime(const Type& type) {
  const TypeId id = type.id();
  return id == TypeId::kDate || id == TypeId::kTime || id == TypeId::kTimestamp || id == TypeId::kTimestampLtz ||
         std::ranges::any_of(type.fields(), TellsTime, &Field::type);
}

class DatagenHistory final : public History {
 public:
  DatagenHistory(std::shared_ptr<const DatagenTable> table, const SourceTraits& traits)
      : History(traits), table_(std::move(table)) {}

  std::string OriginOf(const Enumeration& first) const override { return first.splits[0].position; }

  Status CheckColumns(const Type& read_type) const override {
    const auto field = std::ranges::find_if(read_type.fields(), TellsTime, &Field::type);
    if (field == read_type.fields().end()) return OkStatus();
    return FailedPrecondition("its column '{}' tells the time at which a row is made", field->name);
  }

  // A rescale may have cut the splits up in between, so these have a stride that fits those of both ends.
  StatusOr<std::vector<Split>> SplitsOf(const Period& period, const EnumerationRequest& request) const override {
    constexpr uint64_t kMostSplits = 1 << 16;
    WEIR_ASSIGN_OR_RETURN(const Progressions after, ProgressionsOf(period.to));
    if (period.origin.empty() && after.empty())
      return FailedPrecondition("release 0.1 began the job, and did not store the seed of its values");
    WEIR_ASSIGN_OR_RETURN(
        const RowProgression seeded,
        after.empty() ? RowProgression::FromSplit({.position = std::string(period.origin)}) : after[0]);
    WEIR_ASSIGN_OR_RETURN(const Progressions before,
                          period.from != nullptr ? ProgressionsOf(period.from) : Progressions(1));
    uint64_t stride = request.subtasks;
    for (const Progressions* all : {&before, &after}) {
      for (const RowProgression& rows : *all) {
        stride = std::lcm(stride, rows.stride);
        if (stride > kMostSplits) return FailedPrecondition("rescales have cut it into too many splits");
      }
    }
    std::vector<Split> splits;
    for (uint64_t first = 0; first < stride; ++first) {
      const uint64_t from = std::max(NextAmong(before, first), first);
      const RowProgression rows = {seeded.seed, from + ((stride - ((from - first) % stride)) % stride), stride,
                                   NextAmong(after, first)};
      if (rows.RowsBelow(table_->end()) > 0) splits.push_back(rows.ToSplit(table_->end()));
    }
    return splits;
  }

  std::unique_ptr<Reader> MakeReader(const ReadRequest& request) const override {
    return std::make_unique<DatagenReader>(table_, request.read_type);
  }

 private:
  using Progressions = std::vector<RowProgression>;

  static StatusOr<Progressions> ProgressionsOf(const Enumeration* stored) {
    Progressions all;
    if (stored == nullptr) return all;
    for (const Split& split : stored->splits) {
      WEIR_ASSIGN_OR_RETURN(all.emplace_back(), RowProgression::FromSplit(split));
    }
    return all;
  }

  // How far the split has come that had the row with this number.
  uint64_t NextAmong(const Progressions& all, uint64_t number) const {
    const auto found = std::ranges::find_if(
        all, [&](const RowProgression& rows) { return rows.next % rows.stride == number % rows.stride; });
    return found != all.end() ? found->next : table_->end();
  }

  const std::shared_ptr<const DatagenTable> table_;
};

class DatagenSource final : public Source {
 public:
  explicit DatagenSource(DatagenTable table)
      : Source({.bounded = table.row_count.has_value()}), table_(std::make_shared<DatagenTable>(std::move(table))) {}

  std::unique_ptr<Enumerator> MakeEnumerator(const EnumerationRequest& request) const override {
    return std::make_unique<DatagenEnumerator>(table_->end(), request.subtasks);
  }
  std::unique_ptr<Reader> MakeReader(const ReadRequest& request) const override {
    return std::make_unique<DatagenReader>(table_, request.read_type);
  }
  const History* history() const override { return &history_; }

 private:
  const std::shared_ptr<const DatagenTable> table_;
  const DatagenHistory history_{table_, traits()};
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
