#include "common/base/scan.h"
#include "tests/formats/format_rig.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct CsvPart {
  std::vector<std::string> rows;
  std::string state;
};

// Reads `text` into STRING columns with these names, going on from `state`.
StatusOr<CsvPart> ReadCsvPart(const std::vector<std::string>& names, std::string text, std::string_view state = "") {
  std::vector<Field> fields;
  fields.reserve(names.size());
  for (const std::string& name : names) fields.push_back({name, Type::String()});
  const Type type = Type::Row(std::move(fields));
  const std::shared_ptr<const Format> format = Must(FormatOf(type, {{"format", "csv"}}, FormatUse{}));
  BatchFiller filler(type);
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Decoder> decoder,
                        format->as_stream()->MakeDecoder(filler, TimeZone(), state));
  const size_t size = text.size();
  text.append(kScanPadding, '\0');
  DecodeInput input = {text.data(), text.data() + size, true};
  WEIR_RETURN_IF_ERROR(decoder->Decode(input, SIZE_MAX));
  return CsvPart{RowsOf(filler.Finish()), decoder->state()};
}

TEST(CsvTest, AnEditedTableFindsItsColumnsInTheHeaderAgain) {
  const CsvPart first = Must(ReadCsvPart({"a", "b"}, "a,b,c\n1,2,3\n"));
  EXPECT_THAT(first.rows, ElementsAre("+I[1, 2]"));
  EXPECT_THAT(Must(ReadCsvPart({"b", "a"}, "4,5,6\n", first.state)).rows, ElementsAre("+I[5, 4]"));
  EXPECT_THAT(Must(ReadCsvPart({"c", "a", "b"}, "4,5,6\n", first.state)).rows, ElementsAre("+I[6, 4, 5]"));
  EXPECT_THAT(Must(ReadCsvPart({"a", "renamed", "c"}, "4,5,6\n", first.state)).rows, ElementsAre("+I[4, 5, 6]"));
  EXPECT_THAT(std::string(Message(ReadCsvPart({"a", "d"}, "4,5,6\n", first.state).status())),
              HasSubstr("lacks the column 'd'"));
}

TEST(CsvTest, AStoredLayoutWithoutNamesGoesByNumbers) {
  std::string state;
  PutSized(state, ";");
  // The width, and each column's field.
  for (const uint32_t number : {3U, 2U, 0U}) PutFixed(state, number);
  const CsvPart part = Must(ReadCsvPart({"a", "b"}, "4;5;6\n", state));
  EXPECT_THAT(part.rows, ElementsAre("+I[6, 4]"));
  EXPECT_EQ(part.state, state);
  EXPECT_THAT(std::string(Message(ReadCsvPart({"a"}, "4;5;6\n", state).status())), HasSubstr("number of columns"));
}

TEST(CsvTest, AMillionNoBreakSpacesInAHeaderArePassedOverQuickly) {
  std::string text = "B,A";
  for (int i = 0; i < 1'000'000; ++i) text += "\u00A0";
  EXPECT_THAT(Must(ReadCsvPart({"a", "b"}, text + "\n1,2\n")).rows, ElementsAre("+I[2, 1]"));
}

}  // namespace
}  // namespace weir
