// Each block ends in a pointer to its tally. At its front that would mislead libraries that call malloc_usable_size.
#include "worker/memory/heap_share.h"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#include <utility>

namespace weir {
namespace {

constexpr int64_t kUsualCredit = int64_t{32} << 10;
constexpr size_t kTrailerBytes = sizeof(void*);

constinit thread_local HeapShare* innermost = nullptr;
constinit std::atomic<int64_t> total_bytes = 0;

}  // namespace

// It lasts as long as its share or any of its blocks.
struct HeapShare::Tally {
  static constexpr int64_t kForTheShare = 1;

  void Add(int64_t more) {
    total_bytes.fetch_add(more, std::memory_order_relaxed);
    bytes.fetch_add(more, std::memory_order_relaxed);
  }
  void Release(int64_t fewer) {
    total_bytes.fetch_sub(fewer, std::memory_order_relaxed);
    if (bytes.fetch_sub(fewer, std::memory_order_acq_rel) == fewer) delete this;
  }

  std::atomic<int64_t> bytes = 0;
};

HeapShare::Scope::Scope(HeapShare* share) : outer_(std::exchange(innermost, share)) {}

HeapShare::Scope::~Scope() { innermost = outer_; }

HeapShare::HeapShare() : tally_(new Tally) { tally_->Add(Tally::kForTheShare); }

HeapShare::~HeapShare() { tally_->Release(credit_ + advanced_ + Tally::kForTheShare); }

int64_t HeapShare::bytes() const { return tally_->bytes.load(std::memory_order_relaxed) - Tally::kForTheShare; }

int64_t HeapShare::TotalBytes() { return total_bytes.load(std::memory_order_relaxed); }

void HeapShare::TakeCredit(int64_t bytes) {
  credit_ += bytes;
  tally_->Add(bytes);
}

inline HeapShare* HeapShare::AdmitOnThread(size_t size) {
  HeapShare* const share = innermost;
  if (size < kLeastRefusedBytes) return share;
  if (size > PTRDIFF_MAX) throw std::bad_alloc();
  if (share != nullptr && std::uncaught_exceptions() == 0) {
    const Scope uncounted(nullptr);
    share->Admit(size);
  }
  return share;
}

void HeapShare::Advance(size_t size) {
  HeapShare* const share = AdmitOnThread(size);
  if (share == nullptr) return;
  share->advanced_ += static_cast<int64_t>(size);
  share->tally_->Add(static_cast<int64_t>(size));
}

void HeapShare::RepayAdvances() {
  HeapShare* const share = innermost;
  if (share != nullptr && share->advanced_ != 0) share->tally_->Release(std::exchange(share->advanced_, 0));
}

void* HeapShare::Allocate(size_t size) {
  HeapShare* const share = AdmitOnThread(size);
  auto* const block = static_cast<char*>(std::malloc(size + kTrailerBytes));
  if (block == nullptr) throw std::bad_alloc();
  const auto usable = static_cast<int64_t>(malloc_usable_size(block));
  const void* const tally = share == nullptr ? nullptr : share->tally_;
  std::memcpy(block + usable - kTrailerBytes, static_cast<const void*>(&tally), kTrailerBytes);
  if (share == nullptr) return block;
  share->credit_ -= usable;
  if (share->credit_ < 0) share->TakeCredit(kUsualCredit - share->credit_);
  return block;
}

void HeapShare::Free(void* block) {
  if (block == nullptr) return;
  const auto usable = static_cast<int64_t>(malloc_usable_size(block));
  Tally* tally = nullptr;
  std::memcpy(static_cast<void*>(&tally), static_cast<char*>(block) + usable - kTrailerBytes, kTrailerBytes);
  std::free(block);
  if (tally == nullptr) return;
  HeapShare* const share = innermost;
  if (share == nullptr || share->tally_ != tally) return tally->Release(usable);
  share->credit_ += usable;
  if (share->credit_ > 2 * kUsualCredit) share->TakeCredit(kUsualCredit - share->credit_);
}

}  // namespace weir

// The standard library's forms for arrays call these. They are weak, to yield to a sanitizer's.
[[gnu::weak]] void* operator new(size_t size) { return weir::HeapShare::Allocate(size); }
[[gnu::weak]] void operator delete(void* block) noexcept { weir::HeapShare::Free(block); }
[[gnu::weak]] void operator delete(void* block, size_t /*size*/) noexcept { weir::HeapShare::Free(block); }

// Its blocks go to the plain `delete`, so it must not be that of a preloaded allocator, which adds no trailer.
[[gnu::weak]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  try {
    return weir::HeapShare::Allocate(size);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}
[[gnu::weak]] void operator delete(void* block, const std::nothrow_t& /*tag*/) noexcept {
  weir::HeapShare::Free(block);
}
