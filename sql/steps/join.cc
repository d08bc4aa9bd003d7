// Joins of every strategy.
#include <algorithm>
#include <array>

#include "common/data/type_proto.h"
#include "sql/steps/toolkit.h"

namespace weir::sql::step {
namespace {

ColumnSet Plus(ColumnSet set, const ColumnSet& more) {
  set.insert(more.begin(), more.end());
  return set;
}

// The Scan below `right`, with projections that also do what the Calcs above it do.
void WriteKeyedTable(const Node& right, const ColumnTable& columns, v1::SourceSpec& spec) {
  Exprs values;
  for (const ColumnId id : right.outputs) values.push_back(columns.Ref(id));
  const auto expand = [&](const Assignments& items) {
    const Substitution substitution = SubstitutionOf(items);
    for (ExprPtr& value : values) value = Substitute(value, substitution);
  };
  const Node* node = &right;
  for (; !node->inputs.empty(); node = node->inputs[0].get()) expand(node->As<Calc>()->items);
  const Scan& scan = *node->As<Scan>();
  expand(scan.computed);
  TableToProto(scan.table, spec.mutable_table());
  TypeToProto(RowTypeOf(scan.fields, columns), spec.mutable_read_type());
  for (const ExprPtr& value : values) RowLayout(scan.fields).Write(value, spec.add_projections());
}

}  // namespace

ColumnSet Join::RightKeys() const {
  ColumnSet ids;
  for (const Key& key : keys) ids.insert(key.right);
  return ids;
}

ColumnIds Join::Outputs(const Node& node) const {
  return Concatenate({node.inputs[0]->outputs, emits_right() ? node.inputs[1]->outputs : ColumnIds()});
}

ColumnSet Join::Reads() const {
  ColumnSet read = ColumnsIn(conditions);
  for (const Key& key : keys) read.insert({key.left, key.right});
  if (strategy == Strategy::kWindow) read.merge(ColumnsIn(left_window, right_window));
  if (strategy == Strategy::kTemporal || (strategy == Strategy::kInterval && !processing_time))
    read.insert({left_time, right_time});
  return read;
}

std::optional<ColumnIds> Join::ShuffleKeys(const Node& /*node*/, size_t input) const {
  if (looks_up() && broadcast) return std::nullopt;
  ColumnIds ids;
  ids.reserve(keys.size());
  for (const Key& key : keys) ids.push_back(input == 0 ? key.left : key.right);
  return ids;
}

bool Join::NeedsWatermark() const {
  return (strategy != Strategy::kRegular && !looks_up()) || std::ranges::any_of(conditions, AsksForWatermark);
}

void Join::Derive(const Node& node, Traits& out) const {
  if (looks_up()) {
    out = node.input_traits();
    if (!broadcast) out.unique_keys = KeysAfterShuffle(node, 0);
    if (!node.input_traits(1).IsUniqueOn(RightKeys())) out.unique_keys.clear();
    return;
  }
  if (strategy == Strategy::kRegular && kind != Kind::kInner && kind != Kind::kSemi) {
    out.updating = true;
  }
  if (strategy == Strategy::kTemporal) out.updating = node.input_traits().updating;

  out.time_roles.clear();
  for (const size_t side : {0, 1}) {
    const bool padded = side == 0 ? pads_left() : pads_right();
    Keep keep = Keep::kProcessingTime;
    if (strategy == Strategy::kWindow && !padded) keep = Keep::kWindows;
    if (strategy == Strategy::kInterval && !processing_time) keep = Keep::kAttributes;
    if (strategy == Strategy::kTemporal && side == 0) keep = Keep::kAttributes;
    out.time_roles.merge(KeptRoles(node.input_traits(side), keep));
  }

  UniqueKeys left = KeysAfterShuffle(node, 0);
  // Rows leave in the order of their times, so an update that goes back in time overtakes its own retraction.
  if (strategy == Strategy::kTemporal && node.input_traits().updating)
    std::erase_if(left, [&](const ColumnSet& key) { return !key.contains(left_time); });
  const UniqueKeys right = strategy == Strategy::kTemporal ? UniqueKeys() : KeysAfterShuffle(node, 1);
  out.unique_keys.clear();
  if (pads_left() && pads_right()) return;
  // Each row of one side appears once if it meets at most one of the other.
  const auto matches_once = [&](size_t side) {
    return node.input_traits(side).IsUniqueOn(SetOf(*ShuffleKeys(node, side)));
  };
  if (!pads_left() && (!emits_right() || matches_once(1))) Append(out.unique_keys, left);
  if (!pads_right() && matches_once(0)) Append(out.unique_keys, right);
  for (const ColumnSet& left_key : left) {
    for (const ColumnSet& right_key : right) out.unique_keys.push_back(Plus(left_key, right_key));
  }
}

void Join::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  const RowLayout right(writer.node.inputs[1]->outputs);
  v1::JoinCondition condition;
  condition.set_kind(SameNumber<v1::JoinCondition::Kind>(kind));
  for (const Key& key : keys) {
    condition.add_left_keys(writer.input.Position(key.left));
    condition.add_right_keys(right.Position(key.right));
    condition.add_null_safe(key.null_safe);
  }
  ColumnIds both = writer.node.inputs[0]->outputs;
  Append(both, writer.node.inputs[1]->outputs);
  if (!conditions.empty()) RowLayout(both).Write(JoinConjuncts(conditions), condition.mutable_residual());
  const auto fill_times = [&](auto& spec) {
    *spec.mutable_condition() = condition;
    if (processing_time) return;
    spec.set_left_time(writer.input.Position(left_time));
    spec.set_right_time(right.Position(right_time));
  };
  switch (strategy) {
    case Strategy::kRegular: *op.mutable_join()->mutable_condition() = condition; break;
    case Strategy::kTemporal: fill_times(*op.mutable_temporal_join()); break;
    case Strategy::kLookup:
      *op.mutable_lookup_join()->mutable_condition() = condition;
      op.mutable_lookup_join()->set_broadcast(broadcast);
      op.mutable_lookup_join()->set_unique_keys(writer.node.inputs[1]->traits.IsUniqueOn(RightKeys()));
      op.mutable_lookup_join()->set_remembers_matches(writer.node.traits.updating &&
                                                      !writer.node.inputs[1]->traits.bounded);
      break;
    case Strategy::kKeyLookup:
      *op.mutable_key_lookup_join()->mutable_condition() = condition;
      WriteKeyedTable(*writer.node.inputs[1], writer.columns, *op.mutable_key_lookup_join()->mutable_right());
      break;
    case Strategy::kInterval:
      fill_times(*op.mutable_interval_join());
      op.mutable_interval_join()->set_lower_ms(lower);
      op.mutable_interval_join()->set_upper_ms(upper);
      op.mutable_interval_join()->set_processing_time(processing_time);
      break;
    case Strategy::kWindow:
      *op.mutable_window_join()->mutable_condition() = condition;
      writer.input.Write(left_window, *op.mutable_window_join()->mutable_left_window());
      right.Write(right_window, *op.mutable_window_join()->mutable_right_window());
      break;
  }
}

Description Join::Describe(const Node& node, const Wording& words) const {
  constexpr std::array<std::string_view, 6> kKinds = {"INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"};
  const std::string pairs =
      ListOf(keys, [&](const Key& key) { return words.Name(key.left) + " = " + words.Name(key.right); });
  Description text{"Join", fmt::format("{} {}", kKinds[static_cast<size_t>(kind)], Clause("on", pairs)),
                   words.Where(conditions), "the rows of both inputs"};
  switch (strategy) {
    case Strategy::kRegular: break;
    case Strategy::kWindow:
      text.kind = "WindowJoin";
      text.bound = kUntilClose;
      break;
    case Strategy::kTemporal:
      text.kind = "TemporalJoin";
      text.state = "waiting rows, and versions of " + versioned_table;
      text.bound = "until the watermark passes them, but for each key's latest version";
      break;
    case Strategy::kLookup:
      text.kind = "LookupJoin";
      text.state = broadcast ? "waiting rows" : "waiting rows, and a share of " + versioned_table;
      text.bound = "until the table is first loaded, and as long as it has them";
      if (broadcast)
        text.bound = "until " + versioned_table + " is first loaded; each worker holds that once, in memory";
      if (node.traits.updating && !node.input_traits(1).bounded) text.state += ", and what each live row met";
      break;
    case Strategy::kKeyLookup:
      text.kind = "KeyLookupJoin";
      text.details = "asks " + versioned_table + " for each batch's keys " + text.details;
      text.state = node.traits.updating ? "what each live row met" : "";
      break;
    case Strategy::kInterval:
      text.kind = "IntervalJoin";
      text.details += fmt::format("left time - right time from {} to {}", DurationText(lower), DurationText(upper));
      text.bound = "until their interval has passed";
      break;
  }
  return text;
}

}  // namespace weir::sql::step
