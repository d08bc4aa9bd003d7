// A value is read rightly, or its record is bad.
#include "tests/formats/format_rig.h"

namespace weir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The row of a file, or else its error. The same record as a message must give the same.
std::string Read(const char* format_name, const Type& type, const std::string& record) {
  const Type row_type = Type::Row({{"id", Type::Int()}, {"v", type}});
  const std::vector<std::string> key = {"id"};
  const std::shared_ptr<const Format> format = Must(FormatOf(row_type, {{"format", format_name}}));
  BatchFiller of_file(row_type, {}, key);
  const StatusOr<Batch> batch = DecodeFile(*format, of_file, record + "\n");
  BatchFiller of_message(row_type, {}, key);
  const Decoded message = DecodeAll(*format, of_message, {record});
  EXPECT_EQ(batch.ok(), message.errors.empty()) << record;
  if (!batch.ok()) return std::string(Message(batch.status()));
  EXPECT_EQ(RowsOf(*batch), RowsOf(message.batch));
  return RowsOf(*batch).at(0);
}

std::string Json(const Type& type, std::string_view value) {
  return Read("json", type, fmt::format(R"({{"id":1,"v":{}}})", value));
}

void ExpectInBoth(const Type& type, std::string_view text, const testing::Matcher<std::string>& result) {
  EXPECT_THAT(Read("csv", type, fmt::format("1,{}", text)), result) << text;
  EXPECT_THAT(Json(type, fmt::format("\"{}\"", text)), result) << text;
}

TEST(ValuesTest, Booleans) {
  for (const char* text : {"1", "t", "YES", " True "}) ExpectInBoth(Type::Boolean(), text, "+I[1, TRUE]");
  for (const char* text : {"0", "F", "no", "false"}) ExpectInBoth(Type::Boolean(), text, "+I[1, FALSE]");
  for (const char* text : {"banana", "2"}) ExpectInBoth(Type::Boolean(), text, HasSubstr("not a valid BOOLEAN"));
  ExpectInBoth(Type::Boolean(), "", "+I[1, NULL]");
  EXPECT_EQ(Json(Type::Boolean(), "1"), "+I[1, TRUE]");
  EXPECT_THAT(Json(Type::Boolean(), "[true]"), HasSubstr("not a valid BOOLEAN"));
}

TEST(ValuesTest, NumbersThatAreTooLargeAreBad) {
  ExpectInBoth(Type::Decimal(4, 2), "99.994", "+I[1, 99.99]");
  ExpectInBoth(Type::Decimal(4, 2), "99.995", HasSubstr("out of the range of DECIMAL(4, 2)"));
  ExpectInBoth(Type(TypeId::kFloat), "1e39", HasSubstr("out of the range of FLOAT"));
  ExpectInBoth(Type::Double(), "-1e999", HasSubstr("out of the range of DOUBLE"));
}

TEST(ValuesTest, ADeclaredIntegerTakesTheWholePartOfAJsonNumber) {
  EXPECT_EQ(Json(Type(TypeId::kTinyInt), "-2.0"), "+I[1, -2]");
  EXPECT_EQ(Json(Type::Int(), "1.25e2"), "+I[1, 125]");
  EXPECT_EQ(Json(Type::Int(), "100e-2"), "+I[1, 1]");
  EXPECT_EQ(Json(Type::BigInt(), "9007199254740993.0"), "+I[1, 9007199254740993]");
  EXPECT_EQ(Json(Type::BigInt(), "-9007199254740993.9"), "+I[1, -9007199254740993]");
  EXPECT_EQ(Json(Type::Int(), "19e-1"), "+I[1, 1]");
  for (const char* value : {"3000000000.5", "3e9", "NaN", "true", "[1.5]"})
    EXPECT_THAT(Json(Type::Int(), value), HasSubstr("column 'v'"));
}

TEST(ValuesTest, JsonAsPythonWritesItAndFlinkReadsIt) {
  EXPECT_EQ(Json(Type::Array(Type::Double()), "[NaN, Infinity, -Infinity]"), "+I[1, [NaN, Infinity, -Infinity]]");
  EXPECT_EQ(Json(Type::String(), "\"a\tb\x01\""), "+I[1, a\tb\x01]");
  EXPECT_EQ(Json(Type::Int(), "2, \"unread\": [NaN, \"\t\"]"), "+I[1, 2]");
  ExpectInBoth(Type::Double(), "-inf", "+I[1, -Infinity]");
}

TEST(ValuesTest, JsonAsTextKeepsEveryDigit) {
  EXPECT_EQ(Json(Type::String(), "[1e2, 0.1234567890123456789012, 1e999]"),
            "+I[1, [100.0,0.1234567890123456789012,1e999]]");
}

TEST(ValuesTest, ARowInCsvHasAllItsFieldsAndNoMore) {
  const Type pair = Type::Row({{"a", Type::Int()}, {"b", Type::Int()}});
  EXPECT_THAT(Read("csv", pair, "1,2;3;4"), HasSubstr("column 'v'"));
}

TEST(ValuesTest, APrimaryKeyIsNeverNull) {
  const auto complaint = HasSubstr("column 'id' is NULL");
  EXPECT_THAT(Read("csv", Type::Int(), ",2"), complaint);
  EXPECT_THAT(Read("json", Type::Int(), R"({"ID":1})"), complaint);
  EXPECT_THAT(Read("debezium-json", Type::Int(), R"({"op":"d","before":{"id":null}})"), complaint);
  const Type type = Type::Row({{"id", Type::Int()}});
  const std::shared_ptr<const Format> avro = Must(FormatOf(type, {{"format", "avro"}}));
  BatchFiller filler(type, {}, std::vector<std::string>{"id"});
  EXPECT_THAT(DecodeAll(*avro, filler, EncodeAll(*avro, BatchOf(type, {"+I[NULL]"}))).errors, ElementsAre(complaint));
}

TEST(ValuesTest, TextThatIsNotUtf8IsBad) {
  const Type type = Type::Row({{"v", Type::String()}});
  for (const auto& [format, message] : {std::pair("raw", "\xFF"), {"avro", "\x02\x02\xFF"}}) {
    EXPECT_THAT(DecodeAll(*Must(FormatOf(type, {{"format", format}})), type, {message}).errors,
                ElementsAre(HasSubstr("not UTF-8")));
  }
}

}  // namespace
}  // namespace weir
