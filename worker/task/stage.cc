#include "worker/task/stage.h"

#include <algorithm>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/data/edges.h"
#include "common/data/vertices.h"
#include "worker/operators/migration.h"

namespace weir {
namespace {

// Where the input of all subtasks had ended, some may have been through while others had paused.
bool WasFinished(const std::vector<const v1::SubtaskState*>& states, KeyGroupRange own) {
  return !states.empty() && std::ranges::all_of(states, [&](const v1::SubtaskState* state) {
    return state->finished() || (state->ending() && !own.Overlaps({state->first_key_group(), state->end_key_group()}));
  });
}

// An operator that pauses holds back only its own subtask's watermark. So along the FORWARD edges that follow it,
// subtasks are at different times, and those that are behind have rows still to come.
bool MayFollowPause(const v1::Operator& op, const v1::CheckpointMetadata& checkpoint, KeyGroupRange own) {
  return std::ranges::count(op.inputs(), v1::Edge::FORWARD, &v1::Edge::partitioning) > 0 &&
         std::ranges::any_of(checkpoint.states(), [&](const v1::SubtaskState& state) {
           return (state.has_settled_watermark() || state.ending()) &&
                  own.Overlaps({state.first_key_group(), state.end_key_group()});
         });
}

}  // namespace

Stage::Stage(uint32_t index, std::unique_ptr<StateBackend> state, OperatorContext context, const Stage*& blame)
    : index_(index),
      state_(std::move(state)),
      context_(std::move(context)),
      suspect_{context_.job_id, context_.attempt, context_.spec.name()},
      blame_(blame),
      keeps_state_(KeepsStateAfterEnd(context_.spec)) {
  context_.eval.watermark = &context_.watermark;
  context_.warn = [this](std::string text) { Warn(std::move(text)); };
}

Status Stage::Open(const v1::CheckpointMetadata* checkpoint, bool replays) {
  if (checkpoint != nullptr) WEIR_RETURN_IF_ERROR(Call([&] { return Restore(*checkpoint, replays); }));
  if (context_.await_committers) {
    WEIR_ASSIGN_OR_RETURN(context_.restored_items, context_.await_committers());
  }
  WEIR_ASSIGN_OR_RETURN(set_aside_, SetAsideFiles::Open(context_));
  if (set_aside_) context_.dropped.Keep(context_);
  // After a restore, what was added before is not known.
  if (context_.spec.has_retraction_check() && checkpoint == nullptr) {
    WEIR_ASSIGN_OR_RETURN(retractions_, RetractionCheck::Make(context_));
  }
  if (context_.spec.inputs().empty()) return OkStatus();
  return Call([&]() -> Status {
    WEIR_ASSIGN_OR_RETURN(operator_, MakeOperator(context_));
    return OkStatus();
  });
}

Status Stage::Restore(const v1::CheckpointMetadata& checkpoint, bool replays) {
  const KeyGroupRange own = KeyGroupRange::Of(context_.subtask, context_.key_group_count, context_.parallelism);
  std::vector<const v1::SubtaskState*> states;
  std::vector<Millis> watermarks;
  Millis settled = kMaxTime;
  for (const v1::SubtaskState& state : checkpoint.states()) {
    if (state.operator_uid() != context_.spec.uid()) continue;
    states.push_back(&state);
    context_.restored_items.insert(context_.restored_items.end(), state.items().begin(), state.items().end());
    // Without keys, other rows may come here than before.
    if (state.tables().empty() || !own.Overlaps({state.first_key_group(), state.end_key_group()})) continue;
    watermarks.push_back(state.watermark());
    if (state.has_settled_watermark()) settled = std::min(settled, state.settled_watermark());
  }
  // Windows that have fired must not open again. A replay, or the end of a pause, gets to the highest before any new
  // row comes.
  const bool catches_up = replays || MayFollowPause(context_.spec, checkpoint, own);
  // A table's versions have no time, though checkpoints of release 0.1 have a number in its place.
  if (!watermarks.empty() && !EmitsVersions(context_.spec))
    context_.watermark = catches_up ? std::ranges::min(watermarks) : std::ranges::max(watermarks);
  context_.settled_watermark = std::min(settled, context_.watermark);
  was_finished_ = WasFinished(states, own);
  context_.restored_checkpoint = checkpoint.id();
  WEIR_RETURN_IF_ERROR(state_->Restore(states, checkpoint.id()));
  return MigrateState(context_, states);
}

Status Stage::Emit(const Batch& batch) {
  WEIR_RETURN_IF_ERROR(state_->status());
  const size_t bytes = batch.DeepBytes();
  if (batch.size > 0) row_bytes_ = bytes / batch.size;
  return bytes <= 2 * kBatchBytes ? PassOn(batch) : EmitInParts(batch);
}

Status Stage::EmitInParts(const Batch& batch) {
  // Encodings count a row's bytes in 32 bits.
  constexpr size_t kMostRowBytes = size_t{1} << 30;
  for (size_t first = 0; first < batch.size;) {
    const Batch part = batch.Slice(first, batch.RowsOfPart(first, batch.size, kBatchBytes));
    if (part.DeepBytes() > kMostRowBytes)
      return InvalidArgument("a row takes {} MB, and the limit is 1 GB; make its values smaller",
                             part.DeepBytes() >> 20);
    WEIR_RETURN_IF_ERROR(PassOn(part));
    first += part.size;
  }
  return OkStatus();
}

Status Stage::PassOn(const Batch& batch) {
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  WEIR_RETURN_IF_ERROR(SettleMemory());
  if (batch.size == 0) return OkStatus();
  out_.Count(batch);
  if (retractions_) WEIR_RETURN_IF_ERROR(retractions_->Pass(batch));
  for (const std::unique_ptr<Router>& router : routers_) WEIR_RETURN_IF_ERROR(router->Route(batch));
  for (Stage* successor : successors_) {
    successor->context_.replays = context_.replays;
    WEIR_RETURN_IF_ERROR(successor->Process(0, batch));
  }
  return OkStatus();
}

Status Stage::Process(int input, const Batch& batch) {
  WEIR_RETURN_IF_ERROR(CatchUp());
  in_.Count(batch);
  if (operator_ && context_.parallelism > 1) {
    const v1::Edge& edge = context_.spec.inputs(input);
    if (edge.partitioning() == v1::Edge::HASH && !edge.keys().empty())
      keys_.Sample(batch, SpanOf(edge.keys()), context_.eval.zone);
  }
  return Call([&] { return operator_ ? operator_->Process(input, batch, *this) : Emit(batch); });
}

template <typename Function>
StatusOr<bool> Stage::CallForTurn(const Function& function) {
  context_.turn.Begin();
  WEIR_RETURN_IF_ERROR(Call([&] { return operator_ ? function() : OkStatus(); }));
  return context_.turn.End();
}

Stage* Stage::FindPaused() {
  for (Stage* successor : successors_) {
    if (Stage* found = successor->FindPaused()) return found;
  }
  return paused() ? this : nullptr;
}

Status Stage::Resume() {
  if (waking_at_) return WakeUp(*waking_at_);
  return advancing() ? Advance(context_.watermark) : End();
}

Status Stage::CatchUp() {
  while (paused()) WEIR_RETURN_IF_ERROR(Resume());
  return OkStatus();
}

Status Stage::AdvanceTo(Millis watermark) {
  const bool goes_on_later = advancing();
  context_.watermark = std::max(context_.watermark, watermark);
  return goes_on_later ? OkStatus() : Advance(watermark);
}

Status Stage::Advance(Millis watermark) {
  if (advancing()) {
    WEIR_ASSIGN_OR_RETURN(const bool pauses, CallForTurn([&] { return operator_->AdvanceTo(watermark, *this); }));
    if (pauses) return OkStatus();
    context_.settled_watermark = watermark;
  }
  // The end of time goes on as the end of input, after the last rows.
  if (watermark == kMaxTime) return OkStatus();
  return EmitWatermark(operator_ ? operator_->OutputWatermark(watermark) : watermark);
}

Status Stage::EmitWatermark(Millis watermark) {
  if (watermark <= passed_watermark_) return OkStatus();
  passed_watermark_ = watermark;
  WEIR_RETURN_IF_ERROR(FlushRouters());
  Announce({.kind = Element::Kind::kWatermark, .watermark = watermark});
  for (Stage* successor : successors_) WEIR_RETURN_IF_ERROR(successor->AdvanceTo(watermark));
  return OkStatus();
}

Status Stage::EndVersion(uint64_t version) {
  WEIR_RETURN_IF_ERROR(CatchUp());
  version_ = version;
  WEIR_RETURN_IF_ERROR(Call([&] { return operator_->EndVersion(*this); }));
  // The operator may have held the watermark back until now.
  return AdvanceTo(context_.watermark);
}

// A version that is passed on keeps its number.
Status Stage::EmitVersionEnd() {
  emitted_version_ = std::max(emitted_version_ + 1, version_);
  WEIR_RETURN_IF_ERROR(FlushRouters());
  Announce({.kind = Element::Kind::kVersionEnd, .version = emitted_version_});
  for (Stage* successor : successors_) WEIR_RETURN_IF_ERROR(successor->EndVersion(emitted_version_));
  return OkStatus();
}

Status Stage::End() {
  ending_ = true;
  WEIR_RETURN_IF_ERROR(AdvanceTo(kMaxTime));
  if (advancing() || waking_at_) return OkStatus();
  if (!was_finished_) {
    WEIR_ASSIGN_OR_RETURN(const bool pauses, CallForTurn([&] { return operator_->Finish(*this); }));
    if (pauses) return OkStatus();
  }
  WEIR_RETURN_IF_ERROR(Flush());
  ended_ = true;
  Announce({.kind = Element::Kind::kEnd});
  for (Stage* successor : successors_) WEIR_RETURN_IF_ERROR(successor->End());
  return OkStatus();
}

Status Stage::WakeUp(Millis now) {
  if (!waking_at_ && NextWakeUp() > now) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const bool pauses, CallForTurn([&] { return operator_->WakeUp(now, *this); }));
  waking_at_ = pauses ? std::optional(now) : std::nullopt;
  return OkStatus();
}

Status Stage::Flush() {
  if (operator_) WEIR_RETURN_IF_ERROR(Call([&] { return operator_->Flush(*this); }));
  return FlushRouters();
}

Status Stage::FlushRouters() {
  for (const std::unique_ptr<Router>& router : routers_) WEIR_RETURN_IF_ERROR(router->Flush());
  return OkStatus();
}

void Stage::Announce(const Element& element) {
  for (const std::unique_ptr<Router>& router : routers_) router->Announce(element);
}

Status Stage::Commit(uint64_t checkpoint) {
  if (set_aside_) WEIR_RETURN_IF_ERROR(Settle(set_aside_->Commit(checkpoint)));
  return operator_ ? Call([&] { return operator_->Commit(checkpoint); }) : OkStatus();
}

StatusOr<StateBackend::Upload> Stage::Snapshot(const Barrier& barrier, v1::SubtaskState& state) {
  state.set_operator_uid(context_.spec.uid());
  state.set_subtask(context_.subtask);
  state.set_watermark(context_.watermark);
  if (advancing()) state.set_settled_watermark(context_.settled_watermark);
  // A restored task may see a barrier before its input has ended again.
  state.set_finished(ended_ || was_finished_);
  const auto prepare = [&](auto& writer) {
    return Call([&] {
      const StatusOr<std::vector<std::string>> items =
          writer.Prepare(barrier.checkpoint, barrier.last || barrier.savepoint);
      if (items.ok()) state.mutable_items()->Add(items->begin(), items->end());
      return items.status();
    });
  };
  if (operator_) {
    WEIR_RETURN_IF_ERROR(Call([&] { return operator_->SaveState(); }));
    WEIR_RETURN_IF_ERROR(prepare(*operator_));
    state.set_owes_rows(operator_->owes_rows());
  }
  if (set_aside_) WEIR_RETURN_IF_ERROR(prepare(*set_aside_));
  stopped_ = barrier.last;
  if (!needs_state()) return [](v1::SubtaskState& /*state*/) { return OkStatus(); };
  return state_->Snapshot(barrier.checkpoint, barrier.last_completed);
}

Status Stage::Settle(const Status& status) {
  Status settled = status.ok() && !stopped_ ? state_->Maintain() : status;
  if (settled.ok()) settled = SettleMemory();
  if (settled.ok() && set_aside_) settled = set_aside_->Write(context_.dropped);
  if (!settled.ok() && blame_ == nullptr) blame_ = this;
  constexpr auto kRelaxed = std::memory_order_relaxed;
  late_rows_.store(context_.dropped.late(), kRelaxed);
  bad_rows_.store(context_.dropped.bad(), kRelaxed);
  unmatched_late_rows_.store(context_.dropped.unmatched(), kRelaxed);
  bad_fields_.store(context_.dropped.bad_fields(), kRelaxed);
  shown_watermark_.store(context_.watermark, kRelaxed);
  return settled;
}

Status Stage::OutOfMemory() const {
  return context_.memory != nullptr ? context_.memory->Refusal() : FailedPrecondition("the system refused memory");
}

void Stage::Warn(std::string text) {
  constexpr size_t kShownWarnings = 5;
  LogWarning("{}: {}", name(), text);
  const MutexLock lock(report_mutex_);
  if (warnings_.size() == kShownWarnings) warnings_.pop_front();
  v1::Warning& warning = warnings_.emplace_back();
  warning.set_at_ms(WallMillis());
  warning.set_text(std::move(text));
}

void Stage::ReportSplits(v1::OperatorMetrics splits) {
  const MutexLock lock(report_mutex_);
  splits_ = std::move(splits);
  splits_reported_at_ = SteadyMillis();
}

void Stage::HideWatermark(bool hidden) {
  watermark_hidden_ = hidden;
  for (Stage* successor : successors_) successor->HideWatermark(hidden);
}

void Stage::Report(v1::OperatorMetrics& metrics) const {
  {
    const MutexLock lock(report_mutex_);
    metrics = splits_;
    if (const Millis quiet = splits_.laggard().quiet_ms(); quiet > 0)
      metrics.mutable_laggard()->set_quiet_ms(quiet + SteadyMillis() - splits_reported_at_);
    metrics.mutable_warnings()->Add(warnings_.begin(), warnings_.end());
  }
  metrics.set_index(index_);
  metrics.set_rows_in(in_.rows());
  metrics.set_rows_out(out_.rows());
  metrics.set_bytes_in(in_.bytes());
  metrics.set_bytes_out(out_.bytes());
  metrics.set_own_us(stopwatch_.total_us());
  metrics.set_late_rows(late_rows_);
  metrics.set_bad_rows(bad_rows_ + refused_at_commit_);
  metrics.set_unmatched_late_rows(unmatched_late_rows_);
  metrics.set_bad_fields(bad_fields_);
  metrics.set_shed_rows(shed_rows_);
  if (const int64_t lag = lag_rows_; lag >= 0) metrics.set_lag_rows(lag);
  const StateSize state = state_->size();
  metrics.set_state_entries(state.entries);
  metrics.set_state_memory_bytes(state.memory_bytes);
  metrics.set_state_disk_entries(state.disk_entries);
  metrics.set_state_disk_bytes(state.disk_bytes);
  if (const Millis watermark = shown_watermark_; watermark != kMinTime && !watermark_hidden_) {
    metrics.set_watermark(watermark);
    if (watermark != kMaxTime) metrics.set_watermark_lag_ms(SaturatingAdd(WallMillis(), -watermark));
  }
  keys_.Report(metrics);
}

}  // namespace weir
