// One buffer of rows, of which several tasks of a worker each take their share.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <utility>

#include "common/base/mutex.h"
#include "common/base/status.h"
#include "worker/network/element.h"

namespace weir {

// Makes a batch of rows that are encoded, and leaves others as they are.
Status DecodeRows(Element& rows, const Type& row_type);

// Thread-safe.
class Parcel {
 public:
  // `free` gives the buffer back. The last of the `takers` calls it, from Leave.
  Parcel(Element rows, size_t takers, std::function<void()> free)
      : runs_(std::move(rows.runs)), free_(std::move(free)), takers_(takers), rows_(std::move(rows)) {}

  [[nodiscard]] std::span<const RowRun> runs() const { return runs_; }
  // All its rows, which last as long as it does. The first to ask decodes them.
  StatusOr<const Batch*> Open(const Type& row_type);
  // A task has its share. REQUIRES: the caller holds no lock of a gate or a channel.
  void Leave() {
    if (--takers_ == 0) free_();
  }

 private:
  const std::vector<RowRun> runs_;
  const std::function<void()> free_;
  std::atomic<size_t> takers_;
  Mutex mutex_;
  Element rows_ ABSL_GUARDED_BY(mutex_);
  Status decoded_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
