#include "common/data/column_filter.h"

#include <algorithm>

namespace weir {

bool ColumnFilter::Suits(const Type& type) {
  const Layout layout = type.layout();
  return layout != Layout::kDouble && layout != Layout::kList && layout != Layout::kStruct;
}

bool ColumnFilter::Passes(const Column& field, size_t row) const {
  if (field.IsNull(row)) return test == Test::kIsNull;
  return VisitScalar(field.layout(), [&]<typename T>(T /*layout*/) {
    const T value = field.at<T>(row);
    const std::span<const T> others(values->values<T>(), values->size());
    switch (test) {
      case Test::kIn: return std::ranges::count(others, value) > 0;
      case Test::kNotIn: return std::ranges::count(others, value) == 0;
      case Test::kLess: return value < others[0];
      case Test::kAtMost: return value <= others[0];
      case Test::kGreater: return value > others[0];
      case Test::kAtLeast: return value >= others[0];
      case Test::kIsNull: return false;
      case Test::kIsNotNull: break;
    }
    return true;
  });
}

}  // namespace weir
