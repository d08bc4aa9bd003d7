#include "common/base/scan.h"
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

TEST(AvroTest, AMangledFileIsReadToItsEndOrRefused) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 1000; ++round) {
    const RandomTable table(random);
    const std::unique_ptr<Encoder> encoder = Must(table.format->MakeEncoder());
    std::string file(encoder->header());
    ASSERT_EQ(Must(encoder->Encode(table.batch, EveryRow(table.batch), SIZE_MAX, file)), table.batch.size);
    file[random() % file.size()] = static_cast<char>(random());
    file.append(kScanPadding, '\0');
    BatchFiller filler(table.type);
    DecodeInput input = {file.data(), file.data() + file.size() - kScanPadding, true};
    const Status status = Must(table.format->MakeDecoder(filler, TimeZone(), ""))->Decode(input, 100);
    ASSERT_TRUE(status.ok() ? input.next == input.end : absl::IsInvalidArgument(status)) << status;
    ASSERT_LE(RowsOf(filler.Finish()).size(), 100);
  }
}

TEST(AvroTest, LargeRecordsThatPackWellComeAFewAtATime) {
  const Type type = Type::Row({{"text", Type::String()}});
  const std::shared_ptr<const Format> format = Must(FormatOf(type, {{"format", "avro"}}));
  const Batch batch = BatchOf(type, {std::string(kMaxBytesPerRead / 4, 'x')});
  const std::vector<uint32_t> rows(6, 0);
  const std::unique_ptr<Encoder> encoder = Must(format->MakeEncoder());
  std::string file(encoder->header());
  ASSERT_EQ(Must(encoder->Encode(batch, rows, SIZE_MAX, file)), rows.size());
  file.append(kScanPadding, '\0');
  BatchFiller filler(type);
  DecodeInput input = {file.data(), file.data() + file.size() - kScanPadding, true};
  const std::unique_ptr<Decoder> decoder = Must(format->MakeDecoder(filler, TimeZone(), ""));
  for (const size_t expected : {size_t{4}, size_t{2}}) {
    input.unpacked_bytes = 0;
    ASSERT_OK(decoder->Decode(input, 100));
    EXPECT_EQ(filler.Finish().size, expected);
  }
  EXPECT_TRUE(input.next == input.end);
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
