#include "connectors/filesystem/read/suspended_files.h"

#include <random>
#include <string>
#include <vector>

#include "common/storage/local_file_system.h"
#include "formats/compression/compression.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

class CountedFile final : public ReadableFile {
 public:
  CountedFile(const std::string& path, uint64_t& count) : file_(Must(LocalFiles().OpenForRead(path))), count_(count) {}

  StatusOr<size_t> ReadAt(uint64_t offset, std::span<char> into) override {
    StatusOr<size_t> size = file_->ReadAt(offset, into);
    count_ += size.value_or(0);
    return size;
  }
  StatusOr<FileInfo> Stat() override { return file_->Stat(); }

 private:
  const std::unique_ptr<ReadableFile> file_;
  uint64_t& count_;
};

std::string RandomText(std::mt19937_64& random, size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(random()) + "\n";
  return text;
}

class SuspendedFilesTest : public ::testing::TestWithParam<std::tuple<Compression, size_t>> {
 protected:
  SuspendedFilesTest() { EXPECT_OK(CompressBlock(std::get<0>(GetParam()), text_, packed_)); }

  // Reads a little at a time, as a reader does that takes turns with many others, until the end or an error.
  Status ReadInTurns() {
    EXPECT_OK(LocalFiles().WriteAtomically(place_.path, packed_));
    SuspendedFiles::Bookmark bookmark = {.stream = Must(ResumableStream::Open(OpenFile(), place_.path, "", false))};
    while (true) {
      std::string bytes(ByteStream::kMinRead + (random_() % 20'000), '\0');
      WEIR_ASSIGN_OR_RETURN(const size_t size, bookmark.stream->Read(bytes));
      if (size == 0) return OkStatus();
      const std::string_view used = std::string_view(bytes).substr(0, 1 + (random_() % size));
      read_ += used;
      bookmark.hasher.Add(used);
      place_.offset = bookmark.hasher.end();
      place_.mark = bookmark.hasher.mark();
      WEIR_RETURN_IF_ERROR(files_.Keep(place_.path, bookmark, bytes.substr(used.size(), size - used.size())));
      bookmark = files_.Take(place_, /*growing=*/false).value();
      bookmark.stream->Resume(OpenFile());
    }
  }

  std::shared_ptr<ReadableFile> OpenFile() { return std::make_shared<CountedFile>(place_.path, fetched_); }

  TempDir directory_;
  std::mt19937_64 random_{std::get<1>(GetParam())};
  const std::string text_ = RandomText(random_, 1 << 20);
  std::string packed_;
  FileSplit place_ = {.path = directory_ / "packed"};
  SuspendedFiles files_{{.memory_bytes = std::get<1>(GetParam()), .least_spooled_bytes = 1}};
  std::string read_;
  uint64_t fetched_ = 0;
};

TEST_P(SuspendedFilesTest, AFileIsReadWholeAndNotAgainAndAgain) {
  ASSERT_OK(ReadInTurns());
  EXPECT_TRUE(read_ == text_);
  EXPECT_LT(fetched_, 3 * packed_.size());
}

TEST_P(SuspendedFilesTest, DamageIsMetOnlyAfterWhatComesBeforeIt) {
  packed_.resize(packed_.size() / 2);
  EXPECT_THAT(Message(ReadInTurns()), ::testing::HasSubstr("cut short"));
  EXPECT_GT(read_.size(), text_.size() / 3);
  EXPECT_TRUE(text_.starts_with(read_));
}

TEST_P(SuspendedFilesTest, ABookmarkServesOnlyItsOwnEditionOfTheFile) {
  ASSERT_OK(LocalFiles().WriteAtomically(place_.path, packed_));
  place_.mark = ContentHasher().mark();
  for (const uint64_t size : {0, 1}) {
    ASSERT_OK(
        files_.Keep(place_.path, {.stream = Must(ResumableStream::Open(OpenFile(), place_.path, "", false))}, ""));
    place_.stamp.size = size;
    EXPECT_EQ(files_.Take(place_, /*growing=*/false).has_value(), size == 0);
  }
}

INSTANTIATE_TEST_SUITE_P(InMemoryAndOnDisk, SuspendedFilesTest,
                         ::testing::Combine(::testing::Values(Compression::kGzip, Compression::kZstd),
                                            ::testing::Values(size_t{0}, size_t{32} << 20)));

TEST(SpoolTest, QueuesThatShareTheFileEachKeepTheirBytesInOrder) {
  std::mt19937_64 random(1);
  std::vector<Spool> spools(3);
  std::vector<std::string> models(spools.size());
  for (int step = 0; step < 400; ++step) {
    const size_t which = random() % spools.size();
    const size_t size = random() % 3 == 0 ? 64 << 10 : random() % 100'000;
    if (random() % 2 == 0) {
      const std::string bytes = RandomText(random, size).substr(0, size);
      ASSERT_OK(spools[which].Append(bytes));
      models[which] += bytes;
    } else {
      std::string taken(size, '\0');
      taken.resize(Must(spools[which].Take(taken)));
      ASSERT_TRUE(taken == models[which].substr(0, size));
      models[which].erase(0, size);
    }
    ASSERT_EQ(spools[which].size(), models[which].size());
  }
}

}  // namespace
}  // namespace weir
