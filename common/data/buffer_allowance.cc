#include "common/data/buffer_allowance.h"

#include <utility>

namespace weir {
namespace {

thread_local BufferAllowance* innermost_allowance = nullptr;

}  // namespace

BufferAllowance::BufferAllowance(size_t bytes) : bytes_(bytes), outer_(std::exchange(innermost_allowance, this)) {}

BufferAllowance::~BufferAllowance() { innermost_allowance = outer_; }

void BufferAllowance::Spend(size_t bytes) {
  BufferAllowance* const allowance = innermost_allowance;
  if (allowance == nullptr) return;
  if (bytes > allowance->bytes_ - allowance->spent_) throw Exceeded();
  allowance->spent_ += bytes;
}

}  // namespace weir
