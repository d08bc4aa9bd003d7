#include "coordinator/sources/split_ledger.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "common/net/channel.h"

namespace weir {

Millis SplitLedger::Subtask::HoldsTimeAt() const {
  Millis held = lowest;
  for (const auto& [number, watermark] : on_their_way) held = std::min(held, watermark);
  return held;
}

void SplitLedger::OnReport(uint32_t subtask, const v1::ReaderReport& report) {
  if (subtask >= readers_.size() || last_) return;
  Subtask& reader = readers_[subtask];
  while (!reader.on_their_way.empty() && reader.on_their_way.front().first < report.received())
    reader.on_their_way.pop_front();
  reader.lowest = report.lowest_watermark();
  reader.highest = report.highest_watermark();
  for (const v1::Split& split : report.returned()) {
    if (const auto weight = reader.weights.extract(split.id())) reader.load -= weight.mapped();
    ++reader.unheard;
    returned_.emplace_back(SplitFromProto(split)).subtask = subtask;
    highest_returned_ = std::max(highest_returned_, returned_.back().watermark);
  }
}

News SplitLedger::BeginTurn() {
  News news = {.returned = std::exchange(returned_, {})};
  for (Subtask& reader : readers_) {
    reader.being_heard = std::exchange(reader.unheard, 0);
    if (rules_.shares_time) news.watermark = std::min(news.watermark, reader.HoldsTimeAt());
  }
  return news;
}

void SplitLedger::EndTurn(const Handout& handout) {
  owed_watermark_ = handout.last ? kMaxTime : handout.owed_watermark;
  last_ = handout.last;
  for (const std::string& warning : handout.warnings) readers_[0].due.add_warnings(warning);
  for (Subtask& reader : readers_) {
    reader.due.set_answered(reader.due.answered() + std::exchange(reader.being_heard, 0));
    for (const std::string& id : handout.recalls) {
      if (reader.weights.contains(id)) reader.due.add_recalls(id);
    }
  }
  for (const Split& split : handout.splits) Give(split);
}

void SplitLedger::Fail(const Status& error) { *readers_[0].due.mutable_failure() = ToFailure(error); }

SplitLedger::Subtask& SplitLedger::ChooseSubtask(const Split& split) {
  if (rules_.in_order) return readers_[0];
  if (split.subtask) return readers_[*split.subtask % readers_.size()];
  return *std::ranges::min_element(
      readers_, {}, [](const Subtask& reader) { return std::tuple(reader.load, reader.weights.size(), reader.idle); });
}

void SplitLedger::Give(const Split& split) {
  Subtask& reader = ChooseSubtask(split);
  // Its receivers might still take it for idle when another subtask's watermark has passed the split's rows.
  // Its report of a timeout may be on its way.
  const bool may_have_timed_out = rules_.has_idle_timeout && reader.standing;
  if ((std::exchange(reader.idle, false) || may_have_timed_out) && rules_.has_watermark && readers_.size() > 1) {
    for (Subtask& each : readers_) each.due.set_rouse(true);
  }
  reader.weights[split.id] = split.weight;
  reader.load += split.weight;
  if (!last_) reader.on_their_way.emplace_back(reader.sent++, split.watermark);
  SplitToProto(split, reader.due.add_splits());
}

void SplitLedger::LetVacantOnesIdle() {
  if (!rules_.lets_idle || owed_watermark_ != kMaxTime || last_) return;
  auto awake = std::ranges::count(readers_, false, &Subtask::idle);
  for (Subtask& reader : std::views::reverse(readers_)) {
    if (reader.idle || !reader.is_vacant() || (rules_.shares_time && awake == 1)) continue;
    reader.idle = true;
    --awake;
  }
}

// `holds` has HoldsTimeAt() of each subtask.
v1::ReaderOrders SplitLedger::StandingOrders(size_t subtask, const std::vector<Millis>& holds) const {
  v1::ReaderOrders orders;
  orders.set_subtask(subtask);
  orders.set_last(last_);
  orders.set_idle(readers_[subtask].idle && !last_);
  if (orders.idle() || last_) return orders;
  orders.set_incomplete(owed_watermark_ != kMaxTime);
  Millis limit = owed_watermark_;
  Millis highest = highest_returned();
  for (size_t other = 0; rules_.shares_time && rules_.has_watermark && other < readers_.size(); ++other) {
    if (other == subtask) continue;
    limit = std::min(limit, holds[other]);
    highest = std::max(highest, readers_[other].highest);
  }
  if (limit != kMaxTime) {
    orders.set_watermark_limit(limit);
  } else if (highest != kMinTime) {
    orders.set_highest_watermark(highest);
  }
  return orders;
}

std::vector<v1::ReaderOrders> SplitLedger::TakeOrders() {
  LetVacantOnesIdle();
  std::vector<Millis> holds;
  holds.reserve(readers_.size());
  for (const Subtask& reader : readers_) holds.push_back(reader.HoldsTimeAt());
  std::vector<v1::ReaderOrders> all;
  for (size_t subtask = 0; subtask < readers_.size(); ++subtask) {
    Subtask& reader = readers_[subtask];
    const v1::ReaderOrders standing = StandingOrders(subtask, holds);
    const bool stand_as_before =
        reader.standing && reader.standing->SerializeAsString() == standing.SerializeAsString();
    if (stand_as_before && reader.due.ByteSizeLong() == 0) continue;
    reader.standing = standing;
    all.emplace_back(std::exchange(reader.due, v1::ReaderOrders())).MergeFrom(standing);
  }
  return all;
}

}  // namespace weir
