// The logical plan: a graph of immutable nodes, in which a table or view that is used twice appears once.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/options/options.h"
#include "common/expr/evaluator.h"
#include "sql/catalog/functions.h"
#include "sql/error.h"
#include "sql/logical/steps.h"

namespace weir::sql {

using NodePtr = std::shared_ptr<const Node>;
using Nodes = std::vector<NodePtr>;

// How a column is tied to the watermark or the clock.
struct TimeRole {
  enum class Part : uint8_t { kTime, kWindowStart, kWindowEnd, kWindowTime };
  Part part = Part::kTime;
  bool processing = false;
  // For a part of a window.
  bool local_zone = false;

  bool is_attribute() const { return part == Part::kTime || part == Part::kWindowTime; }
  friend bool operator==(const TimeRole&, const TimeRole&) = default;
};

// What is known of a node's output.
struct Traits {
  // Whether rows can be retracted.
  bool updating = false;
  // Whether a retraction need not be of a row that came before.
  bool unmatched = false;
  // Otherwise, the columns in which it can differ from its row.
  ColumnSet unstable;
  bool bounded = true;
  // The late-rows.path of the first table below that has one.
  std::string late_rows_path;
  // At most one live row has each value of such a key, and its changes come in order from one
  // subtask. The empty key means at most one row.
  std::vector<ColumnSet> unique_keys;
  std::map<ColumnId, TimeRole> time_roles;

  bool IsUniqueOn(const ColumnSet& columns) const;
  bool IsEventTime(ColumnId id) const;
  bool IsProcessingTime(ColumnId id) const;
};

// What a node keeps from its place in the script through every rewrite.
struct Origin {
  Span span;
  // From a STATE_TTL hint.
  std::optional<Millis> state_ttl;
};

struct Node {
  Step step;
  Nodes inputs;
  Origin origin;

  // The rest is derived by MakeNode.
  ColumnIds outputs;
  // Columns of an outer query that this node or one below it reads.
  ColumnSet free_columns;
  Traits traits;
  int depth = 1;

  template <typename T>
  const T* As() const {
    return std::get_if<T>(&step);
  }
  const Traits& input_traits(size_t index = 0) const { return inputs[index]->traits; }
};

// What the stages of planning one statement share.
struct PlanContext {
  // Whether steps are made `final_only`.
  bool holds_results_back() const { return batch_mode && !updates_results; }

  Options options;
  std::string current_database;
  // Borrowed from the catalog.
  const Functions* functions = nullptr;
  EvalContext evaluation;
  ColumnTable columns;
  std::vector<Warning> warnings;
  // Final results only. Settled once the statement is bound.
  bool batch_mode = false;
  // The change logs that the job which this one continues took as they came, and so has no rows of.
  std::set<std::string> unordered_tables;
  // The operators of that job update their results, so these do too, even in batch mode.
  bool updates_results = false;
  // Kept by BindLevel.
  mutable int bind_depth = 0;
};

NodePtr MakeNode(Step step, Nodes inputs, const Origin& origin = {});
// `node` itself if the inputs are the same.
NodePtr WithInputs(const NodePtr& node, Nodes inputs);

// Puts each item's expression in the place of its column.
Substitution SubstitutionOf(const Assignments& items);
Assignments PassThrough(const ColumnIds& ids, const ColumnTable& columns);
NodePtr Project(NodePtr input, Assignments items);
// These two keep all columns, and give `input` itself if there is nothing to do.
NodePtr Filter(NodePtr input, const Exprs& conditions, const ColumnTable& columns);
NodePtr Extend(NodePtr input, const Assignments& more, const ColumnTable& columns);
// Makes the retractions of `input` equal their rows in `unstable`. `others` tell rows apart where no unique key does.
NodePtr Remembered(NodePtr input, ColumnIds unstable, const ColumnIds& others, const Origin& origin);
// One row with no columns.
NodePtr SingleRow();

// An error if sharing its parts has made the expression too large to walk.
Status CheckSize(const Expr& expr, const Span& span);

// Collects the expressions that a step needs as columns of its input.
class Projector {
 public:
  Projector(NodePtr input, ColumnTable& columns) : input_(std::move(input)), columns_(columns) {}

  // Equal expressions share a column.
  ColumnId Add(const ExprPtr& expr);
  ColumnIds AddAll(const Exprs& exprs);
  // The input, with the new columns after its own.
  NodePtr Finish() const { return Extend(input_, added_, columns_); }

 private:
  NodePtr input_;
  ColumnTable& columns_;
  Assignments added_;
};

// The columns that the step itself looks at, as opposed to those that only pass through it.
ColumnSet ColumnsRead(const Step& step);
// The columns by whose hash that input's rows must be spread, or nothing if any spread will do.
std::optional<ColumnIds> ShuffleKeys(const Node& node, size_t input);
// Whether the step acts on the watermark.
bool NeedsWatermark(const Step& step);
// Where the node writes the rows that come too late for it. Empty if it does not.
std::string LateRowsPath(const Node& node);

// Whether the step's result can depend on the order in which rows arrive.
bool HeedsArrivalOrder(const Step& step);

std::optional<step::Rank::Function> RankFunctionNamed(std::string_view name);

// Each node once, after its inputs.
Nodes InputsFirst(const Nodes& roots);
// The nodes that several edges leave.
std::set<const Node*> SharedNodes(const Nodes& roots);
// Rebuilds the graph from the sources up. `rewrite` gets each old node once, with its new inputs.
StatusOr<Nodes> RewriteUpwards(const Nodes& roots,
                               const std::function<StatusOr<NodePtr>(const NodePtr&, Nodes)>& rewrite);

// For std::visit.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace weir::sql
