#include "worker/task/junction.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "worker/network/parcel.h"

namespace weir {
namespace {

size_t CountReaders(std::span<const RowRun> runs) {
  size_t count = 0;
  for (size_t run = 0; run < runs.size(); ++run) count += run == 0 || runs[run].reader != runs[run - 1].reader ? 1 : 0;
  return count;
}

}  // namespace

Junction::Junction(BufferPool& pool, size_t senders, std::span<InputGate* const> readers, const Type& row_type,
                   Barriers barriers, Awaited awaited)
    : awaited_(awaited), gate_(pool, /*batch_rows=*/0, [this] { Deal(); }, barriers), versions_(senders) {
  for (size_t sender = 0; sender < senders; ++sender) valve_.AddChannel(/*input=*/0);
  for (InputGate* gate : readers)
    readers_.push_back({gate, gate->AddJunction(row_type, [this] { DealIfStalled(); }, awaited)});
}

// The gate calls this again only once it has run dry, so feeders seldom meet at the lock.
void Junction::Deal() {
  const MutexLock lock(mutex_);
  dealt_at_us_.store(SteadyMicros(), std::memory_order_relaxed);
  while (true) {
    StatusOr<std::optional<InputGate::Arrival>> next = gate_.Lend();
    if (!next.ok()) return Fail(next.status());
    if (!*next) return;
    PassOn((*next)->channel, std::move((*next)->element));
  }
}

void Junction::DealIfStalled() {
  constexpr int64_t kStalledUs = 1'000'000;
  if (SteadyMicros() - dealt_at_us_.load(std::memory_order_relaxed) > kStalledUs) Deal();
}

void Junction::PassOn(size_t sender, Element element) {
  if (element.is_barrier()) return Announce(element);
  if (element.kind == Element::Kind::kVersionEnd) {
    versions_[sender] = element.version;
    element.version = std::ranges::min(versions_);
    if (std::exchange(version_, element.version) != element.version) Announce(element);
    return;
  }
  valve_.Note(sender, element);
  FollowValve();
  if (element.is_rows()) DealRows(sender, std::move(element));
}

void Junction::DealRows(size_t sender, Element rows) {
  if (!rows.runs.empty() && rows.runs.back().reader >= readers_.size())
    return Fail(Unavailable("another worker sent rows for a subtask that is not here"));
  const size_t takers = rows.runs.empty() ? readers_.size() : CountReaders(rows.runs);
  Element whole = {.batch = {.size = rows.batch.size}, .bytes = rows.bytes};
  auto free = [this, sender, buffers = rows.buffers, bytes = rows.bytes] { gate_.TakeBack(sender, buffers, bytes); };
  whole.parcel = std::make_shared<Parcel>(std::move(rows), takers, std::move(free));
  std::span<const RowRun> runs = whole.parcel->runs();
  if (runs.empty()) return Announce(whole);
  while (!runs.empty()) {
    Element share = {.parcel = whole.parcel};
    const uint32_t reader = runs.front().reader;
    size_t own = 0;
    for (; own < runs.size() && runs[own].reader == reader; ++own) {
      share.batch.size += runs[own].count;
      share.bytes += runs[own].bytes;
    }
    share.own_runs = runs.first(own);
    runs = runs.subspan(own);
    readers_[reader].gate->Receive(readers_[reader].channel, std::move(share), /*backlog=*/0);
  }
}

// A watermark also tells that the junction has a say in time again. It may be lower than the last, as a sender's may be
// that was idle.
void Junction::FollowValve() {
  if (valve_.ended()) {
    if (!std::exchange(ended_, true)) Announce({.kind = Element::Kind::kEnd});
    return;
  }
  const bool idle = valve_.idle();
  if (const Millis watermark = valve_.watermark(); watermark != watermark_ || (idle_ && !idle))
    AnnounceWatermark(watermark);
  if (idle && !std::exchange(idle_, true)) Announce({.kind = Element::Kind::kIdle});
}

// The lowest of many senders can rise with every buffer, and would cut a reader's rows into as many small batches.
// Where its place among the rows is left to chance anyway, a reader that is behind gets one for each round of senders.
void Junction::AnnounceWatermark(Millis watermark) {
  const bool only_rises = watermark > watermark_ && !idle_;
  const bool replaces = last_may_go_ && only_rises && replacements_ < valve_.size();
  Announce({.kind = Element::Kind::kWatermark, .supersedes_past_rows = replaces, .watermark = watermark});
  replacements_ = replaces ? replacements_ + 1 : 0;
  last_may_go_ = only_rises && awaited_ != Awaited::kSameWatermark && valve_.active_count() > 1;
  watermark_ = watermark;
  idle_ = false;
}

void Junction::Announce(const Element& element) const {
  for (const Reader& reader : readers_) reader.gate->Receive(reader.channel, element, /*backlog=*/0);
}

void Junction::Fail(const Status& status) const {
  for (const Reader& reader : readers_) reader.gate->Fail(status);
}

}  // namespace weir
