// The autoscaler against a model of a job, in simulated time.
#include "coordinator/cluster/autoscaler.h"

#include <functional>

#include "tests/support/test_support.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr double kRowsPerSubtask = 1000;

class ModelJob {
 public:
  // `useful` is the most subtasks that share the work.
  explicit ModelJob(uint32_t start, bool tells_lag = true, uint32_t useful = 100)
      : parallelism(start), tells_lag_(tells_lag), useful_(useful) {
    autoscaler_.Restart(now_);
  }

  // Gives the parallelisms that were chosen meanwhile. `rate` takes the time in seconds.
  std::vector<uint32_t> Run(int seconds, const std::function<double(int)>& rate) {
    std::vector<uint32_t> chosen;
    for (int second = 0; second < seconds; ++second) {
      now_ += 1000;
      lag += rate(second);
      const double capacity = kRowsPerSubtask * std::min(parallelism, useful_);
      const double read = std::min(lag, capacity);
      lag -= read;
      totals_ = {.elapsed = totals_.elapsed + 1,
                 .busy = totals_.busy + (drains_buffers ? 1 : read / capacity),
                 .rows_read = totals_.rows_read + read,
                 .lag_rows = tells_lag_ ? lag : 0};
      if (now_ < autoscaler_.due()) continue;
      const auto decision = autoscaler_.Observe(now_, {{totals_}}, parallelism, available);
      if (!decision) continue;
      parallelism = chosen.emplace_back(decision->parallelism);
      totals_ = {};
      autoscaler_.Restart(now_);
    }
    return chosen;
  }
  std::vector<uint32_t> Run(int seconds, double rate) {
    return Run(seconds, [=](int /*second*/) { return rate; });
  }

  uint32_t parallelism;
  uint32_t available = 100;
  double lag = 0;
  bool drains_buffers = false;

 private:
  bool tells_lag_;
  uint32_t useful_;
  Autoscaler autoscaler_{{.mode = ScalingConfig::Mode::kAutoscaled,
                          .least = 2,
                          .most = 20,
                          .window = 30'000,
                          .stabilization = 10'000,
                          .catch_up = 300'000,
                          .scale_down_interval = 60'000}};
  JobLoad::Task totals_;
  Millis now_ = 0;
};

TEST(AutoscalerTest, FollowsAFivefoldLoadUpAndDownInFewSteps) {
  for (const bool tells_lag : {true, false}) {
    ModelJob job(3, tells_lag);
    EXPECT_THAT(job.Run(600, 2000), IsEmpty());
    EXPECT_LE(job.Run(1800, 10'000).size(), tells_lag ? 3 : 6);
    EXPECT_GE(job.parallelism, 12);
    EXPECT_EQ(job.lag, 0);
    EXPECT_THAT(job.Run(600, 2000), ElementsAre(testing::Le(4)));
  }
}

TEST(AutoscalerTest, DoesNotTakeTheDrainingOfBuffersForItsLimit) {
  ModelJob job(3);
  job.Run(1800, 10'000);
  job.drains_buffers = true;
  job.Run(45, 2000);
  job.drains_buffers = false;
  job.Run(600, 2000);
  EXPECT_LE(job.parallelism, 4);
}

TEST(AutoscalerTest, DoesNotFlapOnALoadThatSwings) {
  ModelJob job(2);
  const auto swinging = [](int second) { return second / 40 % 2 == 0 ? 6000 : 1500; };
  job.Run(600, swinging);
  EXPECT_THAT(job.Run(7200, swinging), IsEmpty());
}

TEST(AutoscalerTest, StaysWithinItsBoundsAndTheSlots) {
  ModelJob job(4);
  EXPECT_THAT(job.Run(600, 10), ElementsAre(2));
  job.available = 7;
  EXPECT_THAT(job.Run(600, 90'000), ElementsAre(7));
  job.available = 100;
  EXPECT_THAT(job.Run(600, 90'000), ElementsAre(20));
}

TEST(AutoscalerTest, StopsAddingSubtasksThatDoNotHelp) {
  ModelJob job(2, /*tells_lag=*/false, /*useful=*/2);
  EXPECT_THAT(job.Run(1800, 5000), ElementsAre(3));
}

}  // namespace
}  // namespace weir
