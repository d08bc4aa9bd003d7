// An operator of a user's library.
#include "sql/steps/toolkit.h"

namespace weir::sql::step {

ColumnIds User::Input::Columns() const {
  ColumnIds ids = record;
  for (const std::optional<ColumnId>& id : {key, time}) {
    if (id && !Contains(ids, *id)) ids.push_back(*id);
  }
  return ids;
}

ColumnIds User::Outputs(const Node& /*plan_node*/) const {
  ColumnIds ids;
  for (const ColumnIds& output : outputs) Append(ids, output);
  if (time) ids.push_back(*time);
  if (which) ids.push_back(*which);
  return ids;
}

ColumnSet User::Reads() const {
  ColumnSet read;
  for (const Input& input : inputs) read.merge(SetOf(input.Columns()));
  return read;
}

std::optional<ColumnIds> User::ShuffleKeys(const Node& /*plan_node*/, size_t input) const {
  const Input& from = inputs[input];
  if (from.spread == Spread::kToOne || from.spread == Spread::kVersionsToOne) return ColumnIds();
  return from.key ? std::optional(ColumnIds{*from.key}) : std::nullopt;
}

bool User::NeedsWatermark() const { return inputs[0].time && !node->passes_changes; }

void User::Derive(const Node& plan_node, Traits& out) const {
  out.updating = node->emits_changes || (node->passes_changes && plan_node.input_traits().updating);
  out.unique_keys.clear();
  out.time_roles.clear();
  if (time) out.time_roles[*time] = {};
  // The job does not wait for the table that is broadcast.
  if (inputs[0].spread == Spread::kVersionsToOne) out.bounded = true;
}

void User::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  v1::UserSpec& spec = *op.mutable_user();
  spec.set_library(library);
  spec.set_node(number);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = inputs[i];
    const RowLayout layout(writer.node.inputs[i]->outputs);
    v1::UserSpec::Input& written = *spec.add_inputs();
    written.set_width(input.record.size());
    if (input.time) written.set_time_column(layout.Position(*input.time));
    if (input.key) written.add_keys(layout.Position(*input.key));
  }
  for (const ColumnIds& output : outputs) spec.add_output_widths(output.size());
  spec.set_timed(time.has_value());
  spec.set_owns_watermarks(node->owns_watermarks);
  spec.set_keeps_state(node->keeps_state_after_end);
}

Description User::Describe(const Node& /*plan_node*/, const Wording& /*words*/) const {
  const std::optional<ColumnId>& key = inputs[0].key;
  return {node->name, "", "C++ at " + node->place, key ? "what it declares for each key" : "",
          "until it clears that, or its TTL passes"};
}

}  // namespace weir::sql::step
