// The memory that files are read into. Batches point into it, and may end up on other threads.
#pragma once

#include <cstddef>
#include <memory>

namespace weir {

// Small enough to be decoded while it is still in the core's own cache.
inline constexpr size_t kReadBufferBytes = 128 << 10;

// `size` bytes and kScanPadding more. A buffer of the usual size goes back to the thread that took
// it, which saves the page faults of fresh memory.
std::shared_ptr<char[]> TakeReadBuffer(size_t size);

}  // namespace weir
