// Judges whether the state of an operator can become that of its successor.
#pragma once

#include <string>
#include <vector>

#include "common/state/lineage.h"
#include "weir/v1/migration.pb.h"

namespace weir {

struct Verdict {
  bool fits() const { return obstacle.empty(); }
  bool migrates() const { return !migration.rows().empty() || migration.has_calls(); }

  // Why it cannot, as a clause.
  std::string obstacle;
  v1::StateMigration migration;
  // Sentences for the user.
  std::vector<std::string> notes;
  bool loses_state = false;
};

// One input of an operator, before and after an edit.
struct InputChange {
  const Terms& before;
  const Terms& after;
  // ROW types, for the names.
  Type before_type;
  Type after_type;
  // Whether rows that came before the edit can still be retracted.
  bool retracts = false;
  // What each new column is going to hold in such a retraction. It differs from `after` where the state of an earlier
  // operator was filled with NULLs or empty aggregates.
  Terms past;
};

// For an operator that stores the rows of this input. Leaves in `change.past` what the stored rows hold afterwards.
void JudgeStoredRows(uint32_t input, InputChange& change, TermPool& pool, Verdict& verdict);

// For a group or window aggregate. For each new call, gives its result for the groups so far, or null if that is as
// before.
Terms JudgeAggregateCalls(const v1::Operator& before, const v1::Operator& after, const InputChange& change,
                          TermPool& pool, Verdict& verdict);

// For a source, whose one input is what it reads.
void JudgeSource(const v1::SourceSpec& before, const v1::SourceSpec& after, InputChange& change, TermPool& pool,
                 Verdict& verdict);

}  // namespace weir
