#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/operators/over/over.h"
#include "worker/operators/over/over_functions.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/event_time_order.h"

namespace weir {
namespace {

// Each key's rows come in order. It keeps those that a later frame can reach, and for folds over all
// earlier rows, only their state. A key's note is its RankCounts, and then any such state.
class OverInTime final : public Operator {
 public:
  OverInTime(OperatorContext& context, OverFunctions functions, RecentRows recent, TimerState* timers)
      : context_(context),
        spec_(context.spec.over()),
        functions_(std::move(functions)),
        recent_(std::move(recent)),
        timers_(timers),
        carries_(!spec_.frame().has_lower() && functions_.aggregates().all_plain_folds()),
        held_(context.input_types[0]),
        keys_(context.key_group_count) {}

  // Rows of equal time are peers, and a batch can end among them.
  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    if (spec_.order().empty()) return Compute(batch, out);
    const Column& time = batch.column(spec_.order(0).column());
    size_t complete = batch.size - 1;
    while (complete > 0 && MillisAt(time, complete - 1) == MillisAt(time, complete)) --complete;
    if (complete > 0) {
      held_.AppendBatch(batch.Slice(0, complete));
      WEIR_RETURN_IF_ERROR(Compute(held_.Finish(), out));
    }
    held_.AppendBatch(batch.Slice(complete, batch.size - complete));
    return OkStatus();
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    if (held_.size() > 0) WEIR_RETURN_IF_ERROR(Compute(held_.Finish(), out));
    return spec_.order().empty() ? OkStatus() : Forget(watermark);
  }
  Millis NextWakeUp() const override {
    return timers_ != nullptr && spec_.order().empty() ? timers_->earliest() : kMaxTime;
  }
  Status WakeUp(Millis now, Output& /*out*/) override { return Forget(now); }

 private:
  Status Compute(const Batch& batch, Output& out) {
    now_ = std::max(now_, WallMillis());
    times_.assign(batch.size, now_);
    if (!spec_.order().empty()) WEIR_RETURN_IF_ERROR(EventTimes(batch.column(spec_.order(0).column()), times_));
    keys_.Encode(batch, SpanOf(spec_.keys()));
    WEIR_RETURN_IF_ERROR(recent_.Load(keys_, batch, times_));
    const std::span<const RecentRows::Run> runs = recent_.runs();
    std::vector<RankCounts> counts(runs.size());
    for (size_t key = 0; key < runs.size(); ++key) {
      if (!recent_.note(key).empty()) counts[key] = Load<RankCounts>(recent_.note(key).data());
    }
    functions_.Arrange(recent_.rows(), runs, recent_.times(), counts);
    WEIR_ASSIGN_OR_RETURN(const std::vector<ColumnPtr> carried, carries_ ? FoldOnward() : std::vector<ColumnPtr>());
    Batch result = recent_.rows().Take(functions_.new_rows());
    WEIR_RETURN_IF_ERROR(functions_.AppendResults(
        recent_.rows(),
        [&](size_t index) -> StatusOr<ColumnPtr> {
          return carries_
                     ? carried[index]
                     : AggregateFrames(functions_.aggregates().calls()[index], recent_.rows(), functions_.frames());
        },
        result.columns));
    for (size_t key = 0; key < runs.size(); ++key) {
      const std::string_view counted(reinterpret_cast<const char*>(&counts[key]), sizeof(RankCounts));
      recent_.Keep(key, FirstNeeded(runs[key]), note_(counted, carries_ ? states_[key] : ""));
      if (timers_ != nullptr && runs[key].first == runs[key].first_new)
        timers_->Add(ExpiryOf(runs[key]), recent_.keys().group(key), recent_.keys()[key]);
    }
    return out.Emit(result);
  }

  // Gives the result of each aggregate, and leaves each key's new state in `states_`.
  StatusOr<std::vector<ColumnPtr>> FoldOnward() {
    const AggregateCalls& calls = functions_.aggregates();
    const GroupColumns empty = calls.EmptyGroups(1);
    EncodeRows(std::vector<ColumnPtr>(empty.begin(), empty.end()), 1, states_);
    std::vector<std::string_view> stored;
    std::vector<uint32_t> key_of_frame;
    std::vector<uint32_t> last_frames;
    for (const RecentRows::Run& run : recent_.runs()) {
      const size_t key = stored.size();
      stored.push_back(recent_.note(key).empty() ? states_[0] : recent_.note(key).substr(sizeof(RankCounts)));
      // Rows that were kept for LAG are already in the state.
      for (Range& frame : functions_.frames().subspan(key_of_frame.size(), run.end - run.first_new))
        frame = {run.first_new, frame.offset + frame.size - run.first_new};
      key_of_frame.insert(key_of_frame.end(), run.end - run.first_new, key);
      last_frames.push_back(key_of_frame.size() - 1);
    }
    Batch state = DecodeBatch(calls.state_type(), stored);
    const int64_t first_sequence = context_.state.NextSequence(recent_.rows().size);
    std::vector<uint32_t> all_frames;
    FirstRowNumbers(key_of_frame.size(), all_frames);
    std::vector<ColumnPtr> results;
    for (const BoundCall& call : calls.calls()) {
      const std::span own = std::span(state.columns).subspan(call.first_state, call.state_count);
      const std::vector<MutableColumnPtr> folded =
          FoldFrames(call, recent_.rows(), functions_.frames(), {own, key_of_frame, first_sequence});
      WEIR_ASSIGN_OR_RETURN(results.emplace_back(), call.function.fold->Result(folded, all_frames));
      for (size_t i = 0; i < own.size(); ++i) own[i] = folded[i]->Take(last_frames);
    }
    EncodeRows(state.columns, state.size, states_);
    return results;
  }

  uint32_t FirstNeeded(const RecentRows::Run& run) const {
    const v1::OverSpec::Frame& frame = spec_.frame();
    int64_t first = run.end;
    if (!carries_ && !functions_.aggregates().calls().empty()) {
      const std::span<const Millis> times = recent_.times().subspan(run.first, run.end - run.first);
      first = !frame.has_lower() ? run.first
              : frame.rows()
                  ? SaturatingAdd(run.end, frame.lower())
                  : run.first +
                        (std::ranges::lower_bound(times, SaturatingAdd(times.back(), frame.lower())) - times.begin());
    }
    return std::max<int64_t>(run.first, std::min(first, run.end - functions_.longest_lag()));
  }

  Millis ExpiryOf(const RecentRows::Run& run) const {
    return SaturatingAdd(recent_.times()[run.end - 1], 1 - spec_.frame().lower());
  }

  // Drops the keys whose rows have all left the RANGE.
  Status Forget(Millis now) {
    if (timers_ == nullptr) return OkStatus();
    return FireDueTimers(context_, *timers_, now, [&](const Keys& keys) {
      WEIR_RETURN_IF_ERROR(recent_.Load(keys, {}, {}));
      for (size_t key = 0; key < recent_.runs().size(); ++key) {
        const RecentRows::Run& run = recent_.runs()[key];
        const bool expired = run.first == run.end || ExpiryOf(run) <= now;
        expired ? recent_.Keep(key, run.end, "")
                : timers_->Add(ExpiryOf(run), recent_.keys().group(key), recent_.keys()[key]);
      }
      return OkStatus();
    });
  }

  OperatorContext& context_;
  const v1::OverSpec& spec_;
  OverFunctions functions_;
  RecentRows recent_;
  // Only if nothing but a bounded RANGE looks back.
  TimerState* timers_;
  const bool carries_;
  BatchBuilder held_;
  Millis now_ = kMinTime;
  Keys keys_;
  std::vector<Millis> times_;
  ByteRows states_;
  Concatenator note_;
};

}  // namespace

OperatorOr MakeOverInTime(OperatorContext& context) {
  const v1::OverSpec& spec = context.spec.over();
  const v1::OverSpec::Frame& frame = spec.frame();
  if (!frame.has_upper() || frame.upper() != 0 || frame.lower() > 0 || frame.lower() == INT64_MIN ||
      spec.order().empty() != (spec.order_kind() == v1::OverSpec::PROCESSING_TIME)) {
    return InvalidArgument("malformed job graph: this frame and order cannot be computed as rows arrive");
  }
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  WEIR_ASSIGN_OR_RETURN(OverFunctions functions, OverFunctions::Make(context));
  WEIR_ASSIGN_OR_RETURN(RecentRows recent, RecentRows::Make(context, key_type, functions.aggregates().state_type()));
  TimerState* timers = nullptr;
  if (!frame.rows() && frame.has_lower() && std::ssize(functions.aggregates().calls()) == spec.calls_size()) {
    WEIR_ASSIGN_OR_RETURN(timers, context.state.DeclareTimers("frame-ends", key_type));
  }
  SortKeyEncoder order = functions.order();
  auto over = std::make_unique<OverInTime>(context, std::move(functions), std::move(recent), timers);
  if (spec.order().empty()) return over;
  return InEventTimeOrder(context, {SpanOf(spec.keys()), spec.order(0).column(), std::move(order)}, std::move(over));
}

}  // namespace weir
