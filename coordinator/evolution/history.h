// Judges an edit by the rows that were emitted before it, rather than by those in an operator's own state.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "coordinator/evolution/state_changes.h"
#include "coordinator/evolution/verdict.h"

namespace weir {

// Follows the operators of the new job in order.
class HistoryJudge {
 public:
  // `continued` has for each operator of `after` the one of `before` whose state it takes. Both have been traced.
  HistoryJudge(const Tracer& before, const Tracer& after, std::vector<std::optional<uint32_t>> continued)
      : before_(before), after_(after), continued_(std::move(continued)) {}

  // Adds to the verdict on the next operator. `pasts` has InputChange::past for what each operator emits.
  void Follow(const std::vector<Terms>& pasts, Verdict& verdict);
  // For an operator with state that has been followed, and continues none.
  StateChange New(size_t index) const;

 private:
  // What the rows on an edge have to do with the time before the edit.
  struct History {
    // Some came then.
    bool has_rows = false;
    // Those can still be retracted.
    bool retracts = false;
    // So can rows that never came, as the edit has changed which do.
    bool retracts_unknown_rows = false;
  };

  // Of all its inputs but a lookup's table.
  History HistoryInto(size_t index) const;
  bool EmitsRetractions(size_t index) const;
  // Whether its rows reach state or a sink that was there before.
  bool FeedsOldState(size_t index) const;
  // For a new operator, on whose input earlier rows can be retracted.
  bool NeedsEarlierRows(size_t index) const;
  // Whether the rows on an input have all come from tables that end, and whether a filter on their way has changed.
  std::pair<bool, bool> IsBoundedAndRefiltered(size_t index, int input) const;
  void JudgeJoinedTables(size_t index, Verdict& verdict) const;

  const Tracer& before_;
  const Tracer& after_;
  const std::vector<std::optional<uint32_t>> continued_;
  // Of the rows that each operator emits.
  std::vector<History> histories_;
};

}  // namespace weir
