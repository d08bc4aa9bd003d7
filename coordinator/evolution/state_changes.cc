#include "coordinator/evolution/state_changes.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "common/checkpoint/stored_types.h"
#include "coordinator/evolution/history.h"
#include "coordinator/evolution/matching.h"
#include "coordinator/evolution/verdict.h"

namespace weir {
namespace {

using Kind = StateChange::Kind;

bool IsLookupSource(const v1::Operator& op) { return op.has_source() && op.source().lookup() != v1::SourceSpec::NONE; }

// What each of the job's outputs gets: where its rows come from, which columns they have, and what they have passed.
std::multiset<uint64_t> ResultsOf(const v1::JobGraph& graph) {
  Tracer tracer(graph);
  tracer.TraceAll(/*marked=*/false);
  std::multiset<uint64_t> results;
  std::vector<uint64_t> filters(tracer.size());
  std::vector<bool> is_read(tracer.size());
  for (size_t index = 0; index < tracer.size(); ++index) {
    filters[index] = tracer[index].input_filters - tracer[index].filters;
    for (const v1::Edge& edge : tracer.op(index).inputs()) {
      filters[index] += filters[edge.from()];
      is_read[edge.from()] = true;
    }
  }
  for (size_t index = 0; index < tracer.size(); ++index) {
    const Lineage& own = tracer[index];
    if (!is_read[index]) results.insert(Digest::Of(own.origin, MeaningOf(own.columns), own.filters + filters[index]));
  }
  return results;
}

class Comparison {
 public:
  Comparison(const v1::JobGraph& before, const v1::JobGraph& after, std::vector<std::optional<uint32_t>> matches)
      : before_(before), after_(after, &before), matches_(std::move(matches)), verdicts_(after_.size()) {}

  std::vector<StateChange> Run() {
    before_.TraceAll(/*marked=*/true);
    for (size_t index = 0; index < after_.size(); ++index) Judge(index);
    ChooseLookupsToReadAgain();
    std::vector<std::optional<uint32_t>> continued(after_.size());
    for (size_t index = 0; index < after_.size(); ++index)
      continued[index] = Continues(index) ? matches_[index] : std::nullopt;
    HistoryJudge history(before_, after_, std::move(continued));
    std::vector<StateChange> changes;
    std::vector<std::optional<size_t>> successors(before_.size());
    for (size_t index = 0; index < after_.size(); ++index) {
      history.Follow(pasts_, verdicts_[index]);
      if (matches_[index]) successors[*matches_[index]] = index;
      if (after_[index].has_state()) changes.push_back(Continues(index) ? Kept(index) : history.New(index));
    }
    for (size_t old = 0; old < before_.size(); ++old) {
      if (before_[old].has_state() && !(successors[old] && Continues(*successors[old])))
        changes.push_back(Dropped(old, successors[old]));
    }
    return changes;
  }

 private:
  bool Continues(size_t index) const { return matches_[index] && verdicts_[index].fits(); }

  // Also works out what the operator's retractions of earlier rows are going to hold.
  void Judge(size_t index) {
    const v1::Operator& op = after_.op(index);
    const Lineage& lineage = after_.Enter();
    std::vector<Terms> pasts = op.has_source() ? lineage.inputs : std::vector<Terms>();
    for (int input = 0; input < op.inputs_size(); ++input) pasts.push_back(pasts_[after_.InputOf(index, input)]);
    Terms results;
    if (matches_[index]) results = JudgeSuccessor(index, pasts);

    // One that continues has the mark of its predecessor, and any other a mark that the old job lacks.
    const uint64_t mark = Continues(index) ? *matches_[index] + 1 : before_.size() + index + 1;
    after_.Leave(after_.TakesMark(index) ? mark : 0);
    if (lineage.has_state() && !Continues(index)) return pasts_.push_back(lineage.columns);
    Terms& past = pasts_.emplace_back(after_.ColumnsOf(index, pasts));
    const size_t first_result = after_.traits(index).output.copies.size();
    for (size_t i = 0; i < results.size() && first_result + i < past.size(); ++i) {
      // A window is emitted once, so the rows that others hold of it are not touched by a new aggregate.
      const bool starts_empty = results[i] != nullptr && !after_.traits(index).time.closes_windows;
      past[first_result + i] = starts_empty ? results[i] : lineage.columns[first_result + i];
    }
  }

  // Gives what JudgeAggregateCalls does.
  Terms JudgeSuccessor(size_t index, std::vector<Terms>& pasts) {
    const v1::Operator& op = after_.op(index);
    const v1::Operator& old = before_.op(*matches_[index]);
    const OperatorTraits& traits = after_.traits(index);
    Verdict& verdict = verdicts_[index];
    verdict.obstacle = ChangeOfMeaning(index);
    Terms results;
    if (traits.edit.migrates_itself) return results;
    for (size_t input = 0; input < pasts.size() && verdict.fits(); ++input) {
      InputChange change = ChangeOf(index, input, pasts[input]);
      if (op.has_source()) JudgeSource(old.source(), op.source(), change, after_.pool(), verdict);
      if (traits.calls != nullptr)
        results = JudgeAggregateCalls(before_.traits(*matches_[index]), traits, change, after_.pool(), verdict);
      JudgeStoredRows(input, traits.input(input).rows, change, after_.pool(), verdict);
      pasts[input] = change.past;
    }
    if (verdict.fits() && verdict.migrates() && traits.edit.is_keyed_by_rows)
      verdict.obstacle = "its columns changed, and it keeps whole rows as keys";
    return results;
  }

  static Type InputType(const Tracer& job, size_t index, size_t input) {
    const v1::Operator& op = job.op(index);
    if (op.has_source()) return ReadTypeOf(op.source());
    return TypeOrNull(job.op(job.InputOf(index, static_cast<int>(input))).output_type());
  }

  InputChange ChangeOf(size_t index, size_t input, const Terms& past) const {
    const v1::Operator& op = after_.op(index);
    const size_t old = *matches_[index];
    const bool goes_by_key = after_.traits(index).input(input).retracts_by_key;
    return {.before = before_[old].inputs[input],
            .after = after_[index].inputs[input],
            .before_type = InputType(before_, old, input),
            .after_type = InputType(after_, index, input),
            .retracts = !op.has_source() && !goes_by_key && op.inputs(static_cast<int>(input)).updating(),
            .past = past};
  }

  // Empty if the state means what it did.
  std::string ChangeOfMeaning(size_t index) const {
    const size_t old = *matches_[index];
    const std::vector<TracedFacet>& was = before_[old].facets;
    const std::vector<TracedFacet>& is = after_[index].facets;
    const auto differing = std::ranges::mismatch(is, was, {}, &TracedFacet::digest, &TracedFacet::digest).in1;
    if (differing != is.end()) return fmt::format("its {} changed", differing->name);
    const bool same_inputs = after_[index].inputs.size() == before_[old].inputs.size();
    if (!same_inputs || is.size() != was.size()) return "its input changed";
    const Type old_keys = KeyType(before_, old);
    const Type new_keys = KeyType(after_, index);
    if (KeepsEncoding(old_keys, new_keys)) return "";
    return fmt::format("the type of its keys changed from {} to {}", old_keys.ToString(), new_keys.ToString());
  }

  static Type KeyType(const Tracer& job, size_t index) {
    const v1::Operator& op = job.op(index);
    const OperatorTraits& traits = job.traits(index);
    std::vector<uint32_t> columns(traits.keys.begin(), traits.keys.end());
    columns.insert(columns.end(), traits.also_encoded.begin(), traits.also_encoded.end());
    const Type input = op.inputs().empty() ? Type() : TypeOrNull(job.op(op.inputs(0).from()).output_type());
    std::erase_if(columns, [&](uint32_t column) { return column >= input.fields().size(); });
    return SelectFields(input, columns);
  }

  size_t SourceOfLookup(const v1::Operator& join) const {
    size_t index = join.inputs(1).from();
    while (!after_.op(index).inputs().empty()) index = after_.op(index).inputs(0).from();
    return index;
  }

  bool SameInput(size_t index, size_t input) const {
    const size_t old = *matches_[index];
    return MeaningOf(before_[old].inputs[input]) == MeaningOf(after_[index].inputs[input]) &&
           KeepsEncoding(InputType(before_, old, input), InputType(after_, index, input));
  }

  // A lookup's source sends each row once, and its join holds it. So they keep their table together, or read it anew.
  void ChooseLookupsToReadAgain() {
    std::vector<size_t> joins;
    for (size_t index = 0; index < after_.size(); ++index) {
      if (after_.traits(index).edit.holds_lookup_table && after_.op(index).inputs_size() == 2) joins.push_back(index);
    }
    for (const size_t join : joins) {
      const size_t source = SourceOfLookup(after_.op(join));
      if (!Continues(source) || !IsLookupSource(after_.op(source))) continue;
      const v1::SourceSpec& was = before_.op(*matches_[source]).source();
      const v1::SourceSpec& is = after_.op(source).source();
      if (Continues(join) && SameInput(source, 0) && SameInput(join, 1) && was.lookup() == is.lookup() &&
          std::ranges::equal(was.table().primary_key(), is.table().primary_key()) &&
          before_[before_.InputOf(*matches_[join], 1)].filters == after_[after_.InputOf(join, 1)].filters) {
        continue;
      }
      verdicts_[source].obstacle = "what is looked up in it changed";
    }
    for (const size_t join : joins) {
      if (!Continues(SourceOfLookup(after_.op(join)))) verdicts_[join].migration.set_forgets_lookup_table(true);
    }
  }

  StateChange Kept(size_t index) {
    const v1::Operator& op = after_.op(index);
    const size_t old = *matches_[index];
    Verdict& verdict = verdicts_[index];
    const bool migrates =
        verdict.migrates() || verdict.migration.forgets_lookup_table() || verdict.migration.forgets_written_rows();
    if (const int64_t ttl = before_.op(old).state_ttl_ms(); ttl != op.state_ttl_ms()) {
      verdict.notes.emplace_back(op.state_ttl_ms() == 0 ? "What it holds no longer expires."
                                 : ttl == 0             ? "The TTL of what it holds counts from now."
                                                        : "The new TTL applies to what it holds too.");
    }
    const bool guards_sink = NeedsExactRetractions(op) &&
                             (verdict.retracts_unknown_rows || before_.op(old).sink().drops_unknown_retractions());
    return {.kind = migrates ? Kind::kMigrated : Kind::kKept,
            .old_uid = before_.op(old).uid(),
            .new_uid = op.uid(),
            .name = op.name(),
            .detail = JoinText(verdict.notes, " "),
            .loses_state = verdict.loses_state,
            .guards_sink = guards_sink,
            .migration = migrates ? std::optional(std::move(verdict.migration)) : std::nullopt};
  }

  StateChange Dropped(size_t old, std::optional<size_t> successor) const {
    const v1::Operator& op = before_.op(old);
    const EditTraits& edit = before_.traits(old).edit;
    StateChange change = {
        .kind = Kind::kDropped, .old_uid = op.uid(), .name = op.name(), .loses_state = edit.holds_data};
    if (successor) {
      change.detail = fmt::format("It cannot be migrated, as {}.", verdicts_[*successor].obstacle);
    } else if (edit.only_mends_changes) {
      change.detail = "The new job takes the changes as they come.";
      change.loses_state = false;
    } else {
      change.detail = "The new job has nothing in its place.";
    }
    if (const std::string& zone = before_.pool().zone(); zone != after_.pool().zone())
      change.detail +=
          fmt::format(" The state is of the time zone {}, and the new job has {}.", zone, after_.pool().zone());
    return change;
  }

  Tracer before_;
  Tracer after_;
  // These have an entry for each operator of the new job.
  std::vector<std::optional<uint32_t>> matches_;
  std::vector<Verdict> verdicts_;
  // As InputChange::past, for the columns that it emits.
  std::vector<Terms> pasts_;
};

}  // namespace

std::string_view KindName(StateChange::Kind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"kept", "migrated", "new", "dropped"};
  return kNames[static_cast<size_t>(kind)];
}

StatusOr<std::vector<StateChange>> CompareState(const v1::JobGraph& before, const v1::JobGraph& after) {
  WEIR_RETURN_IF_ERROR(CheckTraceable(before));
  WEIR_RETURN_IF_ERROR(CheckTraceable(after));
  WEIR_ASSIGN_OR_RETURN(std::vector<std::optional<uint32_t>> matches, MatchOperators(before, after));
  return Comparison(before, after, std::move(matches)).Run();
}

bool ComputesTheSame(const v1::JobGraph& before, v1::JobGraph after) {
  *after.mutable_options() = before.options();
  const StatusOr<std::vector<StateChange>> changes = CompareState(before, after);
  const auto matters = [](const StateChange& change) { return change.kind != Kind::kKept && change.loses_state; };
  return changes.ok() && std::ranges::none_of(*changes, matters) && ResultsOf(before) == ResultsOf(after);
}

}  // namespace weir
