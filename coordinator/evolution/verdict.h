// Judges whether the state of an operator can become that of its successor.
#pragma once

#include <string>
#include <vector>

#include "coordinator/evolution/lineage.h"
#include "weir/v1/migration.pb.h"

namespace weir {

struct Verdict {
  bool fits() const { return obstacle.empty(); }
  bool migrates() const { return !migration.rows().empty() || migration.has_calls(); }
  // The state can be used, but results are going to be wrong.
  void Warn(std::string note) {
    notes.push_back(std::move(note));
    loses_state = true;
  }

  // Why it cannot, as a clause.
  std::string obstacle;
  v1::StateMigration migration;
  // Sentences for the user.
  std::vector<std::string> notes;
  bool loses_state = false;
  // Whether the operator may from now on emit, or as a sink be given, retractions of rows that it never did.
  bool retracts_unknown_rows = false;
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

// Leaves in `change.past` what the stored rows hold afterwards.
void JudgeStoredRows(uint32_t input, RowUse use, InputChange& change, TermPool& pool, Verdict& verdict);

// An operator and its successor.
struct OperatorChange {
  const v1::Operator& before;
  const v1::Operator& after;
  // Of the latter.
  const OperatorTraits& traits;
  const Lineage& was;
  const Lineage& is;
  // Whether rows from before the edit can be retracted on its inputs, and on its output.
  bool takes_retractions = false;
  bool emits_retractions = false;
};

// For the filters before an operator, and for what decides within it which rows it emits.
void JudgeConditions(const OperatorChange& change, Verdict& verdict);

// `past` is as in InputChange. Comes after JudgeConditions.
void JudgeSink(const OperatorChange& change, const Terms& past, Verdict& verdict);
// Whether what a sink writes is a table, which an earlier row stays in.
bool KeepsRows(const v1::SinkSpec& sink);
// Whether the operator is a sink that writes retractions as they are, so that one of a row which it never got is wrong.
bool NeedsExactRetractions(const v1::Operator& op);

// For an operator with `calls`. For each new call, gives its result for the groups so far, or null if that is as
// before.
Terms JudgeAggregateCalls(const OperatorTraits& before, const OperatorTraits& after, const InputChange& change,
                          TermPool& pool, Verdict& verdict);

// False if that is not known here.
bool IsBounded(const v1::SourceSpec& source);

// For a source, whose one input is what it reads.
void JudgeSource(const v1::SourceSpec& before, const v1::SourceSpec& after, InputChange& change, TermPool& pool,
                 Verdict& verdict);

}  // namespace weir
