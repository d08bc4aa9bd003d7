// What the steps of this folder are written with. sql/logical/steps.h says which functions a step has.
#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "sql/logical/traits.h"
#include "sql/physical/describe.h"
#include "sql/physical/specs.h"

namespace weir::sql::step {

template <typename Items>
ColumnIds IdsOf(const Items& items) {
  ColumnIds ids;
  ids.reserve(items.size());
  for (const auto& item : items) ids.push_back(item.id);
  return ids;
}

inline ColumnIds Concatenate(std::initializer_list<ColumnIds> lists) {
  ColumnIds all;
  for (const ColumnIds& list : lists) Append(all, list);
  return all;
}

inline bool AsksForWatermark(const ExprPtr& expr) { return ContainsCall(*expr, "CURRENT_WATERMARK"); }

// Gathers the result of ColumnsIn.
struct ColumnCollector {
  template <typename T>
  void Add(const std::vector<T>& parts) {
    for (const T& part : parts) Add(part);
  }
  template <typename T>
  void Add(const std::optional<T>& part) {
    if (part) Add(*part);
  }
  void Add(ColumnId id) { columns.insert(id); }
  void Add(const ExprPtr& expr) { CollectColumns(*expr, columns); }
  void Add(const Assignment& item) { Add(item.expr); }
  void Add(const SortKey& key) { Add(key.column); }
  void Add(const AggregateCall& call) {
    Add(call.arguments);
    Add(call.filter);
  }
  void Add(const Window& window) {
    if (window.kind == Window::Kind::kAttached) {
      columns.insert({window.start, window.end});
    } else if (!window.processing_time) {
      Add(window.time);
    }
  }

  ColumnSet columns;
};

// The columns that these members of a step refer to.
template <typename... Parts>
ColumnSet ColumnsIn(const Parts&... parts) {
  ColumnCollector collector;
  (collector.Add(parts), ...);
  return std::move(collector.columns);
}

}  // namespace weir::sql::step
