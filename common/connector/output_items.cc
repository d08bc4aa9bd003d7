#include "common/connector/output_items.h"

#include "common/connector/connector.h"
#include "common/data/vertices.h"

namespace weir {

std::vector<SetAsidePlace> SetAsidePlacesOf(const v1::Operator& op) {
  const auto plain = [](std::string_view path) { return path.substr(0, path.find_last_not_of('/') + 1); };
  const std::string_view bad = DeadLetterPathOf(op);
  const std::string_view late = LateRowsPathOf(op);
  // Two writers of one operator in one directory would take each other's files for leftovers.
  const bool is_shared = !late.empty() && !bad.empty() && plain(bad) == plain(late);
  std::vector<SetAsidePlace> places;
  if (!bad.empty() && !is_shared)
    places.push_back({.path = bad, .tag = op.has_source() ? "" : "set aside:", .takes_bad_rows = true});
  if (!late.empty()) places.push_back({.path = late, .takes_bad_rows = is_shared, .takes_late_rows = true});
  return places;
}

StatusOr<TableSpec> TableOfLines(const std::string& directory) {
  for (const Connector& connector : RegisteredConnectors()) {
    if (connector.table_of_lines != nullptr) return connector.table_of_lines(directory);
  }
  return Unsupported("no connector of this program can write to '{}'", directory);
}

}  // namespace weir
