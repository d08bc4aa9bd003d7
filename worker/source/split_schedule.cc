#include "worker/source/split_schedule.h"

#include <algorithm>

#include "common/base/utf8.h"

namespace weir {
namespace {

// A smaller lag may be only the markers of transactions, which are not worth a wait.
constexpr uint64_t kBacklogRows = 1000;

}  // namespace

Split Cursor::Remaining() const {
  Split rest = split;
  if (!reader) return rest;
  Split now = reader->Remaining();
  rest.position = std::move(now.position);
  rest.weight = now.weight;
  return rest;
}

SplitSchedule::SplitSchedule(const SourceTraits& traits, const v1::SourceSpec& spec, Reader& reader,
                             std::function<void()> wake)
    : traits_(traits), spec_(spec), reader_(reader), wake_(std::move(wake)) {}

void SplitSchedule::Add(Split split) {
  const size_t number = next_number_++;
  numbers_[split.id] = number;
  first_weight_ += split.weight;
  weight_ += split.weight;
  MakeReady(cursors_[number] = {.split = std::move(split), .number = number});
}

Split SplitSchedule::Remove(Cursor& cursor) {
  Split rest = cursor.Remaining();
  const size_t number = cursor.number;
  Dequeue(cursor);
  weight_ -= cursor.split.weight;
  numbers_.erase(cursor.split.id);
  open_.erase(number);
  incomplete_.erase(number);
  cursors_.erase(number);
  return rest;
}

Cursor* SplitSchedule::Find(const std::string& id) {
  const auto found = numbers_.find(id);
  return found != numbers_.end() ? &cursors_.at(found->second) : nullptr;
}

// The split that is furthest behind comes first. Without watermarks, splits that end are read one after another, and
// endless ones in turn.
void SplitSchedule::MakeReady(Cursor& cursor) {
  if (spec_.has_watermark() && !traits_.in_order) {
    cursor.rank = cursor.split.watermark;
  } else {
    cursor.rank = traits_.bounded || traits_.in_order ? 0 : next_turn_++;
  }
  ready_.emplace(cursor.rank, cursor.number);
}

void SplitSchedule::Dequeue(const Cursor& cursor) {
  ready_.erase({cursor.rank, cursor.number});
  waiting_.erase({cursor.rank, cursor.number});
}

void SplitSchedule::WakeUp(int64_t now_us) {
  while (!waiting_.empty() && waiting_.begin()->first <= now_us)
    MakeReady(cursors_.at(waiting_.extract(waiting_.begin()).value().second));
  for (const size_t number : calls_.Take()) {
    const auto called = cursors_.find(number);
    if (called != cursors_.end() && waiting_.erase({called->second.rank, number}) > 0) MakeReady(called->second);
  }
}

Cursor* SplitSchedule::Next() {
  if (ready_.empty() || (traits_.in_order && !waiting_.empty())) return nullptr;
  return &cursors_.at(ready_.begin()->second);
}

Status SplitSchedule::BeginRead(Cursor& cursor) {
  Dequeue(cursor);
  if (cursor.reader) return OkStatus();
  if (open_.size() == traits_.most_open_splits) WEIR_RETURN_IF_ERROR(CloseFurthestAhead());
  WEIR_ASSIGN_OR_RETURN(cursor.reader, reader_.Open(cursor.split));
  cursor.reader->WakeWith([this, number = cursor.number] {
    calls_.Add(number);
    wake_();
  });
  open_.insert(cursor.number);
  return OkStatus();
}

Status SplitSchedule::CloseFurthestAhead() {
  const auto ahead =
      std::ranges::max_element(open_, {}, [&](size_t number) { return cursors_.at(number).split.watermark; });
  Cursor& cursor = cursors_.at(*ahead);
  weight_ -= cursor.split.weight;
  cursor.split = cursor.Remaining();
  weight_ += cursor.split.weight;
  open_.erase(ahead);
  return std::exchange(cursor.reader, nullptr)->Suspend();
}

void SplitSchedule::NotePace(const Cursor& cursor, ReadResult::Pace pace) {
  incomplete_.erase(cursor.number);
  if (pace == ReadResult::Pace::kIncomplete) incomplete_.insert(cursor.number);
}

void SplitSchedule::EndRead(Cursor& cursor, const ReadResult& result) {
  const bool is_behind = result.pace == ReadResult::Pace::kBehind;
  const bool had_rows = result.batch.size > 0;
  cursor.was_read = true;
  cursor.caught_up |= !is_behind || (had_rows && cursor.lag == 0);
  if (had_rows || is_behind || result.ready_at_us == 0) cursor.dry_since_us = INT64_MAX;
  if (result.ready_at_us == 0) return MakeReady(cursor);
  if (!is_behind) cursor.dry_since_us = std::min(cursor.dry_since_us, SteadyMicros());
  cursor.rank = result.ready_at_us;
  waiting_.emplace(cursor.rank, cursor.number);
}

int64_t SplitSchedule::IdleAtUs(const Cursor& cursor) const {
  return spec_.idle_timeout_ms() == 0 ? INT64_MAX : SaturatingAdd(cursor.dry_since_us, spec_.idle_timeout_ms() * 1000);
}

Millis SplitSchedule::LowestWatermark(int64_t now_us) const {
  if (!incomplete_.empty() || (traits_.in_order && cursors_.size() > 1)) return kMinTime;
  Millis lowest = ready_.empty() ? kMaxTime : cursors_.at(ready_.begin()->second).split.watermark;
  for (const auto& [ready_at, number] : waiting_) {
    const Cursor& cursor = cursors_.at(number);
    if (IdleAtUs(cursor) > now_us) lowest = std::min(lowest, cursor.split.watermark);
  }
  return lowest;
}

Millis SplitSchedule::BusyWatermark() const {
  Millis lowest = ready_.empty() ? kMaxTime : cursors_.at(ready_.begin()->second).split.watermark;
  for (const auto& [ready_at, number] : waiting_) {
    const Cursor& cursor = cursors_.at(number);
    if (cursor.lag > kBacklogRows) lowest = std::min(lowest, cursor.split.watermark);
  }
  return lowest;
}

bool SplitSchedule::HasCaughtUp() const {
  const auto caught_up = [&](const auto& entry) { return cursors_.at(entry.second).caught_up; };
  return ready_.empty() && incomplete_.empty() && std::ranges::all_of(waiting_, caught_up);
}

bool SplitSchedule::AreIdle(int64_t now_us) const {
  const auto timed_out = [&](const auto& entry) { return IdleAtUs(cursors_.at(entry.second)) <= now_us; };
  return ready_.empty() && incomplete_.empty() && std::ranges::all_of(waiting_, timed_out);
}

int64_t SplitSchedule::NextEventUs(int64_t now_us) const {
  int64_t next = INT64_MAX;
  for (const auto& [ready_at, number] : waiting_) {
    const int64_t idle_at = IdleAtUs(cursors_.at(number));
    next = std::min({next, ready_at, idle_at > now_us ? idle_at : INT64_MAX});
  }
  return next;
}

void SplitSchedule::DescribeWeights(v1::OperatorMetrics& metrics) const {
  uint64_t left = weight_;
  for (const size_t number : open_)
    left += cursors_.at(number).reader->Remaining().weight - cursors_.at(number).split.weight;
  metrics.set_input_weight(std::max<uint64_t>(first_weight_, 1));
  metrics.set_input_weight_left(left);
}

void SplitSchedule::DescribeLaggard(int64_t now_us, v1::OperatorMetrics& metrics) const {
  const Cursor* slowest = nullptr;
  for (const auto& [number, cursor] : cursors_) {
    const bool is_slower = slowest == nullptr || cursor.split.watermark < slowest->split.watermark;
    if (is_slower && IdleAtUs(cursor) > now_us) slowest = &cursor;
  }
  if (slowest == nullptr) return;
  const Split& split = slowest->split;
  v1::OperatorMetrics::Laggard& laggard = *metrics.mutable_laggard();
  laggard.set_name(RepairUtf8(split.name.empty() ? fmt::format("the split '{}'", split.id) : split.name));
  if (split.watermark != kMinTime) laggard.set_watermark(split.watermark);
  if (slowest->dry_since_us < now_us) laggard.set_quiet_ms((now_us - slowest->dry_since_us) / 1000);
}

}  // namespace weir
