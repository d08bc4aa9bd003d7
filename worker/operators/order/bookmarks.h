// How far an operator has got in emitting its sorted rows, so that it can pause (see Turn) without erasing them.
#pragma once

#include <string>
#include <string_view>

#include "worker/operators/operator.h"
#include "worker/state/value_state.h"

namespace weir {

// The least key that is greater.
inline std::string KeyAfter(std::string_view key) { return std::string(key) + '\0'; }

// An item key for each key group, kept in state.
class Bookmarks {
 public:
  static StatusOr<Bookmarks> Make(OperatorContext& context);

  // Empty if the group has none.
  StatusOr<std::string> Get(KeyGroup group);
  Status Set(KeyGroup group, std::string_view item_key);

 private:
  explicit Bookmarks(ValueState* table) : table_(table) {}

  StatusOr<ValueState::Handle> Find(KeyGroup group, Access access);

  ValueState* table_;
};

}  // namespace weir
