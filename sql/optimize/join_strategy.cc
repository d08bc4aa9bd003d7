#include "sql/optimize/join_strategy.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "common/base/strings.h"
#include "sql/optimize/key_lookup.h"

namespace weir::sql {
namespace {

using Strategy = step::Join::Strategy;

// A column plus a constant.
struct ShiftedTime {
  ColumnId column = 0;
  Millis shift = 0;
};

std::optional<ShiftedTime> AsShiftedTime(const Expr& expr) {
  if (!expr.type.is_timestamp()) return std::nullopt;
  if (IsColumn(expr)) return ShiftedTime{expr.column};
  if (expr.IsCall("CAST")) {
    const Type& from = expr.arguments[0]->type;
    return from.id() == expr.type.id() && from.precision() <= expr.type.precision() ? AsShiftedTime(*expr.arguments[0])
                                                                                    : std::nullopt;
  }
  if (!expr.IsCall("+") && !expr.IsCall("-")) return std::nullopt;
  const size_t time = expr.arguments[0]->type.is_timestamp() ? 0 : 1;
  const Expr& interval = *expr.arguments[1 - time];
  std::optional<ShiftedTime> shifted = AsShiftedTime(*expr.arguments[time]);
  if (!shifted || interval.type.id() != TypeId::kIntervalMillis || !IntegerValue(interval)) return std::nullopt;
  shifted->shift = SaturatingAdd(shifted->shift, expr.IsCall("+") ? *IntegerValue(interval) : -*IntegerValue(interval));
  return shifted;
}

// Bounds on the left time minus the right time.
struct TimeBounds {
  Millis lower = kMinTime;
  Millis upper = kMaxTime;
  Exprs conditions;
};

void FindInterval(step::Join& join, const Traits& left, const Traits& right) {
  if (left.updating || right.updating || !join.emits_right()) return;
  std::map<std::pair<ColumnId, ColumnId>, TimeBounds> found;
  for (const ExprPtr& condition : join.conditions) {
    const std::string& name = condition->function;
    if (name != "=" && name != "<" && name != "<=" && name != ">" && name != ">=") continue;
    std::optional<ShiftedTime> a = AsShiftedTime(*condition->arguments[0]);
    std::optional<ShiftedTime> b = AsShiftedTime(*condition->arguments[1]);
    if (!a || !b) continue;
    const bool swapped = right.time_roles.contains(a->column);
    if (swapped) std::swap(a, b);
    if (!(left.IsEventTime(a->column) && right.IsEventTime(b->column)) &&
        !(left.IsProcessingTime(a->column) && right.IsProcessingTime(b->column)))
      continue;
    TimeBounds& bounds = found[{a->column, b->column}];
    const Millis gap = SaturatingAdd(b->shift, -a->shift);
    const Millis strictly = name.ends_with('=') ? 0 : 1;
    if (name[0] != (swapped ? '<' : '>')) bounds.upper = std::min(bounds.upper, SaturatingAdd(gap, -strictly));
    if (name[0] != (swapped ? '>' : '<')) bounds.lower = std::max(bounds.lower, SaturatingAdd(gap, strictly));
    bounds.conditions.push_back(condition);
  }
  for (const auto& [times, bounds] : found) {
    if (bounds.lower == kMinTime || bounds.upper == kMaxTime) continue;
    join.strategy = Strategy::kInterval;
    std::tie(join.left_time, join.right_time) = times;
    join.lower = bounds.lower;
    join.upper = bounds.upper;
    join.processing_time = left.IsProcessingTime(join.left_time);
    std::erase_if(join.conditions,
                  [&](const ExprPtr& condition) { return std::ranges::count(bounds.conditions, condition) > 0; });
    return;
  }
}

// Turns equalities between the sides into keys, which the inputs then compute.
void FindKeys(step::Join& join, Nodes& inputs, ColumnTable& columns) {
  std::array<Projector, 2> projectors = {Projector(inputs[0], columns), Projector(inputs[1], columns)};
  const std::array<ColumnSet, 2> outputs = {SetOf(inputs[0]->outputs), SetOf(inputs[1]->outputs)};
  const auto is_of = [&](const ExprPtr& value, size_t side) {
    const ColumnSet read = ColumnsOf(*value);
    return !read.empty() && IsSubset(read, outputs[side]);
  };
  std::erase_if(join.conditions, [&](const ExprPtr& condition) {
    const bool null_safe = condition->IsCall("IS NOT DISTINCT FROM");
    if ((!null_safe && !condition->IsCall("=")) || !IsDeterministic(*condition)) return false;
    Exprs sides = condition->arguments;
    if (!is_of(sides[0], 0)) std::swap(sides[0], sides[1]);
    const std::optional<Type> type = CommonType(sides[0]->type, sides[1]->type);
    if (!is_of(sides[0], 0) || !is_of(sides[1], 1) || !type) return false;
    const StatusOr<ExprPtr> left = MakeCast(sides[0], *type);
    const StatusOr<ExprPtr> right = MakeCast(sides[1], *type);
    if (!left.ok() || !right.ok()) return false;
    join.keys.push_back({projectors[0].Add(*left), projectors[1].Add(*right), null_safe});
    // Where 38 digits cannot hold both sides, the key is rounded, and only narrows the search.
    return type->id() != TypeId::kDecimal || type->scale() >= std::max(sides[0]->type.scale(), sides[1]->type.scale());
  });
  inputs = {projectors[0].Finish(), projectors[1].Finish()};
}

void FindWindow(step::Join& join, const Traits& left, const Traits& right) {
  if (left.updating || right.updating) return;
  const auto key_on = [&](TimeRole::Part part) {
    return std::ranges::find_if(join.keys, [&](const step::Join::Key& key) {
      const auto role = left.time_roles.find(key.left);
      const auto other = right.time_roles.find(key.right);
      return role != left.time_roles.end() && other != right.time_roles.end() && role->second == other->second &&
             role->second.part == part && !role->second.processing;
    });
  };
  const auto start = key_on(TimeRole::Part::kWindowStart);
  const auto end = key_on(TimeRole::Part::kWindowEnd);
  if (start == join.keys.end() || end == join.keys.end()) return;
  const bool local_zone = left.time_roles.at(end->left).local_zone;
  join.strategy = Strategy::kWindow;
  join.left_window = {.start = start->left, .end = end->left, .local_zone = local_zone};
  join.right_window = {.start = start->right, .end = end->right, .local_zone = local_zone};
  join.keys.erase(std::max(start, end));
  join.keys.erase(std::min(start, end));
}

// All versions of a versioned table or view, and whether each one is in it.
struct Versions {
  NodePtr node;
  ExprPtr present = MakeBoolean(true);
};

bool ReadsUpserts(const Node& node) {
  const auto* scan = node.As<step::Scan>();
  if (scan != nullptr) return scan->change_mode == ChangeMode::kUpsert;
  return node.As<step::Calc>() != nullptr && ReadsUpserts(*node.inputs[0]);
}

std::optional<ColumnId> EventTimeOf(const Node& node) {
  for (const auto& [id, role] : node.traits.time_roles) {
    if (node.traits.IsEventTime(id)) return id;
  }
  return std::nullopt;
}

// A temporal join keeps the last row of each key itself. A filter becomes a column, since the version that it
// drops still ends the one before. It still guards what could fail, but for the `keys`, which say whose version it is.
Versions AllVersions(const NodePtr& node, const ColumnSet& keys, ColumnTable& columns) {
  const auto* deduplicate = node->As<step::Deduplicate>();
  if (deduplicate != nullptr && deduplicate->keep_last && deduplicate->time) return {node->inputs[0]};
  if (deduplicate != nullptr && deduplicate->final_only) {
    step::Deduplicate each_version = *deduplicate;
    each_version.final_only = false;
    return {MakeNode(std::move(each_version), node->inputs, node->origin)};
  }
  if (node->As<step::Remember>() != nullptr) return AllVersions(node->inputs[0], keys, columns);
  if (const auto* normalize = node->As<step::Normalize>()) {
    if (ReadsUpserts(*node->inputs[0])) return {node->inputs[0]};
    return {
        MakeNode(step::Normalize{normalize->keys, normalize->marks, EventTimeOf(*node)}, node->inputs, node->origin)};
  }
  const auto* calc = node->As<step::Calc>();
  if (calc == nullptr) return {node};
  ColumnSet input_keys;
  for (const auto& [id, value] : calc->items) {
    if (keys.contains(id)) CollectColumns(*value, input_keys);
  }
  const Versions input = AllVersions(node->inputs[0], input_keys, columns);
  Exprs conditions;
  SplitConjuncts(input.present, conditions);
  Append(conditions, calc->filters);
  if (conditions.empty()) return {WithInputs(node, {input.node})};
  const ExprPtr present = JoinConjuncts(conditions);
  Assignments items = calc->items;
  for (auto& [id, value] : items) {
    if (keys.contains(id)) continue;
    value = CanFail(*value) ? KnownCall("CASE", {present, value, MakeNull(value->type)}) : Guarded(present, value);
  }
  items.push_back({columns.Add("present", Type::Boolean()), present});
  return {Project(input.node, items), columns.Ref(items.back().id)};
}

// The column of the view that holds its time, which is added if the view left it out.
std::optional<ColumnId> VersionTime(NodePtr& node, ColumnTable& columns) {
  if (const std::optional<ColumnId> own = EventTimeOf(*node)) return own;
  const auto* calc = node->As<step::Calc>();
  NodePtr input = calc != nullptr ? node->inputs[0] : nullptr;
  const std::optional<ColumnId> time = input ? VersionTime(input, columns) : std::nullopt;
  if (!time) return std::nullopt;
  step::Calc wider = *calc;
  wider.items.push_back({columns.Copy(*time), columns.Ref(*time)});
  node = MakeNode(wider, {input});
  return wider.items.back().id;
}

Status CompleteLookupJoin(step::Join& join, Nodes& inputs, const Span& span, ColumnTable& columns) {
  if (ServesKeys(inputs[1])) return CompleteKeyLookup(join, inputs, span, columns);
  const std::string table = Quoted(join.versioned_table);
  if (join.keys.empty())
    return SqlError(span, fmt::format("the lookup join to {} needs an equality between the two sides", table));
  join.strategy = Strategy::kLookup;
  // A retraction has to go where its row went.
  join.broadcast &= !inputs[0]->traits.updating;
  inputs[1] =
      LookupFeed(inputs[1], join.broadcast ? step::Scan::Lookup::kReplayed : step::Scan::Lookup::kChanges, {}, columns);
  if (inputs[1]) return OkStatus();
  return NotSupported(span,
                      fmt::format("a lookup join to {}, which does more than filter and project one table,", table),
                      "leave out FOR SYSTEM_TIME AS OF");
}

Status CompleteTemporalJoin(step::Join& join, Nodes& inputs, const Span& span, ColumnTable& columns) {
  const std::string table = Quoted(join.versioned_table);

  if (!inputs[0]->traits.IsEventTime(join.left_time)) {
    return SqlError(span,
                    fmt::format("the temporal join to {} is as of {}, which is not an event time", table,
                                Quoted(columns.name(join.left_time))),
                    "use the column that the left table has a WATERMARK for, or for a lookup, one that is PROCTIME()");
  }
  const std::optional<ColumnId> time = VersionTime(inputs[1], columns);
  const std::vector<ColumnSet>& unique_keys = inputs[1]->traits.unique_keys;
  if (!time || unique_keys.empty())
    return SqlError(span, fmt::format("{} is not a versioned table", table), "it needs a PRIMARY KEY and a WATERMARK");
  if (columns.type(*time).id() != columns.type(join.left_time).id()) {
    return SqlError(span, fmt::format("the temporal join to {} mixes TIMESTAMP and TIMESTAMP_LTZ event times", table));
  }
  join.right_time = *time;
  const ColumnSet joined = join.RightKeys();
  // A key that was cast to the type of the left side is as unique as before.
  ColumnSet covered = joined;
  std::map<ColumnId, ColumnId> uncast;
  if (const auto* calc = inputs[1]->As<step::Calc>()) {
    for (const auto& [id, expr] : calc->items) {
      if (!joined.contains(id) || !expr->IsCall("CAST") || !IsColumn(*expr->arguments[0])) continue;
      covered.insert(uncast[id] = expr->arguments[0]->column);
    }
  }
  const auto unique = std::ranges::find_if(unique_keys, [&](const ColumnSet& key) { return IsSubset(key, covered); });
  if (unique == unique_keys.end())
    return SqlError(span, fmt::format("a temporal join must equate the whole primary key of {}", table));
  std::erase_if(join.keys, [&](const step::Join::Key& key) {
    if (unique->contains(key.right) || (uncast.contains(key.right) && unique->contains(uncast[key.right])))
      return false;
    join.conditions.push_back(
        KnownCall(key.null_safe ? "IS NOT DISTINCT FROM" : "=", {columns.Ref(key.left), columns.Ref(key.right)}));
    return true;
  });
  const Versions versions = AllVersions(inputs[1], join.RightKeys(), columns);
  inputs[1] = versions.node;
  if (versions.present) join.conditions.insert(join.conditions.begin(), versions.present);
  return OkStatus();
}

// A retraction must meet the verdicts that its row did. So conditions that can change their minds leave the join, for
// places where they are remembered: a column of the one side that they read, or else the filters that are returned.
StatusOr<Exprs> TakeUnstableConditions(step::Join& join, Nodes& inputs, const Span& span, ColumnTable& columns) {
  const bool regular = join.strategy == Strategy::kRegular;
  Exprs above;
  if (!inputs[0]->traits.updating && !(regular && inputs[1]->traits.updating)) return above;
  for (const ExprPtr& condition : std::exchange(join.conditions, {})) {
    const auto reads_only = [&](size_t side) { return IsSubset(ColumnsOf(*condition), SetOf(inputs[side]->outputs)); };
    if (IsDeterministic(*condition)) {
      join.conditions.push_back(condition);
    } else if (join.kind == step::Join::Kind::kInner) {
      above.push_back(condition);
    } else if (reads_only(0) || (regular && reads_only(1))) {
      NodePtr& input = inputs[reads_only(0) ? 0 : 1];
      Projector projector(input, columns);
      join.conditions.push_back(columns.Ref(projector.Add(condition)));
      input = projector.Finish();
    } else {
      return SqlError(
          span,
          fmt::format("the condition {} can give another answer when a row is retracted",
                      ExprToString(*condition, columns.fields())),
          "compute the part that changes, such as RAND() or CURRENT_TIMESTAMP, as a column of the left side");
    }
  }
  return above;
}

}  // namespace

NodePtr LookupFeed(const NodePtr& node, step::Scan::Lookup lookup, ColumnIds key, const ColumnTable& columns) {
  if (node->As<step::Scan>() != nullptr) {
    step::Scan scan = *node->As<step::Scan>();
    if (!IsSubset(SetOf(key), SetOf(scan.fields))) return nullptr;
    if (!key.empty()) {
      scan.table.primary_key.clear();
      for (const ColumnId id : key) scan.table.primary_key.push_back(columns.name(id));
      scan.primary_key = std::move(key);
    }
    scan.lookup = lookup;
    scan.serial = true;
    scan.watermark = nullptr;
    // What is read again takes the place of what was there.
    if (EqualsIgnoreCase(scan.table.Option("source.on-change"), "reread")) {
      scan.table.options["source.on-change"] = "diff";
      scan.diffs = true;
    }
    if (scan.diffs || !scan.primary_key.empty()) {
      scan.change_mode = ChangeMode::kRetract;
      scan.by_key = false;
      scan.unstable.clear();
    }
    return MakeNode(std::move(scan), {}, node->origin);
  }
  // The reader keeps the last row of each key itself.
  if (node->As<step::Normalize>() != nullptr || node->As<step::Remember>() != nullptr)
    return LookupFeed(node->inputs[0], lookup, std::move(key), columns);
  const auto* latest = node->As<step::Deduplicate>();
  if (latest != nullptr && latest->keep_last && !latest->time && key.empty())
    return LookupFeed(node->inputs[0], lookup, latest->keys, columns);

  const auto* user = node->As<step::User>();
  const auto* calc = node->As<step::Calc>();
  if (calc == nullptr && (user == nullptr || !user->node->passes_changes || !key.empty())) return nullptr;
  for (ColumnId& id : key) {
    const ExprPtr& value = std::ranges::find(calc->items, id, &Assignment::id)->expr;
    if (!IsColumn(*value)) return nullptr;
    id = value->column;
  }
  const NodePtr input = LookupFeed(node->inputs[0], lookup, std::move(key), columns);
  return input ? WithInputs(node, {input}) : nullptr;
}

StatusOr<NodePtr> ChooseJoin(step::Join join, Nodes inputs, const Origin& origin, PlanContext& context) {
  WEIR_ASSIGN_OR_RETURN(const Exprs above, TakeUnstableConditions(join, inputs, origin.span, context.columns));
  if (join.strategy == Strategy::kRegular) FindInterval(join, inputs[0]->traits, inputs[1]->traits);
  FindKeys(join, inputs, context.columns);
  if (join.strategy == Strategy::kRegular) FindWindow(join, inputs[0]->traits, inputs[1]->traits);
  if (join.strategy == Strategy::kTemporal) {
    WEIR_RETURN_IF_ERROR(inputs[0]->traits.IsProcessingTime(join.left_time)
                             ? CompleteLookupJoin(join, inputs, origin.span, context.columns)
                             : CompleteTemporalJoin(join, inputs, origin.span, context.columns));
  }
  return Filter(MakeNode(std::move(join), std::move(inputs), origin), above, context.columns);
}

}  // namespace weir::sql
