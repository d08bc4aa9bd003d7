#include "coordinator/checkpoint/checkpoint_store.h"

#include "common/checkpoint/stored_file.h"
#include "tests/coordinator/memory_file_system.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

class CheckpointStoreTest : public testing::Test {
 protected:
  void Write(uint64_t id, const std::vector<std::string>& names) {
    v1::CheckpointMetadata metadata;
    metadata.set_job_id("job");
    metadata.set_id(id);
    v1::SubtaskState& state = *metadata.add_states();
    for (const std::string& name : names) {
      disk_.files["/c/state/" + name] = "data";
      v1::StateFile& file = *state.add_files();
      file.set_stored_name(name);
      file.set_size(4);
    }
    ASSERT_OK(store_.Write(metadata));
  }

  void ExpectLoss(uint64_t id, const std::string& path) {
    const Status status = store_.Load(id).status();
    EXPECT_TRUE(absl::IsDataLoss(status)) << status;
    EXPECT_THAT(Message(status), testing::HasSubstr(path));
  }

  std::vector<std::string> Paths() const {
    std::vector<std::string> paths;
    paths.reserve(disk_.files.size());
    for (const auto& [path, contents] : disk_.files) paths.push_back(path);
    return paths;
  }

  MemoryFileSystem& disk() { return disk_; }
  CheckpointStore& store() { return store_; }

 private:
  MemoryFileSystem disk_;
  CheckpointStore store_{disk_, "/c", "job"};
};

TEST_F(CheckpointStoreTest, EveryFlippedBitAndEveryTruncationIsNoticed) {
  Write(3, {"3-a"});
  std::string& file = disk().files.at("/c/checkpoint-3");
  const std::string whole = file;
  for (size_t bit = 0; bit < whole.size() * 8; ++bit) {
    file = whole;
    file[bit / 8] = static_cast<char>(file[bit / 8] ^ (1 << (bit % 8)));
    ExpectLoss(3, "/c/checkpoint-3");
    file = whole.substr(0, bit / 8);
    ExpectLoss(3, "/c/checkpoint-3");
  }
  file = whole;
  EXPECT_OK(store().Load(3).status());
}

TEST_F(CheckpointStoreTest, MissingShortAndSwappedFilesAreNamed) {
  Write(1, {"1-a"});
  ExpectLoss(2, "/c/checkpoint-2");
  disk().files["/c/checkpoint-2"] = disk().files["/c/checkpoint-1"];
  ExpectLoss(2, "/c/checkpoint-2");
  disk().files["/c/state/1-a"] = "dat";
  ExpectLoss(1, "/c/state/1-a");
  disk().files.erase("/c/state/1-a");
  ExpectLoss(1, "/c/state/1-a");
}

TEST_F(CheckpointStoreTest, TheFrameIsPinnedAndAnotherVersionIsRefused) {
  v1::CheckpointMetadata metadata;
  metadata.set_id(7);
  ASSERT_OK(store().Write(metadata));
  EXPECT_EQ(disk().files["/c/checkpoint-7"].substr(0, 22), std::string("WEIRCKPT\2\0\0\0\2\0\0\0\0\0\0\0\x10\7", 22));
  ASSERT_OK(WriteStoredFile(disk(), "/c/checkpoint-7", {"", kCheckpointFormat.magic, 3}, metadata));
  EXPECT_THAT(Message(store().Load(7).status()), testing::HasSubstr("version 3"));
}

TEST_F(CheckpointStoreTest, SweepKeepsWhatIsRetainedOrUnderWayOrNotOurs) {
  Write(1, {"1-old", "1-shared"});
  Write(2, {"2-failed"});
  Write(10, {"1-shared", "10-new"});
  for (const char* path : {"/c/state/11-pending", "/c/notes.txt", "/c/.checkpoint-9.ab.tmp"}) disk().files[path] = "";
  ASSERT_OK(store().Sweep(std::vector<uint64_t>{10}));
  EXPECT_THAT(Paths(), testing::UnorderedElementsAre("/c/checkpoint-10", "/c/state/1-shared", "/c/state/10-new",
                                                     "/c/state/11-pending", "/c/notes.txt"));
}

TEST_F(CheckpointStoreTest, SweepDeletesNothingIfARetainedOneIsUnreadable) {
  Write(1, {"1-a"});
  Write(2, {"2-a"});
  disk().files["/c/checkpoint-1"].pop_back();
  const std::vector<std::string> before = Paths();
  EXPECT_FALSE(store().Sweep(std::vector<uint64_t>{1, 2}).ok());
  EXPECT_EQ(Paths(), before);
}

}  // namespace
}  // namespace weir
