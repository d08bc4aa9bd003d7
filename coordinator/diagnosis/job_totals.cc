#include "coordinator/diagnosis/job_totals.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "common/base/bytes.h"
#include "common/data/edges.h"
#include "common/net/reports/absent_fields.h"
#include "coordinator/diagnosis/event_time.h"

namespace weir {
namespace {

using Counts = v1::OperatorMetrics;

constexpr Millis kLongestCatchUp = 60'000;

// Sets each count of `to` to a function of itself and of that in `from`. Either may also be an OperatorStatus.
template <typename From, typename To, typename Combine>
void CombineCounts(const From& from, To& to, Combine combine) {
  to.set_rows_in(combine(to.rows_in(), from.rows_in()));
  to.set_rows_out(combine(to.rows_out(), from.rows_out()));
  to.set_bytes_in(combine(to.bytes_in(), from.bytes_in()));
  to.set_bytes_out(combine(to.bytes_out(), from.bytes_out()));
  to.set_late_rows(combine(to.late_rows(), from.late_rows()));
  to.set_bad_rows(combine(to.bad_rows(), from.bad_rows()));
  to.set_shed_rows(combine(to.shed_rows(), from.shed_rows()));
  to.set_unmatched_late_rows(combine(to.unmatched_late_rows(), from.unmatched_late_rows()));
  to.set_bad_fields(combine(to.bad_fields(), from.bad_fields()));
  to.set_late_rows_set_aside(combine(to.late_rows_set_aside(), from.late_rows_set_aside()));
  to.set_bad_rows_set_aside(combine(to.bad_rows_set_aside(), from.bad_rows_set_aside()));
  to.set_dropped_rows(combine(to.dropped_rows(), from.dropped_rows()));
}

template <typename From, typename To>
void CopyCounts(const From& from, To& to) {
  CombineCounts(from, to, [](uint64_t /*own*/, uint64_t other) { return other; });
}

void AddCounts(const Counts& from, Counts& to) { CombineCounts(from, to, std::plus()); }

// Gives whether any has risen.
bool RaiseCounts(const Counts& from, Counts& to) {
  bool risen = false;
  CombineCounts(from, to, [&](uint64_t own, uint64_t other) {
    risen |= other > own;
    return std::max(own, other);
  });
  return risen;
}

// Says what became of the late and bad rows that tasks of `spec` have counted. A later version may treat them
// otherwise.
void Classify(const v1::Operator& spec, bool late_by_window, Counts& counts) {
  const bool is_end = spec.has_source() || spec.has_sink();
  uint64_t late = counts.late_rows();
  uint64_t bad = counts.bad_rows() - std::min(counts.bad_rows(), counts.bad_fields());
  if (!spec.set_aside_path().empty()) {
    counts.set_late_rows_set_aside(std::exchange(late, 0));
    counts.clear_unmatched_late_rows();
  }
  if (!(is_end ? spec.set_aside_path() : spec.dead_letter_path()).empty())
    counts.set_bad_rows_set_aside(std::exchange(bad, 0));
  late -= late_by_window ? late : std::min(late, counts.unmatched_late_rows());
  counts.set_dropped_rows(late + bad + counts.shed_rows());
}

void RememberInput(const v1::SourceSpec& source, const v1::OperatorStatus& op, v1::Tally::Operator& entry) {
  Counts& known = *entry.mutable_highest();
  const uint64_t reading = HashBytes(source.read_type().SerializeAsString());
  if (entry.reading() != reading) known.clear_absent();
  entry.set_reading(reading);
  for (const v1::SubtaskStatus& subtask : op.subtasks()) {
    const Counts& own = subtask.totals();
    if (own.has_absent()) NarrowAbsentFields(own.absent(), known);
    if (own.leap().watermark() > known.leap().watermark()) *known.mutable_leap() = own.leap();
  }
}

// Until its tasks have one again, an operator is as far as it was.
void RememberWatermark(bool may_have_one, v1::OperatorStatus& op, Counts& known) {
  if (op.has_watermark()) {
    known.set_watermark(op.watermark());
  } else if (may_have_one && known.has_watermark()) {
    op.set_watermark(known.watermark());
  }
}

bool IsAtRest(const v1::JobStatus& status) {
  const auto rests = [](const v1::SubtaskStatus& subtask) {
    return subtask.window_ms() > 0 && subtask.rows_in_per_second() == 0 && subtask.idle() > 0.5;
  };
  return std::ranges::all_of(status.operators(), [&](const v1::OperatorStatus& op) {
    return std::cmp_equal(std::ranges::count_if(op.subtasks(), rests), op.parallelism());
  });
}

template <typename Metrics>
void MeasureLag(Millis wall, Metrics& metrics) {
  metrics.clear_watermark_lag_ms();
  if (metrics.has_watermark() && metrics.watermark() != kMinTime && metrics.watermark() != kMaxTime)
    metrics.set_watermark_lag_ms(SaturatingAdd(wall, -metrics.watermark()));
}

}  // namespace

JobTotals::JobTotals(const v1::JobStatus& stored) : tally_(stored.tally()) {
  tally_.set_behind(tally_.rising());
  for (const auto& [uid, entry] : tally_.operators()) CopyCounts(entry.highest(), accounts_[uid].shown);
  Restart();
}

void JobTotals::Restart() {
  for (const auto& [uid, entry] : tally_.operators()) Restart(uid);
}

void JobTotals::Restart(const std::string& uid) {
  Account& account = accounts_[uid];
  account.base = (*tally_.mutable_operators())[uid].checkpointed();
  account.held = account.shown;
  account.checkpoint_has_passed = false;
}

void JobTotals::Update(const v1::JobGraph& graph, Millis wall, v1::JobStatus& status) {
  const std::vector<EventTimeRole> roles = EventTimeRoles(graph);
  uint64_t ahead = 0;
  uint64_t dropped = 0;
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& spec = graph.operators(index);
    v1::OperatorStatus& op = *status.mutable_operators(index);
    op.set_late_by_window(roles[index].is_late_by_window);
    UpdateOperator(spec, wall, status, op);
    v1::Tally::Operator& entry = tally_.mutable_operators()->at(spec.uid());
    RememberWatermark(roles[index].gets_watermarks, op, *entry.mutable_highest());
    if (spec.has_source()) RememberInput(spec.source(), op, entry);
    if (entry.starts_stream()) ahead += entry.highest().rows_out() - op.rows_out();
    dropped += op.dropped_rows();
  }
  if (status.ended()) tally_.clear_rising();
  if (status.state() == v1::JobStatus::RUNNING) running_since_ = std::min(running_since_, wall);
  // Checkpoints also tell that a job has caught up, but they may be far apart.
  if (status.ended() || IsAtRest(status) || wall - kLongestCatchUp > running_since_) tally_.clear_behind();
  status.set_rows_read(MostRowsRead(tally_) - ahead);
  status.set_dropped_rows(dropped);
  *status.mutable_tally() = tally_;
}

void JobTotals::UpdateOperator(const v1::Operator& spec, Millis wall, const v1::JobStatus& status,
                               v1::OperatorStatus& op) {
  v1::Tally::Operator& entry = (*tally_.mutable_operators())[spec.uid()];
  Account& account = accounts_[spec.uid()];
  Counts total;
  CopyCounts(op, total);
  Classify(spec, op.late_by_window(), total);
  AddCounts(account.base, total);
  // A worker may have been lost between its answer to the last checkpoint and its last report.
  if (status.ended()) RaiseCounts(entry.checkpointed(), total);
  const bool has_passed = account.held && account.checkpoint_has_passed && total.rows_in() >= account.held->rows_in();
  if (has_passed || status.state() == v1::JobStatus::FINISHED) account.held.reset();
  if (account.held) RaiseCounts(*account.held, total);

  if (total.late_rows() > account.shown.late_rows()) entry.set_late_at_ms(wall);
  if (total.bad_rows() > account.shown.bad_rows()) entry.set_bad_at_ms(wall);
  if (RaiseCounts(total, *entry.mutable_highest())) tally_.set_rising(true);
  if (StartsStream(spec)) entry.set_starts_stream(true);
  account.shown = total;
  CopyCounts(total, op);
}

void JobTotals::OnAck(const v1::TaskEvent::CheckpointAck& ack) {
  if (ack.checkpoint() < answered_) return;
  if (std::exchange(answered_, ack.checkpoint()) != ack.checkpoint()) answers_.clear();
  for (int i = 0; i < std::min(ack.states_size(), ack.metrics_size()); ++i)
    CopyCounts(ack.metrics(i), answers_[ack.states(i).operator_uid()][ack.states(i).subtask()]);
}

void JobTotals::OnCheckpointTaken(const v1::JobGraph& graph, uint64_t id, const std::set<std::string>& carried) {
  taken_.clear();
  if (id != answered_) return;
  const std::vector<EventTimeRole> roles = EventTimeRoles(graph);
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& spec = graph.operators(index);
    if (carried.contains(spec.uid())) continue;
    Counts& total = taken_[spec.uid()];
    for (const auto& [subtask, counts] : answers_[spec.uid()]) AddCounts(counts, total);
    Classify(spec, roles[index].is_late_by_window, total);
    AddCounts(accounts_[spec.uid()].base, total);
  }
  answers_.clear();
}

void JobTotals::OnCheckpointListed(const v1::JobGraph& graph) {
  auto& entries = *tally_.mutable_operators();
  bool rising = false;
  for (const auto& [uid, total] : std::exchange(taken_, {})) {
    rising |= RaiseCounts(total, *entries[uid].mutable_checkpointed());
    RaiseCounts(total, *entries[uid].mutable_highest());
    Account& account = accounts_[uid];
    account.checkpoint_has_passed = account.held && total.rows_in() >= account.held->rows_in();
  }
  tally_.set_rising(rising);
  // What was shown and not stored was the work of one interval at most.
  if (++checkpoints_listed_ >= 2) tally_.clear_behind();

  // No earlier version of the job can come back now.
  std::set<std::string_view> uids;
  for (const v1::Operator& spec : graph.operators()) uids.insert(spec.uid());
  for (auto entry = entries.begin(); entry != entries.end();) {
    if (uids.contains(entry->first)) {
      ++entry;
      continue;
    }
    if (entry->second.starts_stream())
      tally_.set_rows_read_before(tally_.rows_read_before() + entry->second.highest().rows_out());
    accounts_.erase(entry->first);
    entry = entries.erase(entry);
  }
}

uint64_t MostRowsRead(const v1::Tally& tally) {
  uint64_t rows = tally.rows_read_before();
  for (const auto& [uid, entry] : tally.operators()) rows += entry.starts_stream() ? entry.highest().rows_out() : 0;
  return rows;
}

void MeasureLags(Millis wall, v1::JobStatus& status) {
  if (status.ended() && status.state() != v1::JobStatus::FAILED) wall = status.ended_at_ms();
  for (v1::OperatorStatus& op : *status.mutable_operators()) {
    MeasureLag(wall, op);
    for (v1::SubtaskStatus& subtask : *op.mutable_subtasks()) MeasureLag(wall, *subtask.mutable_totals());
  }
}

}  // namespace weir
