#include "worker/network/parcel.h"

#include <memory>
#include <string>

#include "common/data/wire.h"

namespace weir {

Status DecodeRows(Element& rows, const Type& row_type) {
  if (rows.encoded.empty()) return OkStatus();
  const size_t announced = rows.batch.size;
  const auto bytes = std::make_shared<const std::string>(std::exchange(rows.encoded, {}));
  WEIR_ASSIGN_OR_RETURN(rows.batch, DecodeBatch(*bytes, row_type, bytes));
  if (rows.batch.size == announced) return OkStatus();
  return Unavailable("another worker sent {} rows in a frame of {}", rows.batch.size, announced);
}

StatusOr<const Batch*> Parcel::Open(const Type& row_type) {
  const MutexLock lock(mutex_);
  if (!rows_.encoded.empty()) {
    // This stays if the job's memory runs out halfway.
    decoded_ = Unavailable("another task could not decode the rows that this one shares with it");
    decoded_ = DecodeRows(rows_, row_type);
  }
  WEIR_RETURN_IF_ERROR(decoded_);
  return &rows_.batch;
}

}  // namespace weir
