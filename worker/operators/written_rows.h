#pragma once

#include <vector>

#include "worker/operators/operator.h"
#include "worker/state/value_state.h"

namespace weir {

// The live rows of a sink that an edit has put behind rows which it never got. REQUIRES: it has one subtask.
class WrittenRows {
 public:
  static StatusOr<WrittenRows> Make(OperatorContext& context);

  // Also counts the changes that are left as written.
  StatusOr<Batch> WithoutUnknownRetractions(const Batch& batch);

 private:
  WrittenRows(ValueState* counts, uint32_t key_group_count) : counts_(counts), keys_(key_group_count) {}

  ValueState* counts_;
  Keys keys_;
  std::vector<uint32_t> columns_;
  std::vector<ValueState::Handle> handles_;
  std::vector<uint32_t> kept_;
};

}  // namespace weir
