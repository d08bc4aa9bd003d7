#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "common/base/charset.h"
#include "common/base/json.h"
#include "common/base/scan.h"
#include "common/base/strings.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

TEST(Base64, IsAppendedWithPaddingAndReadWithOrWithout) {
  std::string text = "=>";
  WriteBase64("", text);
  WriteBase64(std::string_view("\0\xFF", 2), text);
  EXPECT_EQ(text, "=>AP8=");
  for (const char* spelling : {"YWI=", "YWI"}) {
    std::string bytes = "stale";
    EXPECT_TRUE(ReadBase64(spelling, bytes));
    EXPECT_EQ(bytes, "ab");
  }
}

TEST(Base64, RefusesWhatFlinkDoes) {
  std::string bytes;
  for (const char* text : {"Y", "YQ=", "YWI==", "YWJj=", "YQ==YQ==", "YW I=", "YWI.", "YWI=\n", "YW-_"})
    EXPECT_FALSE(ReadBase64(text, bytes)) << text;
}

TEST(Hex, TakesOnlyPairsOfDigits) {
  EXPECT_EQ(BytesToHex("\xABz"), "ab7a");
  EXPECT_EQ(HexToBytes("aB7A"), "\xABz");
  EXPECT_EQ(HexToBytes("abc"), std::nullopt);
  EXPECT_EQ(HexToBytes("-1"), std::nullopt);
}

TEST(Utf8, PaddedTextIsJudgedByItsOwnBytesAlone) {
  for (size_t ascii = 0; ascii < 40; ++ascii) {
    const std::string padded = std::string(ascii, 'a') + "é\xFF" + std::string(kScanPadding, '\0');
    const auto is_valid = [&](size_t more) { return IsPaddedUtf8({padded.data(), ascii + more}); };
    EXPECT_TRUE(is_valid(0) && is_valid(2)) << ascii;
    EXPECT_FALSE(is_valid(1) || is_valid(3)) << ascii;
  }
}

TEST(CharsetConverter, GivesBackWhatFollowsTheLastGoodCharacter) {
  const std::unique_ptr<CharsetConverter> converter = Must(CharsetConverter::Make("UTF-16BE"));
  std::string many;
  for (int i = 0; i < 20'000; ++i) many += "\x67\x71";
  std::string text;
  EXPECT_EQ(converter->ConvertAll(many, text), "");
  EXPECT_EQ(text.size(), 20'000 * std::string_view("東").size());
  text.clear();
  EXPECT_EQ(converter->ConvertAll("\x67\x71\xDC\x01\x67\x71", text), "\xDC\x01\x67\x71");
  EXPECT_EQ(converter->ConvertAll("\x67\x71\x67", text), "\x67");
  EXPECT_EQ(text, "東東");
}

TEST(DumpJson, KeepsOrderAndWholeNumbersAndRepairsText) {
  const Json json = {{"z", UINT64_MAX}, {"a", JsonFraction(2.0 / 3)}, {"m", TextOrNull("")}, {"b", "\xFF\n"}};
  EXPECT_EQ(DumpJson(json), "{\"z\":18446744073709551615,\"a\":0.667,\"m\":null,\"b\":\"\uFFFD\\n\"}");
}

}  // namespace
}  // namespace weir
