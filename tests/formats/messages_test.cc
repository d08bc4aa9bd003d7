#include "tests/formats/format_rig.h"

namespace weir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Type IdAndName() { return Type::Row({{"id", Type::Int()}, {"name", Type::String()}}); }

Decoded Read(const OptionValues& options, const Messages& messages, const Type& type = IdAndName()) {
  return DecodeAll(*Must(FormatOf(type, options)), type, messages);
}

TEST(MessagesTest, EveryTextFormatReadsWhatItWrote) {
  std::vector<std::string> rows = {"+I[1, two\nlines]", "+I[NULL, \"quoted\"]",
                                   "+I[2, " + std::string(200'000, 'x') + "]"};
  for (int i = 0; i < 5000; ++i) rows.push_back(fmt::format("+I[{}, name {}]", i, i));
  for (const char* name : {"csv", "json", "debezium-json", "canal-json", "maxwell-json"}) {
    const std::shared_ptr<const Format> format = Must(FormatOf(IdAndName(), {{"format", name}}));
    const Messages messages = EncodeAll(*format, BatchOf(IdAndName(), rows));
    EXPECT_FALSE(messages.back()->ends_with('\n')) << name;
    EXPECT_EQ(RowsOf(DecodeAll(*format, IdAndName(), messages).batch), rows) << name;
  }
}

TEST(MessagesTest, BadJsonGivesNoRowAndSparesTheNextMessage) {
  const Messages messages = {
      R"([{"id":1},{"id":2}])", R"([{"id":3,"name":"x"},{"id":)", "", std::nullopt, R"({"id":"four"})",
      "{\n \"id\": 5\n}\n"};
  const Decoded strict = Read({{"format", "json"}}, messages);
  EXPECT_THAT(RowsOf(strict.batch), ElementsAre("+I[1, NULL]", "+I[2, NULL]", "+I[5, NULL]"));
  EXPECT_THAT(strict.errors,
              ElementsAre(HasSubstr("not valid JSON"), HasSubstr("an object"), HasSubstr("column 'id'")));

  const Decoded lenient = Read({{"format", "json"}, {"json.ignore-parse-errors", "true"}}, messages);
  EXPECT_THAT(RowsOf(lenient.batch), ElementsAre("+I[1, NULL]", "+I[2, NULL]", "+I[NULL, NULL]", "+I[5, NULL]"));
  EXPECT_THAT(lenient.errors, IsEmpty());
  EXPECT_EQ(lenient.bad_rows, 3);
}

TEST(MessagesTest, ChangeLogSkipsTombstones) {
  const Decoded read =
      Read({{"format", "debezium-json"}}, {std::nullopt, "", R"({"op":"u","before":{"id":1},"after":{"id":2}})"});
  EXPECT_THAT(RowsOf(read.batch), ElementsAre("-U[1, NULL]", "+U[2, NULL]"));
  EXPECT_THAT(read.errors, IsEmpty());
}

TEST(MessagesTest, CsvHasNoHeaderAndNoBlankRows) {
  const Decoded read = Read({{"format", "csv"}}, {"id,name", ",", "1,a\n"});
  EXPECT_THAT(RowsOf(read.batch), ElementsAre("+I[NULL, ]", "+I[1, a]"));
  EXPECT_THAT(read.errors, ElementsAre(HasSubstr("column 'id'")));
  EXPECT_THAT(RowsOf(Read({{"format", "csv"}}, {""}, Type::Row({{"id", Type::Int()}})).batch), ElementsAre("+I[NULL]"));
}

TEST(MessagesTest, RawKeepsEveryByteAndNull) {
  const Type type = Type::Row({{"text", Type::String()}});
  const Messages messages = {"a\r\nb\r\n", "", std::nullopt};
  const std::shared_ptr<const Format> format = Must(FormatOf(type, {{"format", "raw"}}));
  EXPECT_EQ(EncodeAll(*format, DecodeAll(*format, type, messages).batch), messages);
  EXPECT_THAT(RowsOf(Read({{"format", "raw"}, {"raw.charset", "ISO-8859-1"}}, {"caf\xE9"}, type).batch),
              ElementsAre("+I[café]"));
}

TEST(MessagesTest, KeyAndValueHaveOptionsOfTheirOwn) {
  const OptionValues values = {
      {"key.format", "csv"}, {"key.csv.field-delimiter", "|"}, {"value.format", "csv"}, {"properties.group.id", "g"}};
  const std::vector<DeclaredOption> of_connector = {declare::Text("properties.*", "For the client.")};
  TableOptions options(values, nullptr);
  options.Declare(of_connector);
  const auto key = MakeFormat(IdAndName(), options, {.prefix = "key.", .messages = true});
  const auto value = MakeFormat(IdAndName(), options, {.prefix = "value.", .messages = true});
  EXPECT_EQ(options.WithPrefix("properties."), (OptionValues{{"group.id", "g"}}));
  ASSERT_OK(options.Finish());
  EXPECT_THAT(EncodeAll(*key, BatchOf(IdAndName(), {"1, 2"})), ElementsAre("1|\"2\""));
  EXPECT_THAT(DecodeAll(*value, IdAndName(), {"1|2"}).errors,
              ElementsAre(HasSubstr("'value.csv.ignore-parse-errors'")));
}

TEST(MessagesTest, FinishingWithoutRowsFreesTheMessages) {
  BatchFiller filler(IdAndName());
  const std::shared_ptr<const void> block = std::make_shared<int>(0);
  filler.Retain(block);
  filler.Truncate(filler.AddRow());
  EXPECT_EQ(block.use_count(), 2);
  filler.Finish();
  EXPECT_EQ(block.use_count(), 1);
}

}  // namespace
}  // namespace weir
