#include <algorithm>

#include "coordinator/evolution/verdict.h"

namespace weir {
namespace {

// Gives whether they have changed.
bool JudgeLimits(const OperatorChange& change, Verdict& verdict) {
  const EditTraits& edit = change.traits.edit;
  const std::optional<Facet> old_limits = TraitsOf(change.before).edit.limits;
  if (!edit.limits || !old_limits || edit.limits->constants() == old_limits->constants()) return false;
  const OwnVerdict own = edit.judge_limits(change.before, change.after, change.takes_retractions);
  verdict.notes.emplace_back(own.note);
  verdict.loses_state |= own.warns;
  verdict.retracts_unknown_rows |= own.retracts_unknown_rows;
  return true;
}

}  // namespace

void JudgeConditions(const OperatorChange& change, Verdict& verdict) {
  const EditTraits& edit = change.traits.edit;
  const Lineage& was = change.was;
  const Lineage& is = change.is;
  if (verdict.migration.forgets_lookup_table()) {
    verdict.notes.emplace_back("Its table is read again.");
    if (change.takes_retractions && edit.passes_on_retractions) {
      verdict.Warn("The retraction of an earlier row may then meet other rows than that did.");
      verdict.retracts_unknown_rows = true;
    }
  }
  // Rows that wait for a table which every subtask had are not where their keys are. No column changes for them.
  if (change.before.lookup_join().broadcast() && !change.after.lookup_join().broadcast())
    verdict.migration.add_rows()->set_expects_no_rows(true);
  const bool limits_changed = JudgeLimits(change, verdict);
  if (change.emits_retractions && was.residual != is.residual) {
    verdict.Warn("Its condition changed, so a pair that only one of the two passes is retracted wrongly or never.");
    verdict.retracts_unknown_rows |= !std::ranges::includes(is.residual, was.residual);
  } else if (change.takes_retractions && was.retraction_filters != is.retraction_filters) {
    // What comes after it is told of the same filter, and a sink may keep no rows.
    if (edit.only_mends_changes || (change.after.has_sink() && !KeepsRows(change.after.sink()))) return;
    verdict.Warn(
        "A filter changed over rows that can be retracted, so an earlier row that only one of the two passes is "
        "retracted wrongly or never.");
    verdict.retracts_unknown_rows |=
        edit.passes_on_retractions && !std::ranges::includes(is.retraction_filters, was.retraction_filters);
  } else if (was.input_filters != is.input_filters && !limits_changed) {
    verdict.notes.emplace_back("A changed filter applies to rows from now on.");
  }
}

}  // namespace weir
