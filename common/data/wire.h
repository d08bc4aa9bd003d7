// The wire encoding: a whole batch, column by column, for shuffles, results and plans.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/data/batch.h"

namespace weir {

// Appends to `out`.
void EncodeBatch(const Batch& batch, std::string& out);

// DataLoss, and no crash, if the bytes are not a batch of `row_type`. Strings point into `bytes` if
// an `owner` keeps them alive, and are copied otherwise. The batch shares the owner.
StatusOr<Batch> DecodeBatch(std::string_view bytes, const Type& row_type, std::shared_ptr<const void> owner = nullptr);

}  // namespace weir
