// What each kind of step in a plan computes. They follow proto/weir/v1/operators.proto, whose
// enumerations they share, but name their columns by id. The binder fills in what SQL says; the
// fields marked "chosen" are set by the optimiser. A step that is `final_only` holds back, until its input ends, each
// row that it might otherwise retract.
//
// A step tells the planner about itself through these functions, which each family defines in one file of sql/steps:
//   Outputs            the columns that it emits. Without it, those of its first input.
//   Reads              the columns that it looks at, as opposed to those that only pass through. Without it, none.
//   ShuffleKeys        the columns by whose hash an input must be spread. Without it, its `keys`, if it has any.
//   NeedsWatermark     whether it acts on the watermark. Without it, no.
//   HeedsArrivalOrder  whether its result can depend on the order in which rows arrive. Without it, yes.
//   Derive             changes the traits of its first input into its own. Without it, they stay.
//   ToSpec             fills in the message of its operator.
//   Describe           its words in a plan.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/clock.h"
#include "common/connector/table.h"
#include "common/data/batch.h"
#include "common/data/column_filter.h"
#include "common/plugin/weir/abi.h"
#include "sql/logical/columns.h"

namespace weir::v1 {
class Operator;
}  // namespace weir::v1

namespace weir::sql {

struct Description;
struct Node;
struct SpecWriter;
struct Traits;
class Wording;

// A column that passes through a step keeps its id.
struct Assignment {
  ColumnId id = 0;
  ExprPtr expr;
};
using Assignments = std::vector<Assignment>;

struct SortKey {
  ColumnId column = 0;
  bool descending = false;
  bool nulls_first = true;
};

struct AggregateCall {
  ColumnId id = 0;
  std::string function;
  ColumnIds arguments;
  bool distinct = false;
  std::optional<ColumnId> filter;
  // For LAG and LEAD.
  int64_t offset = 0;
  // In place of `function`, which is then empty.
  UserFunctionPtr user;
};

struct Window {
  enum class Kind : uint8_t { kTumble, kHop, kCumulate, kSession, kAttached };
  Kind kind = Kind::kAttached;
  Millis size = 0;
  Millis slide = 0;
  Millis offset = 0;
  // The input's time attribute, unless kAttached.
  ColumnId time = 0;
  // Outputs. For kAttached, the first two are also inputs.
  ColumnId start = 0;
  ColumnId end = 0;
  ColumnId last_instant = 0;
  bool local_zone = false;
  // Chosen.
  bool processing_time = false;
};

namespace step {

// Emits `fields`, `metadata` and `computed`. All uses of a table share one.
struct Scan {
  TableSpec table;
  ChangeMode change_mode = ChangeMode::kInsertOnly;
  bool bounded = true;
  // Named and typed as the connector has them.
  ColumnIds fields;
  ColumnIds metadata;
  // The time column, unless it is one of `fields`.
  Assignments computed;
  // Of `fields`. Empty unless all are read.
  ColumnIds primary_key;
  // Whether a later step keeps its rows by key, so that a retraction may be of any row with that key, or of none.
  bool by_key = false;
  // Whether `metadata` ends with the marks of a change log.
  bool marked = false;
  // Of `fields` and `metadata`: those that a retraction can have otherwise than its row did.
  ColumnIds unstable;

  std::optional<ColumnId> time;
  // Null if no later step needs one.
  ExprPtr watermark;
  bool watermark_on_event = false;
  Millis idle_timeout = 0;
  // It needs its primary key to tell what has changed.
  bool diffs = false;
  bool serial = false;
  // The columns by which its connector can read less, and the conditions on them that were chosen for that.
  struct Filter {
    ExprPtr condition;
    ColumnFilter offered;
  };
  std::vector<std::string> filtered_columns;
  std::vector<Filter> filters;
  // Its connector has a KeyLookup.
  bool serves_keys = false;
  // Chosen. See SourceSpec. Under kByKey, it and the Calcs above it are part of their join's operator.
  enum class Lookup : uint8_t { kNone, kChanges, kReplayed, kByKey };
  Lookup lookup = Lookup::kNone;

  ColumnIds Outputs(const Node& node) const;
  bool HeedsArrivalOrder() const;
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct Values {
  ColumnIds ids;
  Batch rows;

  ColumnIds Outputs(const Node& node) const;
  bool HeedsArrivalOrder() const { return false; }
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct Calc {
  // Applied in order.
  Exprs filters;
  Assignments items;

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  bool NeedsWatermark() const;
  bool HeedsArrivalOrder() const { return false; }
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct Union {
  ColumnIds ids;
  // For each input, its columns that become `ids`.
  std::vector<ColumnIds> sources;

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  bool HeedsArrivalOrder() const { return false; }
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

// Emits the keys, the calls, and the window's three columns.
struct Aggregate {
  ColumnIds keys;
  std::vector<AggregateCall> calls;
  // Chosen.
  std::optional<Window> window;
  bool emit_when_empty = false;
  bool final_only = false;

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  bool NeedsWatermark() const;
  bool HeedsArrivalOrder() const;
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct WindowAssign {
  Window window;
  ColumnIds keys;

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  std::optional<ColumnIds> ShuffleKeys(const Node& node, size_t input) const;
  bool NeedsWatermark() const;
  bool HeedsArrivalOrder() const { return false; }
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

// Emits each row once for each variant, followed by `ids`.
struct Expand {
  ColumnIds ids;
  std::vector<Exprs> variants;

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  bool HeedsArrivalOrder() const { return false; }
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct Unnest {
  ColumnId collection = 0;
  ColumnIds ids;
  bool with_ordinality = false;
  bool outer = false;

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  bool HeedsArrivalOrder() const { return false; }
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct Join {
  enum class Kind : uint8_t { kInner, kLeft, kRight, kFull, kSemi, kAnti };
  enum class Strategy : uint8_t { kRegular, kInterval, kWindow, kTemporal, kLookup, kKeyLookup };
  struct Key {
    ColumnId left = 0;
    ColumnId right = 0;
    bool null_safe = false;
  };

  Kind kind = Kind::kInner;
  // The optimiser moves equalities from here to `keys`.
  Exprs conditions;
  std::vector<Key> keys;
  // The binder sets kTemporal with `left_time`, `versioned_table` and `broadcast`. The rest is chosen.
  Strategy strategy = Strategy::kRegular;
  std::string versioned_table;
  // For both lookups: whether the left rows stay where they are.
  bool broadcast = false;
  // From the hint LOOKUP, unless 0. See LookupPolicy.
  int64_t miss_attempts = 0;
  Millis miss_delay = 0;
  ColumnId left_time = 0;
  ColumnId right_time = 0;
  Millis lower = 0;
  Millis upper = 0;
  bool processing_time = false;
  Window left_window;
  Window right_window;
  bool final_only = false;

  bool looks_up() const { return strategy == Strategy::kLookup || strategy == Strategy::kKeyLookup; }
  ColumnSet RightKeys() const;
  bool emits_right() const { return kind != Kind::kSemi && kind != Kind::kAnti; }
  // Whether that side's columns can be padded with NULLs.
  bool pads_left() const { return kind == Kind::kRight || kind == Kind::kFull; }
  bool pads_right() const { return kind == Kind::kLeft || kind == Kind::kFull; }

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  std::optional<ColumnIds> ShuffleKeys(const Node& node, size_t input) const;
  bool NeedsWatermark() const;
  bool HeedsArrivalOrder() const { return false; }
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct Over {
  enum class Order : uint8_t { kEventTime, kProcessingTime, kGeneral };
  struct Frame {
    bool rows = false;
    std::optional<int64_t> lower;
    std::optional<int64_t> upper;

    friend bool operator==(const Frame&, const Frame&) = default;
  };

  ColumnIds keys;
  std::vector<SortKey> order;
  Frame frame;
  std::vector<AggregateCall> calls;
  // Chosen.
  Order order_kind = Order::kGeneral;
  bool final_only = false;

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  bool NeedsWatermark() const;
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

// Top-N and LIMIT.
struct Rank {
  enum class Function : uint8_t { kRowNumber, kRank, kDenseRank };
  static constexpr int64_t kUnlimited = INT64_MAX;

  Function function = Function::kRowNumber;
  ColumnIds keys;
  std::vector<SortKey> order;
  int64_t first = 1;
  int64_t last = 1;
  std::optional<ColumnId> rank;
  // Chosen.
  std::optional<Window> window;
  bool final_only = false;

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  bool NeedsWatermark() const;
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct Deduplicate {
  ColumnIds keys;
  bool keep_last = false;
  std::optional<ColumnId> time;
  bool final_only = false;

  ColumnSet Reads() const;
  bool NeedsWatermark() const;
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct Sort {
  std::vector<SortKey> order;
  // Above a LIMIT, whose streaming result is a changing set of rows.
  bool only_in_batch_mode = false;
  // Chosen.
  bool by_event_time = false;

  ColumnSet Reads() const;
  std::optional<ColumnIds> ShuffleKeys(const Node& node, size_t input) const;
  bool NeedsWatermark() const;
  bool HeedsArrivalOrder() const { return false; }
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

// Emits the keys, then the measures.
struct Match {
  struct Reference {
    enum class Kind : uint8_t { kLast, kFirst, kAggregate };
    // The column by which conditions and measures know it.
    ColumnId id = 0;
    Kind kind = Kind::kLast;
    std::optional<uint32_t> variable;
    ColumnId column = 0;
    uint32_t offset = 0;
    AggregateCall aggregate;
  };
  struct Variable {
    std::string name;
    ExprPtr condition;
    uint32_t min_count = 1;
    std::optional<uint32_t> max_count;
    bool reluctant = false;
  };
  enum class Skip : uint8_t { kToNextRow, kPastLastRow, kToFirst, kToLast };

  ColumnIds keys;
  // The optimiser empties it for processing time.
  std::vector<SortKey> order;
  std::vector<Variable> variables;
  std::vector<Reference> references;
  Assignments measures;
  // The measures that are MATCH_ROWTIME().
  ColumnIds time_measures;
  Skip skip = Skip::kToNextRow;
  uint32_t skip_variable = 0;
  Millis within = 0;

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  bool NeedsWatermark() const;
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct Normalize {
  ColumnIds keys;
  // None, or the input's last three columns, of which the first tells a truncation.
  ColumnIds marks;
  // Chosen.
  std::optional<ColumnId> version_time;

  ColumnSet Reads() const;
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct Remember {
  ColumnIds keys;
  ColumnIds identity;
  ColumnIds columns;

  ColumnSet Reads() const;
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct UpsertMaterialize {
  ColumnIds keys;

  ColumnSet Reads() const;
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

struct FinalResult {
  std::optional<ColumnIds> ShuffleKeys(const Node& node, size_t input) const;
  bool HeedsArrivalOrder() const { return false; }
  void Derive(const Node& node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

// An operator of a user's library. It emits all of `outputs`, `time` and `which`. Without outputs, it is a root.
struct User {
  using Spread = abi::Node::Spread;
  struct Input {
    ColumnIds record;
    std::optional<ColumnId> key;
    std::optional<ColumnId> time;
    Spread spread = Spread::kForward;

    // As the operator takes them.
    ColumnIds Columns() const;
  };

  std::string library;
  uint32_t number = 0;
  std::shared_ptr<const abi::Node> node;
  std::vector<Input> inputs;
  std::vector<ColumnIds> outputs;
  std::optional<ColumnId> time;
  // With several outputs, the number of the row's.
  std::optional<ColumnId> which;

  ColumnIds Outputs(const Node& plan_node) const;
  ColumnSet Reads() const;
  std::optional<ColumnIds> ShuffleKeys(const Node& plan_node, size_t input) const;
  bool NeedsWatermark() const;
  void Derive(const Node& plan_node, Traits& out) const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& plan_node, const Wording& words) const;
};

// The root of a plan: a sink, or without a table, the client.
struct Write {
  ColumnIds columns;
  std::vector<std::string> names;
  std::optional<TableSpec> table;
  ChangeMode accepts = ChangeMode::kRetract;
  ColumnIds primary_key;

  ColumnIds Outputs(const Node& node) const;
  ColumnSet Reads() const;
  bool NeedsWatermark() const;
  bool HeedsArrivalOrder() const;
  void ToSpec(const SpecWriter& writer, v1::Operator& op) const;
  Description Describe(const Node& node, const Wording& words) const;
};

}  // namespace step

using Step =
    std::variant<step::Scan, step::Values, step::Calc, step::Union, step::Aggregate, step::WindowAssign, step::Expand,
                 step::Unnest, step::Join, step::Over, step::Rank, step::Deduplicate, step::Sort, step::Match,
                 step::Normalize, step::Remember, step::UpsertMaterialize, step::FinalResult, step::User, step::Write>;

}  // namespace weir::sql
