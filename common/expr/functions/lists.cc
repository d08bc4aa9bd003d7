#include "common/expr/functions/lists.h"

#include <algorithm>
#include <numeric>

namespace weir {

const std::vector<uint32_t>& Duplicates::FirstEqual(std::span<const Cell> values) {
  order_.resize(values.size());
  first_.resize(values.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::sort(order_.begin(), order_.end(), [&](uint32_t a, uint32_t b) {
    const int order = CompareCells(values[a], values[b]);
    return order != 0 ? order < 0 : a < b;
  });
  for (size_t i = 0; i < order_.size(); ++i) {
    const bool repeats = i > 0 && CompareCells(values[order_[i - 1]], values[order_[i]]) == 0;
    first_[order_[i]] = repeats ? first_[order_[i - 1]] : order_[i];
  }
  return first_;
}

Range MapBuilder::Finish(Call& call) {
  Column& keys = call.result().mutable_child(0);
  Column& values = call.result().mutable_child(1);
  const auto start = static_cast<uint32_t>(keys.size());
  const std::vector<uint32_t>& first = duplicates_.FirstEqual(keys_);
  for (size_t i = 0; i < first.size(); ++i) values_[first[i]] = values_[i];
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i] != i) continue;
    keys.AppendRow(*keys_[i].column, keys_[i].row);
    values.AppendRow(*values_[i].column, values_[i].row);
  }
  keys_.clear();
  values_.clear();
  return {start, static_cast<uint32_t>(keys.size()) - start};
}

}  // namespace weir
