#include "common/expr/kernel.h"

#include <algorithm>
#include <numeric>

namespace weir {

void AddFlags(const uint8_t* from, uint8_t* into, size_t size) {
  if (from == nullptr) return;
  for (size_t row = 0; row < size; ++row) into[row] |= from[row];
}

ColumnPtr FirstRows(ColumnPtr column, size_t size) {
  if (column->size() == size) return column;
  std::vector<uint32_t> rows(size);
  std::iota(rows.begin(), rows.end(), 0);
  return column->Take(rows);
}

ColumnPtr ChooseRows(const Type& type, std::span<const ColumnPtr> sources, std::span<const uint32_t> choices) {
  const size_t size = choices.size();
  if (type.is_nested()) {
    const MutableColumnPtr result = Column::Make(type);
    for (size_t first = 0, end = 0; first < size; first = end) {
      while (end < size && choices[end] == choices[first]) ++end;
      result->AppendRange(*sources[choices[first]], first, end - first);
    }
    return result;
  }
  const MutableColumnPtr result = Column::Make(type, size);
  VisitScalar(type.layout(), [&]<typename T>(T /*tag*/) {
    std::vector<const T*> values;
    values.reserve(sources.size());
    for (const ColumnPtr& source : sources) values.push_back(source->values<T>());
    T* out = result->mutable_values<T>();
    for (size_t row = 0; row < size; ++row) out[row] = values[choices[row]][row];
  });
  for (uint32_t index = 0; index < sources.size(); ++index) {
    if (type.layout() == Layout::kString) result->Retain(sources[index]);
    const uint8_t* nulls = NullFlags(*sources[index]);
    if (nulls == nullptr) continue;
    uint8_t* out = MutableNullFlags(*result);
    for (size_t row = 0; row < size; ++row) out[row] |= nulls[row] & static_cast<uint8_t>(choices[row] == index);
  }
  return result;
}

}  // namespace weir
