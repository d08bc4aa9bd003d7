// Pairs are emitted as their second row arrives. A row stays until no row that it could match is
// expected, and only then is it shown alone. A late row still meets the rows that are left.
#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <vector>

#include "worker/operators/join/map_prober.h"
#include "worker/operators/registry.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {
namespace {

struct IntervalSide {
  uint32_t time_column = 0;
  // A row at time t matches those of the other side from t + earliest to t + latest.
  Millis earliest = 0;
  Millis latest = 0;
  // key -> (time, sequence) -> (matches, row).
  MapState* rows = nullptr;
  TimerState* timers = nullptr;
  // Timers are rounded up to a multiple of this, so that rows share them.
  Millis timer_step = 1;

  // One past the last match, as rows exactly at the watermark are common.
  Millis ExpiryOf(Millis time) const { return SaturatingAdd(time, latest + 1); }
};

Millis TimeOf(const MapItem& item) { return LoadOrdered(item.key().data()); }
std::string_view RowOf(const MapItem& item) { return item.value().substr(OrderedBytes::kSize); }

// For a MapProber. Reads only the times that some probing row can match, and seeks past the others.
class IntervalReader {
 public:
  // `times` are those of the rows that probe from the side `own`.
  IntervalReader(const IntervalSide& own, std::span<const Millis> times) : own_(own), times_(times) {}

  StateMap::Iterator First(const StateMap& map, Rows probing_rows) {
    ahead_.clear();
    for (const uint32_t row : probing_rows) ahead_.push_back(times_[row]);
    std::ranges::sort(ahead_, std::greater());
    return Wanted(map, map.LowerBound(OrderedBytes(FirstMatchOf(ahead_.back()))));
  }
  StateMap::Iterator Next(const StateMap& map, StateMap::Iterator item) {
    item = Wanted(map, ++item);
    if (item == map.end() || TimeOf(**item) >= FirstMatchOf(ahead_.back())) return item;
    return Wanted(map, map.LowerBound(OrderedBytes(FirstMatchOf(ahead_.back()))));
  }
  static void Unpack(StateMap& map, const MapItem& item, PairJoiner& joiner) {
    joiner.AddToBlock({RowOf(item), &map, &item});
  }
  Range CandidatesOf(uint32_t row, std::span<const StoredRow> block, Range of_key) const {
    const auto time_of = [](const StoredRow& stored) { return TimeOf(*stored.item); };
    const std::span<const StoredRow> rows = block.subspan(of_key.offset, of_key.size);
    const auto first = std::ranges::lower_bound(rows, FirstMatchOf(times_[row]), {}, time_of);
    const auto end = std::ranges::upper_bound(first, rows.end(), LastMatchOf(times_[row]), {}, time_of);
    return {static_cast<uint32_t>(first - block.begin()), static_cast<uint32_t>(end - first)};
  }

 private:
  Millis FirstMatchOf(Millis time) const { return SaturatingAdd(time, own_.earliest); }
  Millis LastMatchOf(Millis time) const { return SaturatingAdd(time, own_.latest); }

  // `item`, or the end if it is past the matches of all rows.
  StateMap::Iterator Wanted(const StateMap& map, StateMap::Iterator item) {
    if (item == map.end()) return item;
    while (!ahead_.empty() && LastMatchOf(ahead_.back()) < TimeOf(**item)) ahead_.pop_back();
    return ahead_.empty() ? map.end() : item;
  }

  const IntervalSide& own_;
  const std::span<const Millis> times_;
  // The times of the key's probing rows whose matches have not been passed, the earliest last.
  std::vector<Millis> ahead_;
};

class IntervalJoin final : public Operator {
 public:
  IntervalJoin(OperatorContext& context, PairJoiner joiner, const std::array<IntervalSide, 2>& sides)
      : context_(context),
        processing_time_(context.spec.interval_join().processing_time()),
        joiner_(std::move(joiner)),
        sides_(sides),
        maps_{FoundMaps(context.state, *sides[kLeftSide].rows), FoundMaps(context.state, *sides[kRightSide].rows)},
        keys_(context.key_group_count),
        by_key_(context.key_group_count) {}

  Status Process(int side, const Batch& batch, Output& out) override {
    const IntervalSide& own = sides_[side];
    if (processing_time_) {
      times_.assign(batch.size, WallMillis());
    } else {
      WEIR_RETURN_IF_ERROR(EventTimes(batch.column(own.time_column), times_));
    }
    keys_.Encode(batch, joiner_.shape().keys(side));
    by_key_.Build(keys_);

    joiner_.Begin(side, batch, out);
    WEIR_RETURN_IF_ERROR(MapProber::Run(joiner_, by_key_, maps_[1 - side], IntervalReader(own, times_)));
    return Keep(side, batch, out);
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    return processing_time_ && watermark != kMaxTime ? OkStatus() : Expire(watermark, out);
  }

  Millis OutputWatermark(Millis input_watermark) const override {
    if (processing_time_ || input_watermark == kMaxTime) return input_watermark;
    return SaturatingAdd(input_watermark, -1 - std::max({Millis{0}, sides_[0].latest, sides_[1].latest}));
  }

  Millis NextWakeUp() const override {
    return processing_time_ ? std::min(sides_[0].timers->earliest(), sides_[1].timers->earliest()) : kMaxTime;
  }
  Status WakeUp(Millis now, Output& out) override { return processing_time_ ? Expire(now, out) : OkStatus(); }

 private:
  Status Keep(int side, const Batch& batch, Output& out) {
    const IntervalSide& own = sides_[side];
    const Millis now = processing_time_ ? times_[0] : context_.watermark;
    EncodeRows(batch.columns, batch.size, rows_);
    WEIR_RETURN_IF_ERROR(maps_[side].Find(by_key_.keys(), Access::kAppend));
    for (size_t key = 0; key < by_key_.size(); ++key) {
      const bool can_match = !joiner_.shape().HasNullKey(side, batch, by_key_.rows(key)[0]);
      Millis last_timer = kMinTime;
      for (const uint32_t row : by_key_.rows(key)) {
        const int64_t matches = joiner_.probe_matches(row);
        const Millis expiry = own.ExpiryOf(times_[row]);
        if (!can_match || expiry <= now) {
          if (can_match && matches == 0 && times_[row] < now) {
            context_.dropped.Late(side, batch, row);
            if (joiner_.shape().ShowsAlone(side, 0)) context_.dropped.NoteUnmatched();
          }
          WEIR_RETURN_IF_ERROR(joiner_.EmitAlone(side, rows_[row], matches, out));
          continue;
        }
        own.rows->Add(maps_[side][key],
                      item_key_(OrderedBytes(times_[row]), OrderedBytes(context_.state.NextSequence())),
                      item_value_(OrderedBytes(matches), rows_[row]));
        const Millis timer = SaturatingAdd(expiry, FloorMod(-expiry, own.timer_step));
        if (timer != std::exchange(last_timer, timer))
          own.timers->Add(timer, by_key_.keys().group(key), by_key_.keys()[key]);
      }
    }
    return joiner_.Flush(out);
  }

  Status Expire(Millis now, Output& out) {
    for (const int side : {kLeftSide, kRightSide}) {
      const auto expire = [&](const Keys& keys, std::span<const Millis> times) {
        return ExpireKeys(side, keys, times, now, out);
      };
      WEIR_RETURN_IF_ERROR(FireDueTimers(context_, *sides_[side].timers, now, expire));
    }
    return joiner_.Flush(out);
  }

  // If the turn pauses, the keys that are not through get their timers back. A later time would not do, as a restore
  // may go on from an earlier watermark.
  Status ExpireKeys(int side, const Keys& keys, std::span<const Millis> times, Millis now, Output& out) {
    const IntervalSide& own = sides_[side];
    WEIR_RETURN_IF_ERROR(maps_[side].Find(keys, Access::kRead));
    size_t expired = 0;
    const auto expire = [&](StateMap::Iterator item) -> StatusOr<bool> {
      if (own.ExpiryOf(TimeOf(**item)) > now) return false;
      if (++expired % (context_.batch_rows + 1) == 0) {
        WEIR_RETURN_IF_ERROR(CheckCancelled());
        if (context_.turn.ShouldPause()) return false;
      }
      WEIR_RETURN_IF_ERROR(joiner_.EmitAlone(side, RowOf(**item), LoadOrdered((*item)->value().data()), out));
      return true;
    };
    for (size_t key = 0; key < keys.size(); ++key) {
      if (!context_.turn.paused()) WEIR_RETURN_IF_ERROR(maps_[side].EraseWhile(key, "", expire));
      if (context_.turn.paused()) own.timers->Add(times[key], keys.group(key), keys[key]);
    }
    return OkStatus();
  }

  OperatorContext& context_;
  const bool processing_time_;
  PairJoiner joiner_;
  const std::array<IntervalSide, 2> sides_;
  std::array<FoundMaps, 2> maps_;

  Keys keys_;
  RowsByKey by_key_;
  ByteRows rows_;
  std::vector<Millis> times_;
  Concatenator item_key_;
  Concatenator item_value_;
};

}  // namespace

OperatorOr MakeIntervalJoin(OperatorContext& context) {
  const v1::IntervalJoinSpec& spec = context.spec.interval_join();
  WEIR_ASSIGN_OR_RETURN(PairJoiner joiner, PairJoiner::Make(context, spec.condition(), PairJoiner::Alone::kNone));
  // Far beyond the span of all timestamps, yet safe to add and subtract.
  constexpr Millis kWidest = kMaxTime / 4;
  const Millis lower = std::clamp(spec.lower_ms(), -kWidest, kWidest);
  const Millis upper = std::clamp(spec.upper_ms(), -kWidest, kWidest);
  std::array<IntervalSide, 2> sides = {IntervalSide{spec.left_time(), -upper, -lower},
                                       IntervalSide{spec.right_time(), lower, upper}};
  const Type& key_type = joiner.shape().key_type();
  for (const int side : {kLeftSide, kRightSide}) {
    IntervalSide& own = sides[side];
    if (!spec.processing_time()) WEIR_RETURN_IF_ERROR(context.CheckTimeColumn(side, own.time_column));
    const StateLayout layout = {.key = {part::Keys(key_type)},
                                .item_key = {part::Number(), part::Number()},
                                .value = {part::Number(), part::Row(context.input_types[side])},
                                .input = side};
    WEIR_ASSIGN_OR_RETURN(own.rows,
                          context.state.DeclareMaps({JoinShape::TableName(side, "timed-rows"), key_type, layout}));
    WEIR_ASSIGN_OR_RETURN(own.timers, context.state.DeclareTimers(JoinShape::TableName(side, "expiries"), key_type));
    // A row that may be shown alone must leave on time. Any other may linger.
    if (!joiner.shape().CountsMatches(side)) own.timer_step = std::max<Millis>(1, (upper - lower) / 2);
  }
  return std::make_unique<IntervalJoin>(context, std::move(joiner), sides);
}

}  // namespace weir
