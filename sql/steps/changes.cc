// Steps that make each retraction equal the row which it takes back.
#include "sql/steps/toolkit.h"

namespace weir::sql::step {

ColumnSet Normalize::Reads() const { return ColumnsIn(keys, marks, version_time); }

void Normalize::Derive(const Node& /*node*/, Traits& out) const {
  out.unique_keys = {SetOf(keys)};
  out.unmatched = version_time.has_value();
  out.unstable = SetOf(marks);
}

void Normalize::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  v1::NormalizeSpec& spec = *op.mutable_normalize();
  writer.input.Write(keys, spec.mutable_keys());
  spec.set_marked(!marks.empty());
  if (version_time) spec.set_version_time(writer.input.Position(*version_time));
}

Description Normalize::Describe(const Node& /*node*/, const Wording& words) const {
  return {"Normalize", (version_time ? "versions " : "") + words.By(keys), "", "the last row of each key",
          "as long as the table has it"};
}

ColumnSet Remember::Reads() const { return ColumnsIn(identity, columns); }

void Remember::Derive(const Node& /*node*/, Traits& out) const {
  for (const ColumnId id : columns) out.unstable.erase(id);
}

void Remember::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  v1::RememberSpec& spec = *op.mutable_remember();
  writer.input.Write(keys, spec.mutable_keys());
  writer.input.Write(identity, spec.mutable_identity());
  writer.input.Write(columns, spec.mutable_columns());
}

Description Remember::Describe(const Node& /*node*/, const Wording& words) const {
  return {"Remember", words.By(identity), "so that a retraction equals its row",
          words.Names(columns) + " of each live row"};
}

}  // namespace weir::sql::step
