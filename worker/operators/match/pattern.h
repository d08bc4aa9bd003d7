// A pattern of MATCH_RECOGNIZE, and the expressions over its matches.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "worker/operators/aggregate/calls.h"
#include "worker/operators/match/match_rows.h"

namespace weir {

// The rows of a match follow one another, so it is where the rows of each variable begin.
struct PartialMatch {
  uint32_t first() const { return starts[0]; }
  uint32_t last() const { return end - 1; }
  // The variable that has its last row.
  size_t current() const { return starts.size() - 1; }
  Range RowsOf(size_t variable) const;
  // With the next row mapped to `variable`.
  PartialMatch Extended(size_t variable) const;

  absl::InlinedVector<uint32_t, 6> starts;
  uint32_t end = 0;
  // It waits only for matches that began before it.
  bool complete = false;
};

class Pattern {
 public:
  // Checks the operator's output too. `context` must outlive it.
  static StatusOr<Pattern> Make(OperatorContext& context);

  // The variables that the next row may be mapped to are from `first` up to `end`.
  std::pair<size_t, size_t> NextVariables(const PartialMatch& match) const;
  // As in Flink, a row that meets a greedy variable's condition goes to no later one, even if it is full.
  bool IsGreedy(size_t variable) const;
  // Whether the current variable can take another row.
  bool HasRoom(const PartialMatch& match) const;
  // Whether it may end here, and whether it does so without waiting for a greedy variable.
  bool CanEnd(const PartialMatch& match) const;
  bool MustEnd(const PartialMatch& match) const;
  // The first row at which another match may begin.
  StatusOr<uint32_t> ResumeAt(const PartialMatch& match) const;

  // How many rows on either side of the start or the end of a variable's rows the expressions may need. Nothing if they
  // need all, as when a condition has an aggregate.
  std::optional<uint32_t> reach() const { return reach_; }

  // REQUIRES, for these two: those rows are loaded. They call Maintain.
  // Replaces `passed` with whether the last row of each match meets its variable's condition.
  Status Test(MatchRows& rows, std::span<const PartialMatch> matches, std::vector<uint8_t>& passed);
  // The operator's output.
  StatusOr<Batch> Measure(MatchRows& rows, std::span<const PartialMatch> matches);

 private:
  struct Expressions {
    // Null for a variable that any row matches.
    std::unique_ptr<Evaluator> evaluator;
    std::set<uint32_t> references;
  };

  explicit Pattern(OperatorContext& context) : context_(&context), spec_(&context.spec.match()) {}

  StatusOr<Expressions> Compile(const google::protobuf::RepeatedPtrField<v1::Expression>& expressions,
                                const EvalContext& context, Type& result) const;
  // Takes out of `matches` those for which an expression fails, and sets aside the row that `blame` gives for each.
  StatusOr<Batch> Evaluate(const Expressions& expressions, MatchRows& rows, std::vector<const PartialMatch*>& matches,
                           uint32_t (PartialMatch::*blame)() const) const;
  StatusOr<ColumnPtr> Resolve(uint32_t index, MatchRows& rows, std::span<const PartialMatch* const> matches) const;

  OperatorContext* context_;
  const v1::MatchSpec* spec_;
  Type reference_type_;
  // By the index of the reference.
  std::map<uint32_t, BoundCall> aggregates_;
  std::vector<Expressions> conditions_;
  Expressions measures_;
  std::optional<uint32_t> reach_;
};

}  // namespace weir
