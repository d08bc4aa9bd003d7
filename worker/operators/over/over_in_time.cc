#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/operators/over/kept_rows.h"
#include "worker/operators/over/over.h"
#include "worker/operators/rows/due_timers.h"
#include "worker/operators/rows/event_time_order.h"
#include "worker/operators/rows/part_size.h"

namespace weir {
namespace {

using Mode = KeptRows::Mode;
using Run = KeptRows::Run;

// Each key's rows come in order, and each frame ends at its row or that one's last peer.
class OverInTime final : public Operator {
 public:
  OverInTime(OperatorContext& context, OverFunctions functions, DistinctFrames distinct)
      : context_(context),
        spec_(context.spec.over()),
        functions_(std::move(functions)),
        heeds_peers_(!spec_.order().empty() && (!spec_.frame().rows() || functions_.has_ranks())),
        distinct_(std::move(distinct)),
        held_(context.input_types[0]),
        keys_(context.key_group_count) {}

  Status DeclareTables(const Type& key_type) {
    WEIR_ASSIGN_OR_RETURN(kept_, KeptRows::Make(context_, key_type, functions_, distinct_));
    const v1::OverSpec::Frame& frame = spec_.frame();
    if (!frame.rows() && frame.has_lower() && std::ssize(functions_.aggregates().calls()) == spec_.calls_size()) {
      WEIR_ASSIGN_OR_RETURN(timers_, context_.state.DeclareTimers("frame-ends", key_type));
    }
    return OkStatus();
  }

  // Rows of equal time are peers, and a batch can end among them.
  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    if (!heeds_peers_) return Compute(batch, out);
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
    kept_->Begin(keys_, batch, times_);
    const bool gathers = functions_.Uses(FrameMethod::kGather);
    while (true) {
      WEIR_ASSIGN_OR_RETURN(const bool has_round, kept_->NextRound(gathers ? part_size_.get() : SIZE_MAX));
      if (!has_round) return OkStatus();
      Batch output = batch.Take(kept_->new_rows());
      WEIR_ASSIGN_OR_RETURN(const std::vector<ColumnPtr> results, ComputeRound(output));
      output.columns.insert(output.columns.end(), results.begin(), results.end());
      if (gathers) part_size_.Note(output.size, output.DeepBytes());
      WEIR_RETURN_IF_ERROR(out.Emit(output));
    }
  }

  // Drops the keys whose rows have all left the RANGE.
  Status Forget(Millis now) {
    if (timers_ == nullptr) return OkStatus();
    return FireDueTimers(context_, *timers_, now, [&](const Keys& keys) {
      const Millis start = now == kMaxTime ? kMaxTime : SaturatingAdd(now, spec_.frame().lower());
      WEIR_RETURN_IF_ERROR(
          kept_->BeginClosing(keys, start, [&](size_t key, Millis latest) { ForgetLater(key, latest); }));
      while (true) {
        WEIR_ASSIGN_OR_RETURN(const bool has_round, kept_->NextRound(SIZE_MAX));
        if (!has_round) return OkStatus();
        WEIR_RETURN_IF_ERROR(ComputeRound(BatchBuilder(context_.input_types[0]).Finish()).status());
      }
    });
  }

  void ForgetLater(size_t key, Millis latest) {
    timers_->Add(SaturatingAdd(latest, 1 - spec_.frame().lower()), kept_->keys().group(key), kept_->keys()[key]);
  }

  // Gives a column for each call, for the round's new rows, and keeps what later rows need.
  StatusOr<std::vector<ColumnPtr>> ComputeRound(const Batch& fresh) {
    const std::span<Run> runs = kept_->runs();
    FindFrames(fresh);
    const bool has_folds = kept_->mode() != Mode::kWhole;
    if (has_folds) LoadFolds();
    const auto aggregate = [&](size_t index) { return Aggregate(functions_.aggregates().calls()[index]); };
    const auto find_neighbours = [&](uint32_t column, int64_t distance) { return FindNeighbours(column, -distance); };
    WEIR_ASSIGN_OR_RETURN(std::vector<ColumnPtr> results,
                          functions_.Results(fresh, ranks_, aggregate, find_neighbours));
    if (has_folds) EncodeRows(next_folds_, runs.size(), encoded_folds_);
    for (size_t i = 0; i < runs.size(); ++i) {
      kept_->Keep(runs[i], has_folds ? encoded_folds_[i] : "");
      if (timers_ != nullptr && runs[i].is_new && !runs[i].closes)
        ForgetLater(runs[i].key, kept_->times()[runs[i].end - 1]);
    }
    return results;
  }

  // Also ranks the new rows, and settles what each run keeps.
  void FindFrames(const Batch& fresh) {
    const v1::OverSpec::Frame& frame = spec_.frame();
    if (heeds_peers_) functions_.order().Encode(fresh, sort_keys_);
    frames_.clear();
    run_of_frame_.clear();
    row_frames_.clear();
    last_frames_.clear();
    ranks_.Clear();
    for (Run& run : kept_->runs()) {
      const size_t first_key = row_frames_.size();
      const auto sort_key = [&](uint32_t row) { return sort_keys_[first_key + row - run.first_new]; };
      ranks_.BeginPartition(run.counts);
      uint32_t start = run.head;
      for (uint32_t first = run.first_new, end = first; first < run.end; first = end) {
        for (++end; heeds_peers_ && end < run.end && sort_key(end) == sort_key(first);) ++end;
        for (uint32_t row = first; row < end; ++row) {
          ranks_.AddRow(/*is_peer=*/row != first);
          start = FrameStart(run, row, first, start);
          row_frames_.push_back(frames_.size());
          frames_.push_back(RangeBetween(start, frame.rows() ? row + 1 : end));
        }
      }
      run.counts = ranks_.counts();
      if (frame.rows() && run.end > run.first_new) start = FrameStart(run, run.end, run.end, start);
      run.first_kept = std::max(run.first_kept, start);
      if (kept_->mode() == Mode::kWhole) continue;
      last_frames_.push_back(frames_.size());
      frames_.push_back(RangeBetween(frame.has_lower() ? run.first_kept : start, run.end));
      run_of_frame_.resize(frames_.size(), last_frames_.size() - 1);
    }
  }

  // `previous` is that of the row before. The row may be the one that is going to come next.
  uint32_t FrameStart(const Run& run, uint32_t row, uint32_t first_peer, uint32_t previous) const {
    const v1::OverSpec::Frame& frame = spec_.frame();
    if (!frame.has_lower() || functions_.aggregates().calls().empty()) return run.head;
    if (frame.rows()) return run.head + std::max<int64_t>(0, run.window.size + (row - run.first_new) + frame.lower());
    if (frame.lower() == 0) return first_peer;
    const std::span<const Millis> times = kept_->times();
    const Millis earliest = SaturatingAdd(times[row], frame.lower());
    // The clock can have gone back since the unread rows came, but they stay in the frame.
    for (const uint32_t limit = run.unread > 0 ? run.first_new : row; previous < limit && times[previous] < earliest;)
      ++previous;
    return previous;
  }

  // Each run's note, and then for each run the rows between its head and its new rows.
  void LoadFolds() {
    const std::span<const Run> runs = kept_->runs();
    std::vector<std::string_view> stored(2 * runs.size());
    Merges marked;
    keys_.Clear();
    for (uint32_t i = 0; i < runs.size(); ++i) {
      stored[i] = runs[i].noted;
      stored[runs.size() + i] = runs[i].marked;
      if (!runs[i].marked.empty()) marked.Add(i, runs.size() + i);
      if (functions_.Uses(FrameMethod::kSlide)) kept_->AddOwner(runs[i], keys_);
    }
    if (kept_->mode() == Mode::kRunning) stored.resize(runs.size());
    folds_ = functions_.DecodeStates(std::move(stored));
    functions_.aggregates().Merge(folds_, Shared(folds_), marked.from, marked.to);
    next_folds_ = Shared(functions_.aggregates().EmptyGroups(runs.size()));
  }

  StatusOr<ColumnPtr> Aggregate(const BoundCall& call) {
    const Batch& rows = kept_->rows();
    const bool merges = MethodOf(call) == FrameMethod::kMerge;
    if (kept_->mode() == Mode::kWhole)
      return merges ? ResultsOf(call, FoldFrames(call, rows, frames_), frames_.size())
                    : GatherFrames(call, rows, frames_);
    WEIR_ASSIGN_OR_RETURN(const FoldColumns folded, merges ? MergeParts(call) : MoveDistinct(call));
    for (size_t i = 0; i < folded.size(); ++i) next_folds_[call.first_state + i] = folded[i]->Take(last_frames_);
    return call.function.fold->Result(folded, row_frames_);
  }

  // A frame is its part of the head, the rows that were not read, and its part of the new rows. In the place of a run's
  // last frame comes its next note: the old one and all the new rows.
  FoldColumns MergeParts(const BoundCall& call) {
    const std::span<const Run> runs = kept_->runs();
    const bool slides = kept_->mode() == Mode::kSliding;
    std::vector<Range> heads(frames_.size());
    std::vector<Range> tails(frames_.size());
    std::vector<uint32_t> carried(frames_.size());
    for (size_t i = 0; i < frames_.size(); ++i) {
      const uint32_t run = run_of_frame_[i];
      const uint32_t first_new = runs[run].first_new;
      const bool is_note = i == last_frames_[run];
      const uint32_t start = is_note ? first_new : frames_[i].offset;
      heads[i] = RangeBetween(std::min(start, first_new), first_new);
      tails[i] = RangeBetween(std::max(start, first_new), EndOf(frames_[i]));
      carried[i] = slides && !is_note ? runs.size() + run : run;
    }
    const Batch& rows = kept_->rows();
    FoldColumns folded =
        FoldFrames(call, rows, tails, {Shared(StateOf(call, folds_)), carried, context_.state.NextSequence(rows.size)});
    // The head came before all that state has summed up.
    if (slides)
      MergeEach(call, folded, FoldFrames(call, rows, heads, {.first_sequence = -static_cast<int64_t>(rows.size)}),
                heads.size());
    return folded;
  }

  StatusOr<FoldColumns> MoveDistinct(const BoundCall& call) {
    std::vector<Range> held;
    for (const Run& run : kept_->runs()) held.push_back(RangeBetween(run.head, run.first_new));
    return distinct_.Move(call, kept_->rows(), {keys_, held, Shared(StateOf(call, folds_)), frames_, run_of_frame_});
  }

  OverFunctions::Neighbours FindNeighbours(uint32_t column, int64_t lag) const {
    std::vector<uint32_t> neighbours;
    neighbours.reserve(row_frames_.size());
    for (const Run& run : kept_->runs()) {
      for (int64_t place = -lag; place < int64_t{run.end - run.first_new} - lag; ++place)
        neighbours.push_back(place >= 0                       ? run.first_new + place
                             : run.head + place >= run.lagged ? run.head + place
                                                              : kNullRow);
    }
    return {kept_->rows().columns[column], std::move(neighbours)};
  }

  OperatorContext& context_;
  const v1::OverSpec& spec_;
  const OverFunctions functions_;
  const bool heeds_peers_;
  DistinctFrames distinct_;
  std::optional<KeptRows> kept_;
  // Only if nothing but a bounded RANGE looks back.
  TimerState* timers_ = nullptr;
  BatchBuilder held_;
  Millis now_ = kMinTime;
  Keys keys_;
  std::vector<Millis> times_;
  // Heeded only if results can be long.
  PartSize part_size_;

  ByteRows sort_keys_;
  Ranks ranks_;
  // The frame of each new row. Unless frames are read whole, each run ends with one more: what is left of it
  // afterwards.
  std::vector<Range> frames_;
  std::vector<uint32_t> run_of_frame_;
  // Which of `frames_` are of the one kind and of the other.
  std::vector<uint32_t> row_frames_;
  std::vector<uint32_t> last_frames_;
  GroupColumns folds_;
  std::vector<ColumnPtr> next_folds_;
  ByteRows encoded_folds_;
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
  if (functions.longest_lead() > 0)
    return InvalidArgument("malformed job graph: LEAD cannot be computed as rows arrive");
  WEIR_ASSIGN_OR_RETURN(DistinctFrames distinct, DistinctFrames::Make(context, key_type, functions.aggregates()));
  SortKeyEncoder order = functions.order();
  auto over = std::make_unique<OverInTime>(context, std::move(functions), std::move(distinct));
  WEIR_RETURN_IF_ERROR(over->DeclareTables(key_type));
  if (spec.order().empty()) return over;
  return InEventTimeOrder(context, {SpanOf(spec.keys()), spec.order(0).column(), std::move(order)}, std::move(over));
}

}  // namespace weir
