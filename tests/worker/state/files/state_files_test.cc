#include "worker/state/files/state_files.h"

#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <future>

#include "common/base/cancel.h"
#include "tests/support/test_support.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/files/state_transfers.h"

namespace weir {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using Files = std::vector<std::shared_ptr<StateFile>>;

constexpr rlim_t kDescriptors = 256;
constexpr Millis kNever = 3'600'000;

void FlipABit(const std::string& path) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const auto middle = static_cast<std::streamoff>(fs::file_size(path) / 2);
  const int byte = file.seekg(middle).get();
  file.seekp(middle).put(static_cast<char>(byte ^ 4));
}

void Truncate(const std::string& path) { fs::resize_file(path, fs::file_size(path) / 2); }
void Delete(const std::string& path) { fs::remove(path); }

StatusOr<std::string> ReadAll(StateFile& file) {
  std::string bytes(file.size(), '\0');
  WEIR_RETURN_IF_ERROR(file.Read(std::array{StateFile::Range{0, bytes}}));
  return bytes;
}

class StateFilesTest : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = kDescriptors;
    setrlimit(RLIMIT_NOFILE, &limit);
  }

  StateFilesTest() { fs::create_directory(home_ / "stored"); }

  // Backends of one `worker` share a cache.
  StateConfig Config(const std::string& worker, Millis fetch_delay = 0) {
    return {.instance_dir = home_ / fmt::format("live-{}", ++backends_),
            .cache_dir = home_ / worker,
            .upload_dir = home_ / "stored",
            .fetch_delay = fetch_delay,
            .fail = [this](const Status& cause) { failure_.set_value(cause); }};
  }

  size_t Below(size_t end) { return random_() % end; }
  std::string RandomBytes(size_t size) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    return bytes;
  }

  static std::shared_ptr<StateFile> Write(StateFiles& files, std::string_view bytes) {
    const std::unique_ptr<NewStateFile> file = Must(files.Create());
    EXPECT_OK(file->Append(bytes.substr(0, bytes.size() / 3)));
    EXPECT_OK(file->Append(bytes.substr(bytes.size() / 3)));
    return Must(file->Finish());
  }

  static v1::SubtaskState Upload(StateFiles& files, const Files& live, uint64_t checkpoint, uint64_t last_completed) {
    v1::SubtaskState state;
    EXPECT_OK(files.Upload(live, checkpoint, last_completed, state));
    return state;
  }

  // Checkpoint 1, as worker "a" leaves it.
  v1::SubtaskState Checkpoint(const std::vector<std::string>& contents) {
    StateFiles files(Config("a"));
    Files live;
    for (const std::string& bytes : contents) live.push_back(Write(files, bytes));
    return Upload(files, live, 1, 0);
  }

  static StatusOr<Files> Inherit(StateFiles& files, const v1::SubtaskState& state) {
    return files.Inherit({state.files().data(), static_cast<size_t>(state.files_size())}, 1);
  }

  void ExpectRandomReads(StateFile& file, const std::string& bytes) {
    for (int round = 0; round < 30; ++round) {
      std::string got(bytes.size(), '\0');
      std::vector<StateFile::Range> ranges;
      const size_t longest_gap = size_t{1} << Below(21);
      for (size_t at = Below(bytes.size()); at < bytes.size() && ranges.size() < 150;) {
        const size_t size = std::min(Below(round % 10 == 9 ? 700'000 : 2000), bytes.size() - at);
        ranges.push_back({at, {got.data() + at, size}});
        at += size + Below(longest_gap);
      }
      ASSERT_OK(file.Read(ranges));
      for (const auto& [at, into] : ranges) ASSERT_TRUE(bytes.compare(at, into.size(), into.data(), into.size()) == 0);
    }
  }

  std::string Stored(const v1::StateFile& file) const { return home_ / ("stored/" + file.stored_name()); }
  std::string Cached(const v1::StateFile& file) const { return home_ / ("a/0/" + file.stored_name()); }
  Status AwaitFailure() { return failure_.get_future().get(); }

 private:
  TempDir home_;
  int backends_ = 0;
  std::mt19937_64 random_{19};
  std::promise<Status> failure_;
};

TEST_F(StateFilesTest, RangesAreTheSameWhereverTheFileLies) {
  const std::string bytes = RandomBytes((5 << 20) + 17);
  StateFiles writer(Config("a"));
  const std::shared_ptr<StateFile> written = Write(writer, bytes);
  ExpectRandomReads(*written, bytes);
  const v1::SubtaskState state = Upload(writer, {written}, 1, 0);
  for (const StateConfig& config : {Config("a"), Config("b"), Config("c", 1), Config("d", kNever)}) {
    StateFiles files(config);
    const Files inherited = Must(Inherit(files, state));
    ExpectRandomReads(*inherited[0], bytes);
    if (config.fetch_delay != 1) EXPECT_EQ(inherited[0]->is_local(), config.fetch_delay == 0);
  }
}

TEST_F(StateFilesTest, ALocalCopyGoesWithItsLastReference) {
  const StateConfig config = Config("a");
  StateFiles files(config);
  ASSERT_OK(Must(files.Create())->Append("never finished"));
  std::shared_ptr<StateFile> file = Write(files, "finished");
  EXPECT_FALSE(fs::is_empty(config.instance_dir));
  file.reset();
  EXPECT_TRUE(fs::is_empty(config.instance_dir));
}

TEST_F(StateFilesTest, ThereMayBeMoreFilesThanDescriptors) {
  StateFiles files(Config("a"));
  Files live;
  for (size_t i = 0; i < 2 * kDescriptors; ++i) live.push_back(Write(files, std::to_string(i)));
  for (size_t i = 0; i < live.size(); ++i) EXPECT_EQ(Must(ReadAll(*live[i])), std::to_string(i));
}

TEST_F(StateFilesTest, AFileIsStoredOnceThoughItsCheckpointNeverCompletes) {
  StateFiles files(Config("a"));
  const Files live = {Write(files, "one"), Write(files, "three")};
  const v1::SubtaskState failed = Upload(files, {live[0]}, 1, 0);
  const v1::SubtaskState next = Upload(files, live, 2, 0);
  EXPECT_EQ(next.files(0).stored_name(), failed.files(0).stored_name());
  EXPECT_EQ(next.uploaded_bytes(), 5);
}

TEST_F(StateFilesTest, AFileThatASweepMayHaveTakenIsStoredAgain) {
  StateFiles files(Config("a"));
  const Files live = {Write(files, "one"), Write(files, "three")};
  Delete(Stored(Upload(files, live, 1, 0).files(0)));
  Upload(files, {live[1]}, 2, 1);
  EXPECT_TRUE(fs::exists(Stored(Upload(files, live, 3, 2).files(0))));
}

TEST_F(StateFilesTest, ACancelledUploadEndsWhileStorageHangs) {
  StateTransfers transfers;
  std::promise<void> storage_answers;
  StateConfig config = Config("a");
  config.transfers = &transfers;
  StateFiles files(config);
  const Files live = {Write(files, RandomBytes(1 << 20))};
  const std::shared_future<void> answered = storage_answers.get_future();
  for (int i = 0; i < 64; ++i) transfers.uploads.Post([answered] { answered.wait(); });
  {
    const std::jthread upload([&](const std::stop_token& stop) {
      const CancelScope scope(stop);
      v1::SubtaskState state;
      EXPECT_TRUE(absl::IsCancelled(files.Upload(live, 1, 0, state)));
    });
  }
  storage_answers.set_value();
  EXPECT_EQ(Upload(files, live, 2, 0).uploaded_bytes(), 1 << 20);
}

TEST_F(StateFilesTest, InheritedFilesAreNotUploadedEvenBeforeTheyAreFetched) {
  const v1::SubtaskState state = Checkpoint({"one", "three"});
  StateFiles files(Config("b", kNever));
  // The pipeline was down during checkpoint 2, which carried its state over.
  const v1::SubtaskState next = Upload(files, Must(Inherit(files, state)), 3, 2);
  EXPECT_EQ(next.uploaded_bytes(), 0);
  EXPECT_EQ(next.files(1).stored_name(), state.files(1).stored_name());
}

TEST_F(StateFilesTest, SubtasksShareOneCopyOfAFile) {
  v1::SubtaskState state = Checkpoint({"one"});
  *state.add_files() = v1::StateFile(state.files(0));
  StateTransfers transfers;
  std::vector<StateConfig> configs = {Config("b"), Config("b")};
  for (StateConfig& config : configs) config.transfers = &transfers;
  StateFiles left(configs[0]);
  StateFiles right(configs[1]);
  const Files inherited = Must(Inherit(left, state));
  EXPECT_EQ(inherited[0], inherited[1]);
  EXPECT_EQ(Must(Inherit(right, state)), inherited);
  Delete(Stored(state.files(0)));
  EXPECT_EQ(Must(ReadAll(*inherited[0])), "one");
}

TEST_F(StateFilesTest, TheCacheHoldsTheLastCompletedCheckpointAndTheLatest) {
  StateFiles files(Config("a"));
  const v1::StateFile completed = Upload(files, {Write(files, "1")}, 1, 0).files(0);
  const v1::StateFile failed = Upload(files, {Write(files, "2")}, 2, 1).files(0);
  const v1::StateFile latest = Upload(files, {Write(files, "3")}, 3, 1).files(0);
  EXPECT_TRUE(fs::exists(Cached(completed)) && !fs::exists(Cached(failed)) && fs::exists(Cached(latest)));
  Upload(files, {}, 4, 3);
  EXPECT_TRUE(!fs::exists(Cached(completed)) && fs::exists(Cached(latest)));
}

TEST_F(StateFilesTest, DamageInSmallStateFailsTheRestoreByName) {
  for (const auto damage : {FlipABit, Truncate, Delete}) {
    const v1::SubtaskState state = Checkpoint({"whole", RandomBytes(100'000)});
    damage(Stored(state.files(1)));
    StateFiles files(Config("b"));
    for (const Status& status : {Inherit(files, state).status(), files.Download(state.files(1), Cached({}) + "x")}) {
      EXPECT_TRUE(absl::IsDataLoss(status)) << status;
      EXPECT_THAT(Message(status), HasSubstr(Stored(state.files(1))));
    }
  }
}

TEST_F(StateFilesTest, DamageThatIsFoundLaterFailsTheTaskForGood) {
  const v1::SubtaskState state = Checkpoint({RandomBytes(100'000)});
  FlipABit(Stored(state.files(0)));
  std::promise<void> has_inherited;
  StateTransfers transfers;
  const std::shared_future<void> inherited = has_inherited.get_future();
  for (int i = 0; i < 64; ++i) transfers.fetches.Post([inherited] { inherited.wait(); });
  StateConfig config = Config("b", 1);
  config.transfers = &transfers;
  StateFiles files(config);
  const Files live = Must(Inherit(files, state));
  has_inherited.set_value();
  const Status failure = AwaitFailure();
  EXPECT_TRUE(absl::IsDataLoss(failure));
  EXPECT_THAT(Message(failure), HasSubstr(Stored(state.files(0))));
  EXPECT_EQ(ReadAll(*live[0]).status(), failure);
}

TEST_F(StateFilesTest, NoCheckpointBuildsOnAFileThatWasFoundMissing) {
  const v1::SubtaskState state = Checkpoint({"one"});
  StateFiles files(Config("b", kNever));
  const Files live = Must(Inherit(files, state));
  Delete(Stored(state.files(0)));
  const Status read = ReadAll(*live[0]).status();
  EXPECT_TRUE(absl::IsUnavailable(read)) << read;
  v1::SubtaskState next;
  EXPECT_EQ(files.Upload(live, 2, 1, next), read);
  EXPECT_EQ(AwaitFailure(), read);
}

TEST_F(StateFilesTest, ADamagedCacheGivesWayToTheCheckpoint) {
  for (const auto damage : {FlipABit, Truncate, Delete}) {
    const std::string bytes = RandomBytes(100'000);
    const v1::SubtaskState state = Checkpoint({bytes});
    damage(Cached(state.files(0)));
    StateFiles files(Config("a"));
    EXPECT_TRUE(Must(ReadAll(*Must(Inherit(files, state))[0])) == bytes);
  }
}

TEST_F(StateFilesTest, ABadPageIsBlamedOnTheCopyOnlyIfThatDiffers) {
  const v1::SubtaskState state = Checkpoint({"first", "second"});
  StateFiles files(Config("a"));
  const Files live = Must(Inherit(files, state));
  EXPECT_TRUE(absl::IsDataLoss(live[0]->Damaged("a page is wrong")));
  FlipABit(Cached(state.files(1)));
  EXPECT_TRUE(absl::IsUnavailable(live[1]->Damaged("a page is wrong")));
  EXPECT_FALSE(fs::exists(Cached(state.files(1))));
}

TEST_F(StateFilesTest, ADamagedLocalFileNeverReachesACheckpoint) {
  const StateConfig config = Config("a");
  StateFiles files(config);
  const Files live = {Write(files, RandomBytes(1000))};
  FlipABit(live[0]->name());
  v1::SubtaskState state;
  EXPECT_FALSE(files.Upload(live, 1, 0, state).ok());
  EXPECT_TRUE(absl::IsUnavailable(AwaitFailure()));
  EXPECT_TRUE(fs::is_empty(config.upload_dir));
}

}  // namespace
}  // namespace weir
