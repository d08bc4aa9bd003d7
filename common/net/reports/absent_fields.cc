#include "common/net/reports/absent_fields.h"

#include <absl/container/flat_hash_map.h>

namespace weir {

void NarrowAbsentFields(const v1::OperatorMetrics::AbsentFields& more, v1::OperatorMetrics& metrics) {
  using Field = v1::OperatorMetrics::AbsentField;
  if (!metrics.has_absent()) return metrics.mutable_absent()->CopyFrom(more);
  absl::flat_hash_map<std::string_view, const Field*> by_path;
  for (const Field& field : more.fields()) by_path[field.path()] = &field;
  auto& fields = *metrics.mutable_absent()->mutable_fields();
  for (auto field = fields.begin(); field != fields.end();) {
    const auto other = by_path.find(field->path());
    if (other == by_path.end()) {
      field = fields.erase(field);
      continue;
    }
    if (other->second->had_chance()) field->set_had_chance(true);
    if (field->nearest().empty()) field->set_nearest(other->second->nearest());
    ++field;
  }
}

}  // namespace weir
