// The file connector with a format that has a footer.
#include <filesystem>
#include <numeric>

#include "common/base/bytes.h"
#include "common/connector/connector.h"
#include "common/format/bulk_format.h"
#include "connectors/filesystem/read/file_listing.h"
#include "connectors/filesystem/read/file_parts.h"
#include "connectors/filesystem/read/file_reader.h"
#include "connectors/filesystem/write/part_writer.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using ::testing::ElementsAre;

// A file of this format is numbers of eight bytes, and then one more that counts them.
constexpr size_t kWidth = sizeof(int64_t);

class NumberEncoder final : public Encoder {
 public:
  StatusOr<size_t> Encode(const Batch& batch, Rows rows, size_t /*max_bytes*/, std::string& /*out*/) override {
    for (const uint32_t row : rows) PutFixed(held_, batch.column(0).at<int64_t>(row));
    count_ += rows.size();
    return rows.size();
  }
  size_t held_bytes() const override { return held_.size(); }
  Status Flush(std::string& out) override {
    out += std::exchange(held_, {});
    return OkStatus();
  }
  std::string footer() const override {
    std::string bytes;
    PutFixed(bytes, count_);
    return bytes;
  }

 private:
  std::string held_;
  uint64_t count_ = 0;
};

class NumberReader final : public BulkReader {
 public:
  explicit NumberReader(BulkRequest request) : request_(std::move(request)) {}

  StatusOr<BulkRows> Read(size_t max_rows) override {
    const uint64_t footer_start = request_.file.size - kWidth;
    WEIR_ASSIGN_OR_RETURN(const std::string footer, request_.file.read(footer_start, kWidth));
    if (ByteReader(footer).Fixed<uint64_t>() * kWidth != footer_start)
      return BulkRows{.rest = BulkRows::Rest::kCutShort};
    const uint64_t end = std::min(footer_start, request_.end);
    WEIR_ASSIGN_OR_RETURN(const std::string bytes,
                          request_.file.read(offset(), std::min(max_rows * kWidth, end - offset())));
    request_.offset += bytes.size();

    const MutableColumnPtr numbers = Column::Make(Type::BigInt(), bytes.size() / kWidth);
    std::ranges::copy(bytes, numbers->mutable_values<char>());
    std::vector<uint32_t> rows(numbers->size());
    std::iota(rows.begin(), rows.end(), 0);
    for (const ColumnFilter& filter : request_.filters)
      std::erase_if(rows, [&](uint32_t row) { return !filter.Passes(*numbers, row); });
    return BulkRows{.batch = Batch{numbers->size(), {numbers}}.Take(rows),
                    .rest = offset() == end ? BulkRows::Rest::kNone : BulkRows::Rest::kMore};
  }
  uint64_t offset() const override { return request_.offset; }
  std::string state() const override { return {}; }

 private:
  BulkRequest request_;
};

class NumberFormat final : public BulkFormat {
 public:
  bool has_footer() const override { return true; }
  StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const override { return std::make_unique<NumberEncoder>(); }
  StatusOr<std::unique_ptr<BulkReader>> MakeReader(BulkRequest request) const override {
    return std::make_unique<NumberReader>(std::move(request));
  }
  StatusOr<std::optional<uint64_t>> FindRecordStart(const ReadRange& /*read*/, uint64_t from,
                                                    std::string_view /*state*/) const override {
    return ((from / kWidth) + 1) * kWidth;
  }
  StatusOr<Type> InferRowType(std::span<const BulkFile> /*files*/) const override { return Unsupported("unused"); }
  StatusOr<std::unique_ptr<MessageDecoder>> MakeMessageDecoder(BatchFiller& /*out*/,
                                                               const TimeZone& /*zone*/) const override {
    return Unsupported("unused");
  }
  StatusOr<std::unique_ptr<MessageEncoder>> MakeMessageEncoder() const override { return Unsupported("unused"); }
};

class FooterTest : public ::testing::Test {
 protected:
  FooterTest() {
    const TableSpec spec = {
        .row_type = type_,
        .options = {
            {"path", directory_.path()}, {"format", "numbers"}, {"sink.rolling-policy.rollover-interval", "1 h"}}};
    TableOptions options(spec.options, nullptr);
    options.Declare(OptionsOfAnyTable());
    options.Declare(RegisteredConnectors()[0].options);
    table_ = ReadFileTable(spec, options);
    EXPECT_OK(options.status());
  }

  // The table's one file then holds the numbers from 0.
  FileSplit Save(int64_t count) {
    std::string bytes;
    for (int64_t number = 0; number <= count; ++number) PutFixed(bytes, number);
    EXPECT_OK(table_->files->WriteAtomically(directory_ / "numbers", bytes));
    return Must(ListFiles(*table_)).at(0);
  }

  StatusOr<std::vector<int64_t>> ReadAll(const FileSplit& split, std::vector<ColumnFilter> filters = {}) {
    WEIR_ASSIGN_OR_RETURN(const auto reader,
                          OpenFileReader(table_, split, {.read_type = type_, .filters = std::move(filters)}));
    std::vector<int64_t> numbers;
    for (bool ended = false; !ended;) {
      WEIR_ASSIGN_OR_RETURN(const ReadResult result, reader->Read(4096));
      const int64_t* const values = result.batch.column(0).values<int64_t>();
      numbers.insert(numbers.end(), values, values + result.batch.size);
      ended = result.ended;
    }
    return numbers;
  }

  FileSplit PlaceAfter(size_t rows, const FileSplit& split) {
    const auto reader = Must(OpenFileReader(table_, split, {.read_type = type_}));
    EXPECT_EQ(Must(reader->Read(rows)).batch.size, rows);
    return reader->place();
  }

  const Type type_ = Type::Row({{"n", Type::BigInt()}});
  TempDir directory_;
  std::shared_ptr<const FileTable> table_;
};

TEST_F(FooterTest, EachCheckpointFinishesTheFileThoughItIsYoung) {
  const StagingArea staging(*table_, {.job_id = "job", .operator_uid = "sink", .attempt = 1});
  WaitingPartitions partitions(*table_);
  PartWriter writer(*table_, staging, partitions, type_, {});
  for (int checkpoint = 1; checkpoint <= 2; ++checkpoint) {
    ASSERT_OK(writer.Write(BatchOf(type_, {"7", "8"})));
    ASSERT_OK(writer.Write(BatchOf(type_, {"9"})));
    const std::vector<v1::StagedFile> files = Must(writer.Flush(/*closing=*/false));
    ASSERT_EQ(files.size(), 1);
    EXPECT_FALSE(files[0].open());
    EXPECT_THAT(Must(ReadAll({.path = staging.PathOf(files[0].hidden_name())})), ElementsAre(7, 8, 9));
  }
}

TEST_F(FooterTest, ReadingGoesOnFromItsPlaceOnlyInTheSameFile) {
  const FileSplit rest = PlaceAfter(2, Save(5));
  EXPECT_THAT(Must(ReadAll(rest)), ElementsAre(2, 3, 4));
  const std::filesystem::file_time_type written = std::filesystem::last_write_time(rest.path);
  Save(5);
  std::filesystem::last_write_time(rest.path, written + std::chrono::seconds(1));
  EXPECT_TRUE(absl::IsDataLoss(ReadAll(rest).status()));
}

TEST_F(FooterTest, PartsGiveEachRowOnce) {
  std::vector<int64_t> expected(600'000);
  std::iota(expected.begin(), expected.end(), 0);
  const std::vector<FileSplit> parts = CutIntoParts(table_, {Save(std::ssize(expected))}, /*parallelism=*/2);
  ASSERT_EQ(parts.size(), 2);
  std::vector<int64_t> numbers = Must(ReadAll(parts[0]));
  std::ranges::copy(Must(ReadAll(parts[1])), std::back_inserter(numbers));
  EXPECT_TRUE(numbers == expected);
}

TEST_F(FooterTest, TheFormatGetsTheFiltersOnItsOwnColumns) {
  const ColumnPtr three = BatchOf(type_, {"3"}).columns[0];
  const std::vector<ColumnFilter> filters = {{"n", ColumnFilter::Test::kAtLeast, three},
                                             {"partition_key", ColumnFilter::Test::kIsNull}};
  EXPECT_THAT(Must(ReadAll(Save(5), filters)), ElementsAre(3, 4));
}

TEST_F(FooterTest, AFileWithoutItsFooterIsCutShort) {
  const FileSplit file = Save(5);
  std::filesystem::resize_file(file.path, (5 * kWidth) - 1);
  EXPECT_THAT(std::string(Message(ReadAll(file).status())), ::testing::HasSubstr("the file is cut short"));
}

}  // namespace

// This program has its own registries.
Connector FileConnector();

std::span<const Connector> RegisteredConnectors() {
  static const Connector files = FileConnector();
  return {&files, 1};
}

std::span<const FormatFactory> RegisteredFormats() {
  const auto make = [](const FormatSpec& /*spec*/, TableOptions& /*options*/) -> std::shared_ptr<const Format> {
    return std::make_shared<NumberFormat>();
  };
  static const FormatFactory numbers = {"numbers", make};
  return {&numbers, 1};
}

}  // namespace weir
