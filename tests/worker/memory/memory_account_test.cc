#include "worker/memory/memory_account.h"

#include <absl/base/config.h>
#include <dlfcn.h>

#include <future>
#include <new>
#include <optional>
#include <random>
#include <thread>

#include "common/base/cancel.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr int64_t kMegabyte = 1 << 20;
// What a share takes in advance, and the allocator's rounding.
constexpr int64_t kSlack = 128 << 10;

using Block = std::unique_ptr<char[]>;

Block Take(MemoryHolder& holder, int64_t bytes) {
  const HeapShare::Scope scope(&holder);
  return std::make_unique_for_overwrite<char[]>(bytes);
}

class MemoryAccountTest : public testing::Test {
 protected:
  void SetUp() override {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
    GTEST_SKIP() << "the sanitizer's operator new counts nothing";
#endif
  }

  MemoryAccount& Open(Millis patience) {
    const MemoryAccount::Limits limits = {
        .total = 128 * kMegabyte, .for_jobs = 100 * kMegabyte, .with_state = 120 * kMegabyte, .patience = patience};
    return account_.emplace(limits, [this] { return state_bytes.load(); });
  }
  static MemoryHolder& Add(JobMemory& job, const std::string& name) {
    return job.AddHolder({name, "its table", "use less"}, [] {});
  }
  void AwaitWaiter() {
    while (account_->wanted_bytes() == 0) std::this_thread::yield();
  }

  std::atomic<int64_t> state_bytes = 0;

 private:
  std::optional<MemoryAccount> account_;
};

TEST_F(MemoryAccountTest, BlocksCountForWhoMadeThemWhoeverFreesThem) {
  JobMemory job(Open(0));
  const std::array holders = {&Add(job, "a"), &Add(job, "b")};
  std::array<int64_t, 2> expected = {};
  struct Held {
    Block block;
    size_t holder;
    int64_t bytes;
  };
  std::vector<Held> held;
  std::mt19937 random(1);
  for (int step = 0; step < 5000; ++step) {
    if (held.size() < 20 || (held.size() < 40 && random() % 2 == 0)) {
      const size_t holder = random() % 2;
      const int64_t bytes = random() % (1 << (random() % 20));
      held.push_back({Take(*holders[holder], bytes), holder, bytes});
      expected[holder] += bytes;
    } else {
      std::swap(held[random() % held.size()], held.back());
      expected[held.back().holder] -= held.back().bytes;
      const HeapShare::Scope scope(random() % 3 == 0 ? nullptr : holders[random() % 2]);
      held.pop_back();
    }
    for (size_t i = 0; i < 2; ++i) {
      ASSERT_GE(holders[i]->bytes(), expected[i]) << step;
      ASSERT_LE(holders[i]->bytes(), expected[i] + kSlack) << step;
    }
  }
}

TEST_F(MemoryAccountTest, ABlockMayOutliveItsJob) {
  MemoryAccount& account = Open(0);
  const int64_t before = account.used_bytes();
  Block block;
  {
    JobMemory job(account);
    block = Take(Add(job, "a"), kMegabyte);
  }
  EXPECT_GE(account.used_bytes(), before + kMegabyte);
  std::thread([&] { block.reset(); }).join();
  EXPECT_EQ(account.used_bytes(), before);
}

TEST_F(MemoryAccountTest, TheErrorNamesTheLargestHolderAndNotTheOneThatAsked) {
  JobMemory job(Open(0));
  const Block table = Take(Add(job, "Lookup"), 95 * kMegabyte);
  MemoryHolder& source = Add(job, "Source");
  EXPECT_THROW(Take(source, 10 * kMegabyte), std::bad_alloc);
  EXPECT_TRUE(IsPermanent(source.Refusal()));
  EXPECT_THAT(std::string(Message(source.Refusal())),
              AllOf(HasSubstr("Lookup needs at least 95 MB for its table"), HasSubstr("worker.memory (128 MB)"),
                    HasSubstr("use less")));
  EXPECT_NO_THROW(Take(source, HeapShare::kLeastRefusedBytes - 1));
}

TEST_F(MemoryAccountTest, AnAllocationWaitsForStateToGiveWay) {
  MemoryAccount& account = Open(kMaxTime / 8);
  JobMemory job(account);
  MemoryHolder& holder = Add(job, "a");
  state_bytes = 60 * kMegabyte;
  std::future<Block> block = std::async(std::launch::async, [&] { return Take(holder, 80 * kMegabyte); });
  AwaitWaiter();
  EXPECT_LE(account.left_for_state(), 20 * kMegabyte);
  state_bytes = 20 * kMegabyte;
  EXPECT_NE(block.get(), nullptr);
  EXPECT_OK(holder.Settle());
}

TEST_F(MemoryAccountTest, ACancelEndsTheWait) {
  JobMemory job(Open(kMaxTime / 8));
  MemoryHolder& holder = Add(job, "a");
  state_bytes = 60 * kMegabyte;
  const std::jthread task([&](const std::stop_token& stop) {
    const CancelScope scope(stop);
    EXPECT_THROW(Take(holder, 80 * kMegabyte), std::bad_alloc);
    EXPECT_TRUE(absl::IsCancelled(holder.Refusal()));
  });
  AwaitWaiter();
}

TEST_F(MemoryAccountTest, TheJobThatGrewFailsThoughALargerOneAsks) {
  MemoryAccount& account = Open(200);
  JobMemory settled(account);
  MemoryHolder& innocent = Add(settled, "innocent");
  const Block table = Take(innocent, 60 * kMegabyte);
  for (int review = 0; review < 200; ++review) account.Review(false);

  std::optional<JobMemory> newcomer(account);
  std::atomic<bool> woken = false;
  MemoryHolder& culprit = newcomer->AddHolder({"culprit"}, [&] { woken = true; });
  Block growth = Take(culprit, 39 * kMegabyte);
  std::future<Block> batch = std::async(std::launch::async, [&] { return Take(innocent, 2 * kMegabyte); });
  AwaitWaiter();
  while (!woken) account.Review(false);
  EXPECT_THAT(std::string(Message(culprit.failure())), HasSubstr("culprit"));
  growth.reset();
  newcomer.reset();
  EXPECT_NE(batch.get(), nullptr);
  EXPECT_OK(innocent.Settle());
}

// A preloaded library's would take the place of the standard library's, but not of the program's.
TEST_F(MemoryAccountTest, TheNewThatDoesNotThrowIsTheProgramsOwn) {
  const auto file_of = [](auto* function) {
    Dl_info info = {};
    EXPECT_NE(dladdr(reinterpret_cast<const void*>(function), &info), 0);
    return info.dli_fbase;
  };
  void* (*const quiet_new)(size_t, const std::nothrow_t&) = &::operator new;
  EXPECT_EQ(file_of(quiet_new), file_of(&HeapShare::Allocate));

  JobMemory job(Open(0));
  const HeapShare::Scope scope(&Add(job, "a"));
  EXPECT_EQ(quiet_new(200 * kMegabyte, std::nothrow), nullptr);
}

TEST_F(MemoryAccountTest, SmallBlocksFailTheirJobWhenItSettles) {
  JobMemory job(Open(0));
  MemoryHolder& holder = Add(job, "a");
  std::vector<Block> blocks(7000);
  for (Block& block : blocks) block = Take(holder, 16 << 10);
  EXPECT_THAT(std::string(Message(holder.Settle())), HasSubstr("out of memory"));
}

}  // namespace
}  // namespace weir
