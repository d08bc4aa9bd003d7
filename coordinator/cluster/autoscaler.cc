#include "coordinator/cluster/autoscaler.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace weir {
namespace {

constexpr int kSamplesPerWindow = 4;
// A task that is this busy is at its limit.
constexpr double kSaturation = 0.9;
// Rows may cost more or less than they did, so what the job has shown of itself is forgotten in time.
constexpr Millis kMemorySpan = 3'600'000;
// Of the throughput that more subtasks promised.
constexpr double kLeastGain = 0.1;

}  // namespace

void Autoscaler::Restart(Millis now) {
  samples_.clear();
  low_since_.reset();
  if (config_.mode == ScalingConfig::Mode::kAutoscaled) due_ = now + config_.stabilization;
}

Autoscaler::Measure Autoscaler::MeasureWindow() const {
  Measure measure;
  double lag_growth = 0;
  bool held_by_singleton = false;
  for (size_t index = 0; index < samples_.back().tasks.size(); ++index) {
    const JobLoad::Task& from = samples_.front().tasks[index];
    const JobLoad::Task& to = samples_.back().tasks[index];
    const double elapsed = to.elapsed - from.elapsed;
    if (elapsed <= 0) continue;
    const double busy = std::clamp((to.busy - from.busy) / elapsed, 0.0, 1.0);
    if (to.singleton) {
      held_by_singleton |= busy >= kSaturation;
    } else {
      measure.busy = std::max(measure.busy, busy);
    }
    measure.rate += (to.rows_read - from.rows_read) / elapsed;
    lag_growth += (to.lag_rows - from.lag_rows + to.missed_rows - from.missed_rows) / elapsed;
    measure.lag_rows += to.lag_rows;
  }
  const double catching_up =
      config_.catch_up == 0 ? 0 : measure.lag_rows * 1000 / static_cast<double>(config_.catch_up);
  // More subtasks cannot help a task that has only one.
  measure.demand = held_by_singleton ? measure.rate : std::max(0.0, measure.rate + lag_growth + catching_up);
  return measure;
}

// Rates are those of the sources, which read little while a task works off full buffers. So the best one
// counts, unless a scale-down that relied on it has led to the limit.
void Autoscaler::NoteSaturation(const Memory& limit) {
  const bool stands = saturated_ && limit.at - saturated_->at <= kMemorySpan && !scaled_down_;
  if (!stands || limit.rate / limit.parallelism >= saturated_->rate / saturated_->parallelism) saturated_ = limit;
  scaled_down_ = false;
}

// Buffers can hide a limit until it is reached, so that a job looks idle with barely enough subtasks. It
// is not trusted to do more with each than it did at its limit, or it would go down and up for ever.
double Autoscaler::WorkOf(const Measure& measure, uint32_t parallelism, Millis now) {
  const double busy_subtasks = measure.busy * parallelism;
  if (measure.rate <= 0) return busy_subtasks;
  const double work = busy_subtasks * measure.demand / measure.rate;
  if (measure.busy >= kSaturation) NoteSaturation({now, parallelism, measure.rate / measure.busy});
  if (!saturated_ || now - saturated_->at > kMemorySpan) return work;
  const double by_limit = measure.demand * saturated_->parallelism / saturated_->rate;
  return std::max(work, std::min(by_limit, config_.target * parallelism));
}

// As when all rows have one key, or the machines have no more cores.
bool Autoscaler::LastScaleUpWasInVain(const Measure& measure, uint32_t parallelism, Millis now) const {
  if (!before_scale_up_ || now - before_scale_up_->at > kMemorySpan) return false;
  const double promised = (static_cast<double>(parallelism) / before_scale_up_->parallelism) - 1;
  return promised > 0 && measure.rate < before_scale_up_->rate * (1 + (kLeastGain * promised));
}

std::optional<Autoscaler::Decision> Autoscaler::Observe(Millis now, JobLoad load, uint32_t parallelism,
                                                        uint32_t available) {
  due_ = now + std::max<Millis>(config_.window / kSamplesPerWindow, 1);
  // Tasks report for the first time at different moments.
  if (!samples_.empty() && samples_.back().tasks.size() != load.tasks.size()) samples_.clear();
  // A window that is shorter than the heartbeats grows until it has news.
  const auto same_time = [](const JobLoad::Task& a, const JobLoad::Task& b) { return a.elapsed == b.elapsed; };
  if (!samples_.empty() && std::ranges::equal(load.tasks, samples_.back().tasks, same_time)) return std::nullopt;
  samples_.push_back(std::move(load));
  if (samples_.size() <= kSamplesPerWindow) return std::nullopt;
  const Measure measure = MeasureWindow();
  samples_.pop_front();

  const double work = WorkOf(measure, parallelism, now);
  const double utilization = work / parallelism;
  const auto needed =
      static_cast<uint32_t>(std::clamp<double>(std::ceil((work / config_.target) - 1e-6), config_.least, config_.most));
  const auto decide = [&](uint32_t chosen) {
    return Decision{chosen, fmt::format("{:.0f}% busy, {:.0f} rows behind", measure.busy * 100, measure.lag_rows)};
  };

  const bool too_high =
      utilization > std::min(config_.target + config_.boundary, std::max(kSaturation, config_.target));
  if (!too_high) before_scale_up_.reset();
  if (too_high && std::min(needed, available) > parallelism && !LastScaleUpWasInVain(measure, parallelism, now)) {
    before_scale_up_ = Memory{now, parallelism, measure.rate};
    return decide(std::min(needed, available));
  }
  if (utilization >= config_.target - config_.boundary || needed >= parallelism) {
    low_since_.reset();
    return std::nullopt;
  }
  samples_while_low_ = low_since_ ? samples_while_low_ + 1 : 0;
  if (!low_since_) low_since_ = now;
  // At first the window still holds some of the load from before the fall.
  needed_while_low_ = samples_while_low_ > kSamplesPerWindow ? std::max(needed_while_low_, needed) : needed;
  if (now - *low_since_ < config_.scale_down_interval) return std::nullopt;
  scaled_down_ = true;
  return decide(needed_while_low_);
}

}  // namespace weir
