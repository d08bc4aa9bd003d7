#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "common/base/options/option_list.h"
#include "common/base/quantities.h"
#include "common/base/strings.h"
#include "common/data/edges.h"
#include "common/data/vertices.h"
#include "coordinator/diagnosis/finders.h"
#include "proto/operators/traits.h"

namespace weir {
namespace {

using Finding = v1::Finding;
using Spec = v1::Operator;

// Shares of time.
constexpr double kHeldBack = 0.3;
constexpr double kSaturated = 0.8;
constexpr double kMostOfTask = 0.5;

constexpr double kSkewRatio = 2.5;
constexpr double kLeastSkewedRows = 200;
constexpr double kDominantKey = 0.2;
constexpr double kDominantCombinedKey = 0.6;

constexpr uint64_t kLeastGrowingEntries = 1000;

// How to let time free the operator's state. Nothing if something does already.
std::optional<std::string_view> TimeBoundFor(const Spec& spec) {
  const OperatorTraits traits = TraitsOf(spec);
  const bool keeps_for_ever = traits.retention == Retention::kTimeToLive && spec.state_ttl_ms() == 0;
  return keeps_for_ever ? traits.advice_on_growth : std::nullopt;
}

// Behind a slow sink, subtasks take rows in turns, and a few seconds of any one can look like skew.
bool IsOverloaded(const v1::SubtaskStatus& hot, const v1::OperatorStatus& op) {
  const double least_busy = std::ranges::min_element(op.subtasks(), {}, &v1::SubtaskStatus::busy)->busy();
  const auto rows = static_cast<double>(hot.totals().rows_in());
  double others = -rows;
  for (const v1::SubtaskStatus& subtask : op.subtasks()) others += static_cast<double>(subtask.totals().rows_in());
  others /= op.parallelism() - 1;
  return hot.busy() >= kMostOfTask && hot.busy() >= 2 * least_busy && rows >= others * kSkewRatio;
}

class LoadDiagnosis {
 public:
  LoadDiagnosis(const v1::JobGraph& graph, v1::JobStatus& status)
      : graph_(graph), status_(status), chains_(graph.vertices_size()) {
    for (int index = 0; index < graph.operators_size(); ++index) chains_[SpecOf(index).vertex()].push_back(index);
  }

  void Run() {
    for (const std::vector<int>& chain : chains_) FindBottleneck(chain, /*skewed=*/FindSkew(chain[0]));
    for (int index = 0; index < graph_.operators_size(); ++index) FindGrowingState(index);
  }

 private:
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
    AddFinding(kind, index, std::move(message), status_);
  }

  // The operator that takes most of the task's time, and with it those that wait for a server or a reader nearly as
  // long.
  std::vector<int> Culprits(std::span<const int> chain) const {
    constexpr double kComparable = 0.25;
    const int slowest = *std::ranges::max_element(chain, {}, [&](int index) { return Op(index).own_busy(); });
    std::vector<int> culprits = {slowest};
    for (const int index : chain) {
      const Spec& spec = SpecOf(index);
      const bool waits_outside = spec.has_sink() || spec.has_collect() || spec.has_key_lookup_join();
      if (index != slowest && waits_outside && Op(index).own_busy() >= kComparable * Op(slowest).own_busy())
        culprits.push_back(index);
    }
    return culprits;
  }

  // Of the task in which they take longest. REQUIRES: they are measured, and in one chain.
  double ShareOf(std::span<const int> operators) const {
    double highest = 0;
    for (int subtask = 0; std::cmp_less(subtask, Op(operators[0]).parallelism()); ++subtask) {
      double share = 0;
      for (const int index : operators) share += Op(index).subtasks(subtask).own_busy();
      highest = std::max(highest, share);
    }
    return std::min(highest, 1.0);
  }

  void FindBottleneck(std::span<const int> chain, bool skewed) {
    const int head = chain[0];
    if (!std::ranges::all_of(chain, [&](int index) { return IsMeasured(index); })) return;
    if (Highest(head, &v1::SubtaskStatus::busy).busy() < kSaturated) return;
    const bool reads = SpecOf(head).inputs().empty();
    if (reads && chain.size() == 1) return;
    const std::vector<int> culprits = Culprits(chain.subspan(reads ? 1 : 0));
    std::string effect;
    if (reads && ShareOf(culprits) >= kMostOfTask)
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
    for (const int culprit : culprits) {
      std::vector<std::string> others;
      for (const int index : culprits) {
        if (index != culprit) others.push_back(Op(index).name());
      }
      const std::string company =
          others.empty() ? ""
                         : fmt::format(", and {} with {}", ShareText(ShareOf(culprits)), JoinText(others, " and "));
      Add(Finding::BOTTLENECK, culprit,
          fmt::format("{} is busy {} of the time{}, so {}: {}.", Op(culprit).name(), ShareText(Op(culprit).own_busy()),
                      company, effect, CureForSlow(culprit, skewed)));
    }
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

  // The input's end frees all state.
  bool EndsSoon() const {
    constexpr double kSoonSeconds = 60;
    const double share_read = status_.input_read();
    // That share is of the latest attempt, unlike JobStatus.rows_read.
    uint64_t rows_read = 0;
    for (int index = 0; index < graph_.operators_size(); ++index) {
      if (!StartsStream(SpecOf(index))) continue;
      for (const v1::SubtaskStatus& subtask : Op(index).subtasks()) rows_read += subtask.totals().rows_out();
    }
    if (share_read <= 0 || rows_read == 0) return false;
    const double rows_left = static_cast<double>(rows_read) / share_read * (1 - share_read);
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

  const v1::JobGraph& graph_;
  v1::JobStatus& status_;
  // The operators of each vertex.
  std::vector<std::vector<int>> chains_;
};

}  // namespace

void FindLoadTrouble(const v1::JobGraph& graph, v1::JobStatus& status) {
  if (Runs(status)) LoadDiagnosis(graph, status).Run();
}

}  // namespace weir
