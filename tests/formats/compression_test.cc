#include "formats/compression/compression.h"

#include <array>

#include "tests/support/test_support.h"

namespace weir {
namespace {

// It takes several rounds of growing to unpack.
std::string LongText() {
  std::string text;
  for (int i = 0; text.size() < 300'000; ++i) text += std::to_string(i % 5000);
  return text;
}

std::string Packed(Compression compression, std::string_view text) {
  std::string block;
  EXPECT_OK(CompressBlock(compression, text, block));
  return block;
}

class BlockTest : public ::testing::TestWithParam<Compression> {};

TEST_P(BlockTest, ComesBackIfItFitsTheLimit) {
  for (const std::string& text : {std::string(), LongText()}) {
    const std::string block = Packed(GetParam(), text);
    std::string out = "stale";
    ASSERT_TRUE(DecompressBlock(GetParam(), block, text.size(), out));
    EXPECT_TRUE(out == text);
  }
}

TEST_P(BlockTest, TakesNoMoreMemoryThanTheLimit) {
  const std::string block = Packed(GetParam(), std::string(1 << 20, 'x'));
  std::string out;
  EXPECT_FALSE(DecompressBlock(GetParam(), block, 1000, out));
  EXPECT_LT(out.capacity(), 2000);
  EXPECT_FALSE(DecompressBlock(GetParam(), block, (1 << 20) - 1, out));
}

TEST_P(BlockTest, IsRefusedWhereverItIsCut) {
  const std::string block = Packed(GetParam(), "to be, or not to be");
  std::string out;
  for (size_t size = 1; size < block.size(); ++size)
    EXPECT_FALSE(DecompressBlock(GetParam(), block.substr(0, size), 1000, out)) << size;
}

INSTANTIATE_TEST_SUITE_P(Compressions, BlockTest,
                         ::testing::Values(Compression::kDeflate, Compression::kGzip, Compression::kZstd,
                                           Compression::kBzip2, Compression::kXz, Compression::kSnappy));

TEST(DecompressorTest, FramesInARowMayArriveByteByByte) {
  for (const Compression compression : {Compression::kGzip, Compression::kZstd}) {
    const std::unique_ptr<Decompressor> decompressor = Decompressor::Make(compression);
    std::array<char, 16> out{};
    std::span<char> room = out;
    int frames = 0;
    for (const char byte : Packed(compression, "one ") + Packed(compression, "two")) {
      std::string_view from(&byte, 1);
      while (!from.empty()) ASSERT_OK(decompressor->Run(from, room));
      if (decompressor->is_whole()) ++frames;
    }
    EXPECT_EQ(std::string_view(out.data(), room.data()), "one two");
    EXPECT_EQ(frames, 2);
  }
}

}  // namespace
}  // namespace weir
