// Bytes that wait on the local disk, where memory would not hold all that wait.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace weir {

// Names where this process spools from now on. Until then it is the system's directory for temporary files.
void SetSpoolDirectory(std::string path);

// A queue of bytes. Those of a process share one file without a name, so they take one descriptor however many there
// are, and a crash leaves nothing behind. For one thread at a time. After an error it is only destroyed.
class Spool {
 public:
  Spool() = default;
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  [[nodiscard]] uint64_t size() const { return end_ - begin_; }
  Status Append(std::string_view bytes);
  // Moves as many of the oldest bytes as fit, and gives their number.
  StatusOr<size_t> Take(std::span<char> into);

 private:
  // Of the file, in the order of the bytes. Those wholly before `begin_` have been given back.
  std::vector<uint32_t> blocks_;
  uint64_t begin_ = 0;
  uint64_t end_ = 0;
};

}  // namespace weir
