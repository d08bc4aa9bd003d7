#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "common/checkpoint/stored_file.h"
#include "coordinator/leadership/epoch_directories.h"
#include "coordinator/leadership/fenced_file_system.h"
#include "tests/support/test_support.h"
#include "weir/v1/job_record.pb.h"

namespace weir {
namespace {

// The highest checkpoint of each job.
using Records = std::map<std::string, uint64_t>;

// Elects itself.
class Leader {
 public:
  Leader(std::string home, uint64_t& elected) : home_(std::move(home)), elected_(elected), epoch_(++elected) {}

  FileSystem& files() { return *Must(fenced_.For(home_)); }

  // The leader is paused for as long as `meanwhile` takes, just before its check of that number, or just after.
  void PauseAt(int check, bool after, std::function<void()> meanwhile) {
    pause_at_ = check;
    pauses_after_ = after;
    meanwhile_ = std::move(meanwhile);
  }

  Status Inherit() {
    WEIR_ASSIGN_OR_RETURN(directory_, InheritJobs(files(), home_, epoch_));
    return OkStatus();
  }

  Status Save(const std::string& job, uint64_t checkpoint) {
    v1::JobRecord record;
    record.set_highest_checkpoint(checkpoint);
    return WriteStoredFile(files(), directory_ + "/" + job + ".job", kJobFormat, record);
  }

  Records Load() {
    Records records;
    for (const FileInfo& file : Must(files().List(directory_))) {
      if (!file.name.ends_with(".job")) continue;
      v1::JobRecord record;
      EXPECT_OK(ReadStoredFile(files(), directory_ + "/" + file.name, kJobFormat, record));
      records[file.name.substr(0, file.name.find('.'))] = record.highest_checkpoint();
    }
    return records;
  }

 private:
  Status Confirm() {
    const std::lock_guard lock(mutex_);
    const bool pauses = checks_++ == pause_at_;
    if (pauses && !pauses_after_) meanwhile_();
    const bool leads = elected_ == epoch_;
    if (pauses && pauses_after_) meanwhile_();
    return leads ? OkStatus() : Unavailable("deposed");
  }

  const std::string home_;
  uint64_t& elected_;
  const uint64_t epoch_;
  std::string directory_;
  std::mutex mutex_;
  int checks_ = 0;
  int pause_at_ = -1;
  bool pauses_after_ = false;
  std::function<void()> meanwhile_;
  FencedFileSystems fenced_{[this] { return Confirm(); }};
};

class Fencing : public testing::TestWithParam<bool> {};

TEST_P(Fencing, ALeaderPausedAnywhereLosesNothingAndUndoesNothing) {
  bool paused = true;
  for (int check = 0; std::exchange(paused, false); ++check) {
    const TempDir home;
    uint64_t elected = 0;
    Leader first(home.path(), elected);
    ASSERT_OK(first.Inherit());
    ASSERT_OK(first.Save("a", 1));
    ASSERT_OK(first.Save("b", 1));

    Leader second(home.path(), elected);
    Records inherited;
    second.PauseAt(check, GetParam(), [&] {
      paused = true;
      Leader third(home.path(), elected);
      ASSERT_OK(third.Inherit());
      inherited = third.Load();
      ASSERT_OK(third.Save("a", 100));
    });
    uint64_t completed = 1;
    if (second.Inherit().ok()) {
      while (completed < 4 && second.Save("a", completed + 1).ok()) ++completed;
    }
    if (!paused) {
      EXPECT_EQ(completed, 4U);
      break;
    }

    EXPECT_GE(inherited["a"], completed) << check;
    Leader fourth(home.path(), elected);
    ASSERT_OK(fourth.Inherit());
    EXPECT_EQ(fourth.Load(), (Records{{"a", 100}, {"b", 1}})) << check;
  }
}

TEST_P(Fencing, APausedRemovalSparesWhatALaterLeaderWrote) {
  for (int check = 0; check < 2; ++check) {
    const TempDir home;
    uint64_t elected = 0;
    Leader old(home.path(), elected);
    FileSystem& plain = *Must(FileSystem::For(home.path()));
    ASSERT_OK(plain.MakeDirectory(home / "job/state"));
    ASSERT_OK(plain.WriteAtomically(home / "job/state/1-old", "old"));
    old.PauseAt(check, GetParam(), [&] {
      Leader successor(home.path(), elected);
      ASSERT_OK(successor.files().WriteAtomically(home / "job/state/2-new", "new"));
    });
    old.files().Remove(home / "job").IgnoreError();
    EXPECT_EQ(plain.ReadAll(home / "job/state/2-new").value_or("gone"), "new") << check;
  }
}

INSTANTIATE_TEST_SUITE_P(BeforeAndAfterItsCheck, Fencing, testing::Bool());

}  // namespace
}  // namespace weir
