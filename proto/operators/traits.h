// All that the planner, the coordinator and a task must know of an operator without running it. Each family of
// operators says so in one file of this folder, and no code outside tells the kinds apart, but for sources and sinks.
//
// What traits leave out has its most cautious value. With none at all, an operator has one input, keeps state that a
// TTL may free, heeds the watermark, and keeps that state through an edit only if nothing about it has changed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/operators/facet.h"
#include "proto/operators/kinds.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

// What frees an operator's state.
enum class Retention : uint8_t {
  kNoState,
  // Nothing but the job's TTL, which applies to no other state.
  kTimeToLive,
  // The watermark or the clock, as it passes a window or an interval.
  kTime,
  // The input: as it removes rows from a table, completes one, or ends.
  kInput,
  // The user's code or connector.
  kOwnRules,
};

// What an operator stores the rows of an input for.
enum class RowUse : uint8_t {
  kNone,
  // Its results are made of them.
  kResults,
  // Only to take back what it has emitted.
  kRetractions,
  // Until a table has been read, so there are seldom any.
  kWaiting,
};

struct InputTraits {
  RowUse rows = RowUse::kResults;
  // A retraction finds its row by the key, and need not equal it.
  bool retracts_by_key = false;
};

// How the columns that an operator emits derive from those that it takes. They come in the order of the members.
struct OutputTraits {
  enum class First : uint8_t {
    kNone,
    // Those of the first input, but for `left_out`.
    kInput,
    // Those of one input or another.
    kAnyInput,
    // One of the lists of `projections`.
    kProjections,
    // Those of both inputs, paired by `join`.
    kPairs,
  };
  // How the rest, which it makes itself, are recognised after an edit.
  enum class Rest : uint8_t {
    kByPlace,
    kByName,
    // By name, and they stay the same even where the operator's state does not.
    kByNameAlone,
  };

  First first = First::kNone;
  std::optional<uint32_t> left_out;
  std::vector<const google::protobuf::RepeatedPtrField<v1::Expression>*> projections;
  // Then these of the first input, and the results of the operator's `calls`.
  ColumnList copies;
  Rest rest = Rest::kByPlace;
  // What else the rest depend on, beside the facets of the state.
  Facet rest_depends_on;
  // Whether each row stands for one of the first input.
  bool keeps_origin = false;
};

struct TimeTraits {
  // Which rows the exact watermark can make a difference to.
  enum class Heeds : uint8_t { kNoRows, kLateRows, kAllRows };

  Heeds heeds = Heeds::kLateRows;
  // If it puts rows into these windows, they tell how closely it heeds the watermark.
  const v1::Window* assigns = nullptr;
  // It holds rows or results until the watermark passes them.
  bool waits = false;
  // It emits each window once, as that closes.
  bool closes_windows = false;
  // No row that it emits is late, whatever came in.
  bool emits_none_late = false;
  // Each subtask holds the watermark back for itself.
  bool holds_back = false;
  // It emits watermarks of its own, and passes on none of its inputs'.
  bool owns_watermarks = false;
};

// What an operator says of an edit that leaves its facets as they were.
struct OwnVerdict {
  // A sentence for the user.
  std::string_view note;
  // Results are going to be wrong, so the user must allow it.
  bool warns = false;
  // It may from now on retract rows that it never emitted.
  bool retracts_unknown_rows = false;
};

// What an edit of the job does to an operator with state.
struct EditTraits {
  // Whether it goes wrong if it starts empty behind rows that can still be retracted.
  enum class NeedsEarlierRows : uint8_t {
    kAlways,
    // If its rows reach state or a sink that was there before.
    kForOldState,
    // If it takes the place of an operator that put a table's changes in order.
    kAfterOrdering,
    kNever,
  };

  NeedsEarlierRows needs_earlier_rows = NeedsEarlierRows::kAlways;
  // Whether anything is lost with its state.
  bool holds_data = true;
  // Its rows are also parts of keys, which cannot be rewritten.
  bool is_keyed_by_rows = false;
  // It is known by its uid alone, and migrates its own state.
  bool migrates_itself = false;
  // It emits the retractions that it takes without looking for their rows.
  bool passes_on_retractions = false;
  // It only makes retractions equal their rows, so the operators after it mean the same without it.
  bool only_mends_changes = false;
  // It puts the changes of a table in order by their key.
  bool orders_changes = false;
  // New rows of its first input meet those that its second has brought before.
  bool meets_earlier_rows = false;
  // It holds or shares the table on its second input, whose source sends each row once.
  bool holds_lookup_table = false;
  // What its results depend on beside its rows and their watermarks, so that history would give others. It completes
  // "it goes by ...".
  std::string_view goes_by;
  // Whatever else decides its results, and may change while its state stays.
  std::string also_computes;
  // Tells it from a twin whose state means the same.
  std::string_view variety;
  // Constants that decide which rows it emits. They may change while the state stays, and `judge_limits` then says what
  // that does. `retracts` is whether rows from before the edit can be retracted on its input.
  std::optional<Facet> limits;
  OwnVerdict (*judge_limits)(const v1::Operator& before, const v1::Operator& after, bool retracts) = nullptr;
};

// It points into its operator, which must outlive it.
struct OperatorTraits {
  bool has_state() const { return retention != Retention::kNoState; }
  InputTraits input(size_t index) const { return index < inputs.size() ? inputs[index] : InputTraits(); }

  Retention retention = Retention::kTimeToLive;
  // For state that grows without a TTL: what else would bound it, as in ", or group by a window". Nothing if its growth
  // is no cause for a warning.
  std::optional<std::string_view> advice_on_growth = "";

  // One for each input. Empty if there can be any number.
  std::vector<InputTraits> inputs = {{}};
  // The columns of the first input that its state is kept by, and any others whose encoding finds or orders its
  // entries.
  ColumnList keys;
  ColumnList also_encoded;
  // State cannot outlive a change of any of these. The first that differs is given as the reason.
  std::vector<Facet> facets;

  // Aggregates whose state lies in tables that say so in their layouts. Each may come and go in an edit.
  const google::protobuf::RepeatedPtrField<v1::AggregateCall>* calls = nullptr;
  // It sums up rows for the aggregate after it, whose calls refer to this one's input.
  bool is_combiner = false;
  // What rows must pass: a condition over the input, whatever else leaves some out, and the condition of a join.
  const v1::Expression* filter = nullptr;
  std::optional<Facet> selects_by;
  const v1::JoinCondition* join = nullptr;

  OutputTraits output;
  TimeTraits time;
  EditTraits edit;
};

// A pure function. It takes any operator, however malformed, and checks nothing.
OperatorTraits TraitsOf(const v1::Operator& op);

// The rest is for the files of this folder.

#define WEIR_DECLARE_TRAITS(Case, Traits, Make) OperatorTraits Traits(const v1::Operator& op);
WEIR_OPERATOR_KINDS(WEIR_DECLARE_TRAITS)
#undef WEIR_DECLARE_TRAITS
OperatorTraits ScanTraits(const v1::Operator& op);
OperatorTraits ValuesTraits(const v1::Operator& op);

inline Facet KeysFacet(const ColumnList& keys) { return Facet("keys").Columns(keys); }
ColumnList ColumnsOfOrder(const google::protobuf::RepeatedPtrField<v1::SortKey>& order);
inline bool TakesRetractions(const v1::Operator& op) { return !op.inputs().empty() && op.inputs(0).updating(); }

inline std::string_view ClockIf(bool uses_it) { return uses_it ? "processing time" : ""; }

inline constexpr TimeTraits kTimeless = {.heeds = TimeTraits::Heeds::kNoRows};

}  // namespace weir
