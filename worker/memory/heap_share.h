// Counts the heap by who allocated it. This library replaces `operator new`, so every Buffer, string and container is
// counted with no help from the code that uses it. Under a sanitizer, whose own `operator new` wins, nothing is.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weir {

// The blocks that were allocated within its scopes and have not been freed since, on whichever thread. They may outlive
// it. Its scopes must all be on one thread at a time, but any thread may ask for its size.
class HeapShare {
 public:
  // A smaller block is never refused: destructors make those, as does the code that reports an error.
  static constexpr size_t kLeastRefusedBytes = size_t{32} << 10;

  // The innermost scope of a thread counts. Within one of a null share, nothing is counted or refused.
  class Scope {
   public:
    explicit Scope(HeapShare* share);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    HeapShare* const outer_;
  };

  HeapShare();
  HeapShare(const HeapShare&) = delete;
  HeapShare& operator=(const HeapShare&) = delete;
  virtual ~HeapShare();

  // Both include up to 64 KB that each share has taken in advance.
  int64_t bytes() const;
  // Of all the shares of the process, and of those that are gone.
  static int64_t TotalBytes();

  // For memory that does not come from `new`, and that the account learns of only later, as with tables of state. The
  // first admits it as `new` would, and counts it for the thread's share until the second.
  static void Advance(size_t size);
  static void RepayAdvances();

  // For `operator new` and `operator delete`.
  static void* Allocate(size_t size);
  static void Free(void* block);

 private:
  struct Tally;

  // Comes before a large block is allocated, outside any scope. It may wait, or throw a std::bad_alloc.
  virtual void Admit(size_t size) = 0;

  // Gives the thread's share, which may be null.
  static HeapShare* AdmitOnThread(size_t size);
  void TakeCredit(int64_t bytes);

  Tally* const tally_;
  // What the tally counts beyond the blocks, so that most allocations touch nothing that threads share.
  int64_t credit_ = 0;
  int64_t advanced_ = 0;
};

}  // namespace weir
