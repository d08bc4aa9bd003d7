// What the rows of an updating left input met, so that their retractions meet the same.
#pragma once

#include <string_view>
#include <vector>

#include "worker/operators/operator.h"
#include "worker/state/keys.h"
#include "worker/state/value_state.h"

namespace weir {

class MetRows {
 public:
  static StatusOr<MetRows> Make(OperatorContext& context, const Type& key_type);

  // `met` has for each row, in any form, what it would meet now. Replaces that with what the first of its equals
  // met, which lasts until the next call. Drops the retractions of unknown rows from `left` and `met`.
  Status Recall(Batch& left, const Keys& keys, std::vector<std::string_view>& met);

 private:
  MetRows(ValueState* table, uint32_t key_group_count) : table_(table), row_keys_(key_group_count) {}

  // (key, left row) -> (how many such rows there are, what they met).
  ValueState* table_;
  Keys row_keys_;
  ByteRows rows_;
  Arena copies_;
};

}  // namespace weir
