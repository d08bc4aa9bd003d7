#include "coordinator/diagnosis/findings.h"

#include <algorithm>

#include "common/base/options/option_list.h"
#include "common/base/quantities.h"
#include "common/base/strings.h"
#include "coordinator/diagnosis/finders.h"

namespace weir {
namespace {

using Finding = v1::Finding;

void FindFailure(v1::JobStatus& status) {
  if (status.state() != v1::JobStatus::FAILED) return;
  AddFinding(Finding::JOB_FAILED, std::nullopt,
             "The job has failed, and does nothing more: mend the cause, and " +
                 (status.resumable() ? fmt::format("go on with `weir resume {}`.", status.id()) : "submit it again."),
             status);
}

// A loop is over once the job has run for much longer than it did between its restarts.
void FindRestartLoop(Millis wall, v1::JobStatus& status) {
  constexpr int kLeastRestarts = 3;
  constexpr Millis kWindow = 600'000;
  constexpr Millis kLeastCalm = 10'000;
  const auto& restarts = status.recent_restarts();
  const auto first = std::ranges::find_if(restarts, [&](const auto& each) { return wall - each.at_ms() < kWindow; });
  const auto count = restarts.end() - first;
  if (status.ended() || count < kLeastRestarts) return;
  const v1::JobStatus::Restart& last = *restarts.rbegin();
  Millis calm = kLeastCalm;
  for (auto each = restarts.end() - (kLeastRestarts - 1); each != restarts.end(); ++each)
    calm = std::max(calm, 2 * (each->at_ms() - std::prev(each)->at_ms()));
  const bool is_down = !Runs(status) && status.checkpoints().latest_at_ms() < last.at_ms();
  if (!is_down && wall - last.at_ms() >= calm) return;

  // A task's error begins with its operator.
  std::optional<int> culprit;
  for (int index = 0; index < status.operators_size() && !culprit; ++index) {
    const std::string prefix = status.operators(index).name() + ": ";
    if (last.cause().starts_with(prefix) || last.cause().find(": " + prefix) != std::string::npos) culprit = index;
  }
  AddFinding(Finding::RESTART_LOOP, culprit,
             fmt::format("The job keeps restarting ({}{} times in {}; {}): mend that cause, as each restart goes back "
                         "to the last checkpoint.",
                         count == restarts.size() && std::cmp_less(count, status.restarts()) ? "at least " : "", count,
                         ElapsedText(wall - first->at_ms()), last.cause().substr(0, last.cause().find('\n'))),
             status);
}

void FindFailingCheckpoints(const v1::JobGraph& graph, v1::JobStatus& status) {
  const auto& history = status.checkpoints().history();
  const auto completed = [](const v1::CheckpointReport& report) { return report.failure().empty(); };
  const auto failed = std::distance(history.rbegin(), std::find_if(history.rbegin(), history.rend(), completed));
  if (failed == 0 || (status.ended() && status.state() != v1::JobStatus::FAILED)) return;
  const v1::CheckpointReport& last = *history.rbegin();
  std::optional<int> culprit;
  const auto head = std::ranges::find(graph.operators(), last.failed_task().vertex(), &v1::Operator::vertex);
  if (last.has_failed_task() && head != graph.operators().end()) culprit = head - graph.operators().begin();
  std::string cure = fmt::format("see that every machine can write to '{}'", status.checkpoints().directory());
  if (last.timed_out()) {
    const auto option = graph.options().find(std::string(opt::kUnalignedCheckpoints.key));
    const bool unaligned = option != graph.options().end() && EqualsIgnoreCase(option->second, "true");
    cure = fmt::format("raise '{}'", opt::kCheckpointTimeout.key);
    if (!unaligned)
      cure =
          fmt::format("set '{}' so that barriers overtake waiting rows, or {}", opt::kUnalignedCheckpoints.key, cure);
    const auto slow = std::ranges::find(status.findings(), Finding::BOTTLENECK, &Finding::kind);
    if (slow != status.findings().end()) {
      culprit = std::ranges::find(status.operators(), slow->operator_uid(), &v1::OperatorStatus::uid) -
                status.operators().begin();
      cure = fmt::format("speed up {}, {}{}", slow->operator_name(), unaligned ? "or " : "", cure);
    }
  }
  AddFinding(Finding::CHECKPOINTS_FAILING, culprit,
             fmt::format("No output is committed while checkpoints fail ({}{} in a row; {}): {}.",
                         failed == history.size() && failed > 1 ? "at least " : "", failed, last.failure(), cure),
             status);
}

}  // namespace

void AddFinding(Finding::Kind kind, std::optional<int> index, std::string message, v1::JobStatus& status) {
  Finding& finding = *status.add_findings();
  finding.set_kind(kind);
  finding.set_message(std::move(message));
  if (!index) return;
  finding.set_operator_name(status.operators(*index).name());
  finding.set_operator_uid(status.operators(*index).uid());
}

const v1::Tally::Operator& TallyOf(const v1::JobStatus& status, int index) {
  const auto& entries = status.tally().operators();
  const auto found = entries.find(status.operators(index).uid());
  return found != entries.end() ? found->second : v1::Tally::Operator::default_instance();
}

void Diagnose(const v1::JobGraph& graph, v1::JobStatus& status, Millis wall) {
  status.clear_findings();
  FindFailure(status);
  FindRestartLoop(wall, status);
  FindLoadTrouble(graph, status);
  FindTimeTrouble(graph, wall, status);
  FindFailingCheckpoints(graph, status);
  FindRowTrouble(graph, wall, status);
}

}  // namespace weir
