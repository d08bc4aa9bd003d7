// A bound on what one piece of work may put into columns, for work that can be done again in smaller parts.
#pragma once

#include <cstddef>

namespace weir {

// Belongs to the thread that makes it, where the innermost counts. A Buffer or an Arena that would grow past it throws
// Exceeded, and stays as it was. What is freed does not come back.
class BufferAllowance {
 public:
  struct Exceeded {};

  explicit BufferAllowance(size_t bytes);
  BufferAllowance(const BufferAllowance&) = delete;
  BufferAllowance& operator=(const BufferAllowance&) = delete;
  ~BufferAllowance();

  size_t spent() const { return spent_; }

  // For Buffer.
  static void Spend(size_t bytes);

 private:
  const size_t bytes_;
  size_t spent_ = 0;
  BufferAllowance* const outer_;
};

}  // namespace weir
