// OVER.
#include "sql/steps/toolkit.h"

namespace weir::sql::step {

ColumnIds Over::Outputs(const Node& node) const { return Concatenate({node.inputs[0]->outputs, IdsOf(calls)}); }

ColumnSet Over::Reads() const { return ColumnsIn(keys, order, calls); }

bool Over::NeedsWatermark() const { return order_kind == Order::kEventTime; }

void Over::Derive(const Node& node, Traits& out) const {
  out.unique_keys = KeysAfterShuffle(node, 0);
  if (order_kind == Order::kGeneral) out.updating = true;
  out.time_roles =
      KeptRoles(node.input_traits(), order_kind == Order::kGeneral ? Keep::kProcessingTime : Keep::kAttributes);
}

void Over::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  v1::OverSpec& spec = *op.mutable_over();
  writer.input.Write(keys, spec.mutable_keys());
  spec.set_order_kind(SameNumber<v1::OverSpec::Order>(order_kind));
  writer.Write(order, *spec.mutable_order());
  spec.mutable_frame()->set_rows(frame.rows);
  if (frame.lower) spec.mutable_frame()->set_lower(*frame.lower);
  if (frame.upper) spec.mutable_frame()->set_upper(*frame.upper);
  for (const AggregateCall& call : calls) {
    v1::OverSpec::Call& written = *spec.add_calls();
    writer.Write(call, *written.mutable_call());
    written.set_offset(call.offset);
  }
}

Description Over::Describe(const Node& /*node*/, const Wording& words) const {
  const bool general = order_kind == Order::kGeneral;
  return {"Over", words.By(keys) + words.Order(order), Clause("compute", words.Calls(calls)),
          general ? "all rows" : "the current frame of each key"};
}

}  // namespace weir::sql::step
