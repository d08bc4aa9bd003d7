#include "coordinator/diagnosis/findings.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "common/base/options/option_list.h"
#include "common/base/quantities.h"
#include "common/base/strings.h"
#include "common/data/vertices.h"
#include "proto/operators/traits.h"

namespace weir {
namespace {

using Finding = v1::Finding;
using Laggard = v1::OperatorMetrics::Laggard;
using Spec = v1::Operator;

// Shares of time.
constexpr double kHeldBack = 0.3;
constexpr double kSaturated = 0.8;
constexpr double kMostOfTask = 0.5;

constexpr double kSkewRatio = 2.5;
constexpr double kLeastSkewedRows = 200;
constexpr double kDominantKey = 0.2;
constexpr double kDominantCombinedKey = 0.6;

// How long a split may be quiet while others are ahead of it, and how long all may be while rows wait for time.
constexpr Millis kQuietWhileBehind = 5000;
constexpr Millis kQuietAltogether = 15'000;

constexpr uint64_t kLeastGrowingEntries = 1000;

std::string RowsText(uint64_t count, std::string_view kind) {
  return fmt::format("{} {} {}", CountText(count), kind, count == 1 ? "row" : "rows");
}

// How to let time free the operator's state. Nothing if something does already.
std::optional<std::string_view> TimeBoundFor(const Spec& spec) {
  const OperatorTraits traits = TraitsOf(spec);
  const bool keeps_for_ever = traits.retention == Retention::kTimeToLive && spec.state_ttl_ms() == 0;
  return keeps_for_ever ? traits.advice_on_growth : std::nullopt;
}

Millis TimeOf(const Laggard& split) { return split.has_watermark() ? split.watermark() : kMinTime; }

// Behind a slow sink, subtasks take rows in turns, and a few seconds of any one can look like skew.
bool IsOverloaded(const v1::SubtaskStatus& hot, const v1::OperatorStatus& op) {
  const double least_busy = std::ranges::min_element(op.subtasks(), {}, &v1::SubtaskStatus::busy)->busy();
  const auto rows = static_cast<double>(hot.totals().rows_in());
  const double others = (static_cast<double>(op.rows_in()) - rows) / (op.parallelism() - 1);
  return hot.busy() >= kMostOfTask && hot.busy() >= 2 * least_busy && rows >= others * kSkewRatio;
}

class Diagnosis {
 public:
  Diagnosis(const v1::JobGraph& graph, bool unaligned, v1::JobStatus& status)
      : graph_(graph), unaligned_(unaligned), status_(status), chains_(graph.vertices_size()) {
    for (int index = 0; index < graph.operators_size(); ++index) chains_[SpecOf(index).vertex()].push_back(index);
  }

  void Run() {
    if (status_.state() == v1::JobStatus::RUNNING || status_.state() == v1::JobStatus::STOPPING) {
      for (const std::vector<int>& chain : chains_) FindBottleneck(chain, /*skewed=*/FindSkew(chain[0]));
      for (int index = 0; index < graph_.operators_size(); ++index) {
        FindStalledWatermark(index);
        FindGrowingState(index);
      }
    }
    FindFailingCheckpoints();
    for (int index = 0; index < graph_.operators_size(); ++index) FindDroppedRows(index);
  }

 private:
  // Of a source: what it feeds, and the sources that it meets there, itself included.
  struct Surroundings {
    // An operator whose state waits for the watermark.
    std::optional<int> waiting;
    // The furthest that any split has come, and the least far of those that hold time back.
    Millis leading = kMinTime;
    Millis trailing = kMaxTime;
  };

  const Spec& SpecOf(int index) const { return graph_.operators(index); }
  const v1::OperatorStatus& Op(int index) const { return status_.operators(index); }

  // Whether every subtask has run long enough to be judged.
  bool IsMeasured(int index) const {
    const auto has_window = [](const v1::SubtaskStatus& subtask) { return subtask.window_ms() > 0; };
    return std::cmp_equal(std::ranges::count_if(Op(index).subtasks(), has_window), Op(index).parallelism()) &&
           !Op(index).subtasks().empty();
  }

  // REQUIRES: it is measured.
  template <typename Measure>
  const v1::SubtaskStatus& Highest(int index, Measure measure) const {
    return *std::ranges::max_element(Op(index).subtasks(), {}, measure);
  }

  void Add(Finding::Kind kind, std::optional<int> index, std::string message) {
    Finding& finding = *status_.add_findings();
    finding.set_kind(kind);
    finding.set_message(std::move(message));
    if (!index) return;
    finding.set_operator_name(Op(*index).name());
    finding.set_operator_uid(Op(*index).uid());
  }

  void FindBottleneck(const std::vector<int>& chain, bool skewed) {
    const int head = chain[0];
    if (!std::ranges::all_of(chain, [&](int index) { return IsMeasured(index); })) return;
    if (Highest(head, &v1::SubtaskStatus::busy).busy() < kSaturated) return;
    const int culprit = *std::ranges::max_element(chain, {}, [&](int index) { return Op(index).own_busy(); });
    std::string effect;
    if (SpecOf(head).inputs().empty() && culprit != head && Op(culprit).own_busy() >= kMostOfTask)
      effect = fmt::format("{}, which shares its thread, can read no faster", Op(head).name());
    double longest_wait = kHeldBack;
    for (const v1::Edge& edge : SpecOf(head).inputs()) {
      if (!IsMeasured(edge.from())) continue;
      const double wait = Highest(edge.from(), &v1::SubtaskStatus::backpressured).backpressured();
      if (wait < longest_wait) continue;
      longest_wait = wait;
      effect = fmt::format("the task of {} waits for it {} of the time",
                           Op(chains_[SpecOf(edge.from()).vertex()][0]).name(), ShareText(wait));
    }
    if (effect.empty()) return;
    Add(Finding::BOTTLENECK, culprit,
        fmt::format("{} is busy {} of the time, so {}: {}.", Op(culprit).name(), ShareText(Op(culprit).own_busy()),
                    effect, CureForSlow(culprit, skewed)));
  }

  std::string CureForSlow(int index, bool skewed) const {
    const Spec& spec = SpecOf(index);
    if (spec.has_collect()) return "read the results faster, or INSERT them into a table";
    if (skewed) return "one subtask gets most of the rows, so spread the keys before you add subtasks";
    const bool is_single = SubtasksOf(graph_.vertices(spec.vertex()), UINT32_MAX) == 1;
    const std::string widen = is_single ? "give it fewer rows, as it runs in one subtask whatever the parallelism"
                                        : fmt::format("add subtasks with `weir rescale {} N`", status_.id());
    if (spec.has_sink())
      return fmt::format("speed up what table '{}' is written to, or {}", spec.sink().table().name(), widen);
    if (spec.has_key_lookup_join()) return "index the key of its table, set 'lookup.cache' = 'PARTIAL', or " + widen;
    return "make its work cheaper, or " + widen;
  }

  // Rows that were combined before the shuffle are few, so one key must then have most of all subtasks' rows.
  bool FindSkew(int index) {
    const auto is_keyed = [](const v1::Edge& edge) { return edge.partitioning() == v1::Edge::HASH; };
    const v1::OperatorStatus& op = Op(index);
    if (op.parallelism() < 2 || std::ranges::none_of(SpecOf(index).inputs(), is_keyed) || !IsMeasured(index))
      return false;
    const v1::SubtaskStatus& hot = Highest(index, &v1::SubtaskStatus::rows_in_per_second);
    const double rate = hot.rows_in_per_second();
    const double others = (op.rows_in_per_second() - rate) / (op.parallelism() - 1);
    const double rows_in_window = rate * static_cast<double>(hot.window_ms()) / 1000;
    if (rate < others * kSkewRatio || rows_in_window < kLeastSkewedRows) return false;
    const auto& keys = hot.totals().hot_keys();
    const double top_share = keys.empty() ? 0 : keys[0].share();
    const bool is_combined = TraitsOf(SpecOf(SpecOf(index).inputs(0).from())).is_combiner;
    const bool has_dominant_key =
        is_combined ? top_share * rate >= kDominantCombinedKey * op.rows_in_per_second() : top_share >= kDominantKey;
    if (!has_dominant_key && !IsOverloaded(hot, op)) return false;
    std::vector<std::string> hottest;
    for (const auto& key : keys) hottest.push_back(fmt::format("{} ({})", Quoted(key.text()), ShareText(key.share())));
    Add(Finding::SKEW, index,
        fmt::format("Subtask {} of {} gets {} of the rows of all {}{}{}: filter out keys that mean nothing, such as "
                    "NULL, or add a column to the key that spreads them.",
                    hot.subtask(), op.name(), ShareText(rate / op.rows_in_per_second()), op.parallelism(),
                    hottest.empty() ? "" : ", and its hottest keys are ", JoinText(hottest, ", ")));
    return true;
  }

  Surroundings Survey(int source) const {
    Surroundings around;
    std::vector<bool> joined(graph_.operators_size());
    joined[source] = true;
    for (int index = source; index < graph_.operators_size(); ++index) {
      for (const v1::Edge& edge : SpecOf(index).inputs()) joined[index] = joined[index] || joined[edge.from()];
      if (joined[index] && !around.waiting && TraitsOf(SpecOf(index)).time.waits && Op(index).state_entries() > 0)
        around.waiting = index;
    }
    for (int index = graph_.operators_size(); index-- > 0;) {
      if (!joined[index]) continue;
      for (const v1::Edge& edge : SpecOf(index).inputs()) joined[edge.from()] = true;
      for (const v1::SubtaskStatus& subtask : Op(index).subtasks()) {
        const v1::OperatorMetrics& totals = subtask.totals();
        if (totals.has_leading_watermark()) around.leading = std::max(around.leading, totals.leading_watermark());
        if (totals.has_laggard()) around.trailing = std::min(around.trailing, TimeOf(totals.laggard()));
      }
    }
    return around;
  }

  void FindStalledWatermark(int index) {
    const Laggard* laggard = nullptr;
    for (const v1::SubtaskStatus& subtask : Op(index).subtasks()) {
      const Laggard& own = subtask.totals().laggard();
      if (subtask.totals().has_laggard() && (laggard == nullptr || TimeOf(own) < TimeOf(*laggard))) laggard = &own;
    }
    if (laggard == nullptr || laggard->quiet_ms() < kQuietWhileBehind) return;
    const Surroundings around = Survey(index);
    if (around.trailing < TimeOf(*laggard)) return;
    const std::string cause = fmt::format(
        "{} {}, because {} has had no rows for {}", Op(index).name(),
        laggard->has_watermark() ? "holds event time at " + WatermarkText(laggard->watermark()) : "has no watermark",
        laggard->name(), ElapsedText(laggard->quiet_ms()));
    if (around.leading > TimeOf(*laggard)) {
      Add(Finding::WATERMARK_STALLED, index,
          fmt::format("{}, while other input is at {}: {} '{}' so that time moves on without it.", cause,
                      WatermarkText(around.leading), SpecOf(index).source().idle_timeout_ms() != 0 ? "lower" : "set",
                      opt::kSourceIdleTimeout.key));
    } else if (around.waiting && laggard->quiet_ms() >= kQuietAltogether) {
      Add(Finding::WATERMARK_STALLED, index,
          fmt::format("{}, and {} emits what it holds only once later rows come: send some, or end the input with "
                      "`weir stop --drain {}`.",
                      cause, Op(*around.waiting).name(), status_.id()));
    }
  }

  // The input's end frees all state.
  bool EndsSoon() const {
    constexpr double kSoonSeconds = 60;
    const double share_read = status_.input_read();
    if (share_read <= 0 || status_.rows_read() == 0) return false;
    const double rows_left = static_cast<double>(status_.rows_read()) / share_read * (1 - share_read);
    return rows_left < kSoonSeconds * status_.rows_read_per_second();
  }

  void FindGrowingState(int index) {
    const v1::OperatorStatus& op = Op(index);
    double growth = 0;
    for (const v1::SubtaskStatus& subtask : op.subtasks()) growth += subtask.state_growth();
    const std::optional<std::string_view> bound = TimeBoundFor(SpecOf(index));
    if (growth < 1 || op.state_entries() < kLeastGrowingEntries || !bound || EndsSoon()) return;
    Add(Finding::STATE_GROWING, index,
        fmt::format("The state of {} grows by {} entries a second, and has {} in {}, because it has no TTL and no "
                    "time bound: set '{}'{}.",
                    op.name(), RateText(growth), CountText(op.state_entries()),
                    SizeText(std::max(op.state_memory_bytes(), op.state_disk_bytes())), opt::kStateTtl.key, *bound));
  }

  void FindFailingCheckpoints() {
    const auto& history = status_.checkpoints().history();
    const auto completed = [](const v1::CheckpointReport& report) { return report.failure().empty(); };
    const auto failed = std::distance(history.rbegin(), std::find_if(history.rbegin(), history.rend(), completed));
    if (failed == 0 || (status_.ended() && status_.state() != v1::JobStatus::FAILED)) return;
    const v1::CheckpointReport& last = *history.rbegin();
    std::optional<int> culprit;
    if (last.has_failed_task() && last.failed_task().vertex() < chains_.size())
      culprit = chains_[last.failed_task().vertex()][0];
    std::string cure = fmt::format("see that every machine can write to '{}'", status_.checkpoints().directory());
    if (last.timed_out()) {
      cure = fmt::format("raise '{}'", opt::kCheckpointTimeout.key);
      if (!unaligned_)
        cure =
            fmt::format("set '{}' so that barriers overtake waiting rows, or {}", opt::kUnalignedCheckpoints.key, cure);
      const auto slow = std::ranges::find(status_.findings(), Finding::BOTTLENECK, &Finding::kind);
      if (slow != status_.findings().end()) {
        culprit = std::ranges::find(status_.operators(), slow->operator_uid(), &v1::OperatorStatus::uid) -
                  status_.operators().begin();
        cure = fmt::format("speed up {}, {}{}", slow->operator_name(), unaligned_ ? "or " : "", cure);
      }
    }
    Add(Finding::CHECKPOINTS_FAILING, culprit,
        fmt::format("No output is committed while checkpoints fail ({}{} in a row; {}): {}.",
                    failed == history.size() && failed > 1 ? "at least " : "", failed, last.failure(), cure));
  }

  void FindDroppedRows(int index) {
    const v1::OperatorStatus& op = Op(index);
    const auto where = [&](std::string_view option) {
      return op.set_aside_path().empty() ? fmt::format("set '{}' on the table to keep them", option)
                                         : fmt::format("find them in '{}'", op.set_aside_path());
    };
    if (op.late_rows() > 0) {
      Add(Finding::LATE_ROWS, index,
          fmt::format("{} has dropped {}, which came after the watermark had passed them: allow more delay in "
                      "the table's WATERMARK, or {}.",
                      op.name(), RowsText(op.late_rows(), "late"), where("late-rows.path")));
    }
    if (op.bad_rows() > 0 && graph_.operators(index).has_sink()) {
      Add(Finding::BAD_ROWS, index,
          fmt::format("{} has met {}, which its table would refuse: {}, each with its reason.", op.name(),
                      RowsText(op.bad_rows(), "bad"), where("dead-letter.path")));
    } else if (op.bad_rows() > 0) {
      Add(Finding::BAD_ROWS, index,
          fmt::format("{} has met {}, which its format could not read as the table declares them: correct the data or "
                      "the column types, and {}, each with its reason.",
                      op.name(), RowsText(op.bad_rows(), "bad"), where("dead-letter.path")));
    }
  }

  const v1::JobGraph& graph_;
  const bool unaligned_;
  v1::JobStatus& status_;
  // The operators of each vertex.
  std::vector<std::vector<int>> chains_;
};

}  // namespace

void Diagnose(const v1::JobGraph& graph, v1::JobStatus& status) {
  status.clear_findings();
  const auto unaligned = graph.options().find(std::string(opt::kUnalignedCheckpoints.key));
  Diagnosis(graph, unaligned != graph.options().end() && EqualsIgnoreCase(unaligned->second, "true"), status).Run();
}

}  // namespace weir
