#include "common/base/work_pool.h"

#include <atomic>
#include <barrier>

#include "common/base/cancel.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

constexpr Millis kAnHour = 3'600'000;

TEST(WorkPoolTest, RunsAsManyAtOnceAsItIsWideAndNoMore) {
  WorkPool pool(3);
  std::barrier together(3);
  std::atomic<int> running = 0;
  std::vector<int> calls(30);
  EXPECT_OK(pool.ForEach(calls.size(), [&](size_t i) {
    EXPECT_LE(++running, 3);
    together.arrive_and_wait();
    ++calls[i];
    --running;
    return OkStatus();
  }));
  EXPECT_THAT(calls, testing::Each(1));
}

TEST(WorkPoolTest, StartsNothingAfterAnError) {
  std::atomic<int> calls = 0;
  EXPECT_FALSE(WorkPool(2).ForEach(100, [&](size_t /*i*/) { return Unavailable("call {}", ++calls); }).ok());
  EXPECT_LE(calls, 2);
}

TEST(WorkPoolTest, WorkSeesTheCallersCancel) {
  std::stop_source stop;
  const CancelScope scope(stop.get_token());
  EXPECT_TRUE(absl::IsCancelled(WorkPool(2).ForEach(2, [&](size_t i) {
    if (i == 1) stop.request_stop();
    return Pause(kAnHour);
  })));
}

TEST(WorkGroupTest, EndsItsWorkAndWaitsForIt) {
  WorkPool pool(1);
  int ended = 0;
  {
    WorkGroup group({});
    for (int i = 0; i < 2; ++i) group.Post(pool, [&] { ended += Pause(kAnHour).ok() ? 0 : 1; });
  }
  EXPECT_EQ(ended, 2);
}

}  // namespace
}  // namespace weir
