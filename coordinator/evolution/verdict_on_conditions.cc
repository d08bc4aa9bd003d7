#include <algorithm>

#include "coordinator/evolution/verdict.h"

namespace weir {
namespace {

// Gives whether the ranks that are emitted have changed.
bool JudgeRanks(const OperatorChange& change, Verdict& verdict) {
  const v1::RankSpec& before = change.before.rank();
  const v1::RankSpec& after = change.after.rank();
  if (before.first() == after.first() && before.last() == after.last()) return false;
  if (!after.has_window()) {
    verdict.Warn("Its ranks changed, and the rows that it has emitted stay those of the old ones.");
    verdict.retracts_unknown_rows = true;
  } else if (after.last() > before.last() && !change.takes_retractions) {
    verdict.Warn("It has kept only the old ranks, so the windows that are open lack rows of the new ones.");
  } else {
    verdict.notes.emplace_back("The new ranks apply to the windows that close from now on.");
  }
  return true;
}

}  // namespace

bool PassesOnRetractions(const v1::Operator& op) {
  return op.has_sink() || op.has_remember() || (op.has_lookup_join() && !op.lookup_join().remembers_matches());
}

void JudgeConditions(const OperatorChange& change, Verdict& verdict) {
  const Lineage& was = change.was;
  const Lineage& is = change.is;
  if (verdict.migration.forgets_lookup_table()) {
    verdict.notes.emplace_back("Its table is read again.");
    if (change.takes_retractions && PassesOnRetractions(change.after)) {
      verdict.Warn("The retraction of an earlier row may then meet other rows than that did.");
      verdict.retracts_unknown_rows = true;
    }
  }
  const bool ranks_changed = JudgeRanks(change, verdict);
  if (change.emits_retractions && was.residual != is.residual) {
    verdict.Warn("Its condition changed, so a pair that only one of the two passes is retracted wrongly or never.");
    verdict.retracts_unknown_rows |= !std::ranges::includes(is.residual, was.residual);
  } else if (change.takes_retractions && was.retraction_filters != is.retraction_filters) {
    // What comes after it is told of the same filter, and a sink may keep no rows.
    if (OnlyMendsChanges(change.after) || (change.after.has_sink() && !KeepsRows(change.after.sink()))) return;
    verdict.Warn(
        "A filter changed over rows that can be retracted, so an earlier row that only one of the two passes is "
        "retracted wrongly or never.");
    verdict.retracts_unknown_rows |=
        PassesOnRetractions(change.after) && !std::ranges::includes(is.retraction_filters, was.retraction_filters);
  } else if (was.input_filters != is.input_filters && !ranks_changed) {
    verdict.notes.emplace_back("A changed filter applies to rows from now on.");
  }
}

}  // namespace weir
