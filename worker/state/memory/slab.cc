#include "worker/state/memory/slab.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <ctime>

#include "common/base/clock.h"

namespace weir {
namespace {

int64_t ThreadMicros() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (time.tv_sec * 1'000'000) + (time.tv_nsec / 1000);
}

// A virtual machine may hand its free huge pages back to its host, and one of those then takes five times as long to
// get as the same memory in small pages, where any other takes a fifth. So after a slow one, small pages serve a while.
void FaultIn(char* chunk, size_t size) {
  constexpr int64_t kSlowPageMicros = 2000;
  constexpr Millis kRespite = 250;
  static std::atomic<Millis> small_pages_until = kMinTime;
  size_t done = 0;
  for (; done + kHugePage <= size && SteadyMillis() >= small_pages_until; done += kHugePage) {
    const int64_t start = ThreadMicros();
    madvise(chunk + done, kHugePage, MADV_POPULATE_WRITE);
    if (ThreadMicros() - start > kSlowPageMicros) small_pages_until = SteadyMillis() + kRespite;
  }
  if (done + kHugePage > size) return;
  madvise(chunk + done, size - done, MADV_NOHUGEPAGE);
  madvise(chunk + done, size - done, MADV_POPULATE_WRITE);
}

}  // namespace

void Slab::FreeDeferred() {
  for (const auto& [block, size] : std::exchange(deferred_, {})) Free(block, size);
}

void* Slab::AllocateInNewChunk(size_t size) {
  constexpr size_t kFirstChunk = size_t{4} << 10;
  constexpr size_t kLargestChunk = size_t{16} << 20;
  const size_t least = allocated_bytes_ < 2 * kHugePage ? kFirstChunk : kHugePage;
  const size_t usual = std::clamp(std::bit_floor(allocated_bytes_ / 4), least, kLargestChunk);
  // A large block gets a chunk of its own, so that the rest of the current one is not wasted.
  const bool alone = size > usual / 4;
  auto* chunk = static_cast<char*>(chunks_.emplace_back(MakePages(alone ? size : usual)).get());
  if (!alone) FaultIn(chunk, usual);
  allocated_bytes_ += alone ? size : usual;
  if (!alone) {
    next_ = chunk + size;
    end_ = chunk + usual;
  }
  return chunk;
}

}  // namespace weir
