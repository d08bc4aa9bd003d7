#include "formats/avro/binary.h"
#include "formats/avro/type_mapping.h"
#include "tests/formats/format_rig.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Reads `bytes` as a record whose one field `f` has this Avro type.
Decoded ReadField(const std::string& avro_type, const Type& type, const std::string& bytes) {
  const Type row = Type::Row({{"f", type}});
  const std::string schema =
      fmt::format(R"({{"type":"record","name":"r","fields":[{{"name":"f","type":{}}}]}})", avro_type);
  return DecodeAll(*Must(FormatOf(row, {{"format", "avro"}, {"avro.schema", schema}})), row, {bytes});
}

std::string Longs(std::initializer_list<int64_t> values) {
  std::string bytes;
  for (const int64_t value : values) avro::WriteLong(value, bytes);
  return bytes;
}

// Nanoseconds and microseconds in a long do not reach all years, and random values have more digits than their types.
bool HasExactAvroValues(const Type& type) {
  return !type.is_timestamp() && type.id() != TypeId::kTime &&
         std::ranges::all_of(type.fields(), HasExactAvroValues, &Field::type);
}

struct RandomTable {
  explicit RandomTable(std::mt19937_64& random) {
    do {
      type = Type::Row({{"a", RandomType(random, 3)}, {"b", RandomType(random, 1)}});
    } while (!HasExactAvroValues(type) || !avro::SchemaOf(type, true).ok());
    batch = {.size = 8, .columns = {RandomColumn(random, type.child(0), 8), RandomColumn(random, type.child(1), 8)}};
    format = Must(FormatOf(type, {{"format", "avro"}, {"avro.codec", "null"}}));
  }

  Type type;
  Batch batch;
  std::shared_ptr<const Format> format;
};

TEST(AvroTest, RandomRowsComeBackWholeOrWithoutAColumn) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    const RandomTable table(random);
    SCOPED_TRACE(table.type.ToString());
    const Messages messages = EncodeAll(*table.format, table.batch);
    ASSERT_EQ(RowsOf(DecodeAll(*table.format, table.type, messages).batch), RowsOf(table.batch));
    const std::array<uint32_t, 1> second = {1};
    ASSERT_EQ(RowsOf(DecodeAll(*table.format, SelectFields(table.type, second), messages).batch),
              RowsOf(table.batch.Select(second)));
  }
}

TEST(AvroTest, EachMangledMessageGivesOneRowOrOneError) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 300; ++round) {
    const RandomTable table(random);
    Messages messages = EncodeAll(*table.format, table.batch);
    for (std::optional<std::string>& message : messages) {
      (*message)[random() % message->size()] = static_cast<char>(random());
      if (random() % 4 == 0) message->resize(random() % message->size());
    }
    const Decoded decoded = DecodeAll(*table.format, table.type, messages);
    ASSERT_EQ(RowsOf(decoded.batch).size() + decoded.errors.size(), messages.size());
  }
}

// With a block for each of `blocks`, which chooses its rows.
std::string FileOf(const Format& format, const Batch& batch, const std::vector<std::vector<uint32_t>>& blocks) {
  const std::unique_ptr<Encoder> encoder = Must(format.MakeEncoder());
  std::string file(encoder->header());
  for (const std::vector<uint32_t>& rows : blocks) {
    EXPECT_EQ(Must(encoder->Encode(batch, rows, SIZE_MAX, file)), rows.size());
    EXPECT_OK(encoder->Flush(file));
  }
  return file;
}

TEST(AvroTest, AMangledFileIsReadToItsEndOrRefused) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 1000; ++round) {
    const RandomTable table(random);
    std::string file = FileOf(*table.format, table.batch, {EveryRow(table.batch)});
    file[random() % file.size()] = static_cast<char>(random());
    const std::string_view bytes = file;
    const auto reader = Must(table.format->as_bulk()->MakeReader({BulkFileOf(bytes), table.type}));
    const StatusOr<BulkRows> rows = reader->Read(100);
    if (!rows.ok()) {
      ASSERT_TRUE(absl::IsInvalidArgument(rows.status())) << rows.status();
      continue;
    }
    ASSERT_EQ(rows->rest, reader->offset() == file.size() ? BulkRows::Rest::kNone : BulkRows::Rest::kCutShort);
    ASSERT_LE(RowsOf(rows->batch).size(), 100);
  }
}

TEST(AvroTest, LargeRecordsThatPackWellComeAFewAtATime) {
  const Type type = Type::Row({{"text", Type::String()}});
  const std::shared_ptr<const Format> format = Must(FormatOf(type, {{"format", "avro"}}));
  const Batch batch = BatchOf(type, {std::string(kMaxBytesPerRead / 4, 'x')});
  const std::string file = FileOf(*format, batch, {std::vector<uint32_t>(6, 0)});
  const std::string_view bytes = file;
  const auto reader = Must(format->as_bulk()->MakeReader({BulkFileOf(bytes), type}));
  EXPECT_EQ(Must(reader->Read(100)).batch.size, 4);
  EXPECT_EQ(Must(reader->Read(100)).batch.size, 2);
  EXPECT_EQ(reader->offset(), file.size());
}

class AvroFileTest : public ::testing::Test {
 protected:
  const Type type_ = Type::Row({{"n", Type::Int()}});
  const std::shared_ptr<const Format> format_ = Must(FormatOf(type_, {{"format", "avro"}}));
  const Batch batch_ = BatchOf(type_, {"+I[0]", "+I[1]", "+I[2]", "+I[3]", "+I[4]"});
  const std::string file_ = FileOf(*format_, batch_, {{0, 1, 2}, {3, 4}});
};

TEST_F(AvroFileTest, ANewReaderGoesOnFromEachRow) {
  const std::string_view bytes = file_;
  BulkRequest request = {BulkFileOf(bytes), type_};
  for (const std::string& row : RowsOf(batch_)) {
    const auto reader = Must(format_->as_bulk()->MakeReader(request));
    EXPECT_THAT(RowsOf(Must(reader->Read(1)).batch), ElementsAre(row));
    request.offset = reader->offset();
    request.state = reader->state();
  }
  EXPECT_EQ(request.offset, file_.size());
}

TEST_F(AvroFileTest, RejectedRecordsComeAFewAtATime) {
  const Type other = Type::Row({{"n", Type::Boolean()}});
  const std::shared_ptr<const Format> format = Must(FormatOf(other, {{"format", "avro"}}));
  const std::string_view bytes = file_;
  const auto reader =
      Must(format->as_bulk()->MakeReader({.file = BulkFileOf(bytes), .read_type = other, .puts_aside = true}));
  EXPECT_EQ(Must(reader->Read(2)).rejected.size(), 2);
  const BulkRows rest = Must(reader->Read(100));
  ASSERT_EQ(rest.rejected.size(), 3);
  EXPECT_EQ(rest.rejected[0].number, 3);
  EXPECT_EQ(rest.rest, BulkRows::Rest::kNone);
}

TEST_F(AvroFileTest, AFileThatGrowsByteByByteGivesEachRowOnce) {
  std::string_view written;
  const auto reader = Must(format_->as_bulk()->MakeReader({BulkFileOf(written), type_}));
  std::vector<std::string> rows;
  int whole_states = 0;
  for (size_t size = 1; size <= file_.size(); ++size) {
    written = std::string_view(file_).substr(0, size);
    const BulkRows read = Must(reader->Read(100));
    std::ranges::copy(RowsOf(read.batch), std::back_inserter(rows));
    if (read.rest == BulkRows::Rest::kNone) ++whole_states;
  }
  EXPECT_EQ(rows, RowsOf(batch_));
  // After the header, and after each block.
  EXPECT_EQ(whole_states, 3);
}

TEST_F(AvroFileTest, RowsOfSeveralBatchesShareABlock) {
  const std::unique_ptr<Encoder> encoder = Must(format_->MakeEncoder());
  std::string file(encoder->header());
  for (const uint32_t row : EveryRow(batch_)) ASSERT_OK(encoder->Encode(batch_, {&row, 1}, SIZE_MAX, file).status());
  EXPECT_EQ(file, encoder->header());
  EXPECT_GT(encoder->held_bytes(), 0);
  ASSERT_OK(encoder->Flush(file));
  EXPECT_EQ(encoder->held_bytes(), 0);
  EXPECT_EQ(file.size(), FileOf(*format_, batch_, {EveryRow(batch_)}).size());
  EXPECT_EQ(RowsOf(Must(ReadInBulk(*format_, type_, file))), RowsOf(batch_));
}

TEST(AvroTest, ListsMayComeInBlocksThatTellTheirSize) {
  EXPECT_THAT(
      RowsOf(ReadField(R"({"type":"array","items":"int"})", Type::Array(Type::Int()), Longs({-2, 2, 7, 8, 1, 9, 0}))
                 .batch),
      ElementsAre("+I[[7, 8, 9]]"));
}

TEST(AvroTest, TimesAreCutToTheirColumnsPrecisionTowardsThePast) {
  const std::string nanos = R"({"type":"long","logicalType":"timestamp-nanos"})";
  EXPECT_THAT(RowsOf(ReadField(nanos, Type::Timestamp(3), Longs({-1})).batch),
              ElementsAre("+I[1969-12-31 23:59:59.999]"));
  EXPECT_THAT(RowsOf(ReadField(nanos, Type::Timestamp(9), Longs({1})).batch),
              ElementsAre("+I[1970-01-01 00:00:00.000000001]"));
  EXPECT_THAT(RowsOf(ReadField(R"("long")", Type::Timestamp(0), Longs({1999})).batch),
              ElementsAre("+I[1970-01-01 00:00:01]"));
  EXPECT_THAT(ReadField(R"("long")", Type::Timestamp(3), Longs({INT64_MAX})).errors,
              ElementsAre(HasSubstr("does not fit")));
}

TEST(AvroTest, ADecimalKeepsItsValueUnderAnotherScale) {
  const std::string cents = R"({"type":"bytes","logicalType":"decimal","precision":9,"scale":2})";
  const std::string minus_150 = Longs({2}) + "\xFF\x6A";
  EXPECT_THAT(RowsOf(ReadField(cents, Type::Decimal(9, 4), minus_150).batch), ElementsAre("+I[-1.5000]"));
  EXPECT_THAT(RowsOf(ReadField(cents, Type::Double(), minus_150).batch), ElementsAre("+I[-1.5]"));
  EXPECT_THAT(ReadField(cents, Type::BigInt(), minus_150).errors, ElementsAre(HasSubstr("holds -1.5")));
}

TEST(AvroTest, AFewBytesCannotAskForEndlessWork) {
  EXPECT_THAT(ReadField(R"({"type":"array","items":"null"})", Type::Array(Type::Int()), Longs({INT64_MAX})).errors,
              ElementsAre(HasSubstr("cut short")));
  const std::string large = Longs({30'000'000, 0}) + std::string(1'000'000, '\0');
  const std::string nulls_then_more = R"({"type":"record","name":"r","fields":[
      {"name":"nulls","type":{"type":"array","items":"null"}},
      {"name":"more","type":{"type":"fixed","name":"f","size":1000000}}]})";
  EXPECT_THAT(ReadField(nulls_then_more, Type::Row({{"other", Type::Int()}}), large).errors,
              ElementsAre(HasSubstr("cut short")));
  const std::string endless =
      R"({"type":"record","name":"e","fields":[{"name":"a","type":"e"},{"name":"b","type":"e"}]})";
  const Decoded decoded = ReadField(endless, Type::Row({{"other", Type::Int()}}), "");
  EXPECT_THAT(decoded.errors, ElementsAre(HasSubstr("cut short")));
  EXPECT_THAT(RowsOf(decoded.batch), IsEmpty());
  EXPECT_THAT(std::string(Message(avro::Schema::Parse(std::string(9999, '[') + std::string(9999, ']')).status())),
              HasSubstr("too deeply"));
}

}  // namespace
}  // namespace weir
