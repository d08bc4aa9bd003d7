#include "coordinator/checkpoint/savepoint_copies.h"

#include <filesystem>

#include "common/base/bytes.h"
#include "common/storage/local_file_system.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

TEST(SavepointCopiesTest, AJobSharesLargeFilesAndOutlastsTheSavepoint) {
  const TempDir home;
  FileSystem& disk = LocalFiles();
  const StatePlace savepoint{disk, home / "savepoint"};
  const StatePlace job{disk, home / "job"};
  for (const StatePlace* place : {&savepoint, &job}) ASSERT_OK(disk.MakeDirectory(place->directory + "/state"));
  const std::vector<std::string> contents = {std::string(33 << 20, 'x'), "small"};
  v1::CheckpointMetadata checkpoint;
  checkpoint.set_id(1);
  v1::SubtaskState& state = *checkpoint.add_states();
  for (const std::string& bytes : contents) {
    v1::StateFile& file = *state.add_files();
    file.set_stored_name(fmt::format("7-{}", bytes.size()));
    file.set_size(bytes.size());
    file.set_checksum(HashBytes(bytes));
    ASSERT_OK(disk.WriteAtomically(home / ("savepoint/state/" + file.stored_name()), bytes));
  }
  // As after a rescale.
  *checkpoint.add_states() = state;

  ASSERT_OK(ImportStateFiles(savepoint, job, checkpoint));
  const auto path_of = [&](int file) { return home / ("job/state/" + checkpoint.states(1).files(file).stored_name()); };
  EXPECT_EQ(std::filesystem::hard_link_count(path_of(0)), 2);
  EXPECT_EQ(std::filesystem::hard_link_count(path_of(1)), 1);
  ASSERT_OK(disk.Remove(savepoint.directory));
  EXPECT_EQ(Must(disk.List(home / "job/state")).size(), 2);
  for (const int file : {0, 1}) EXPECT_TRUE(Must(disk.ReadAll(path_of(file))) == contents[file]);
}

}  // namespace
}  // namespace weir
