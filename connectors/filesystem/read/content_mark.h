// Tells whether a file still holds the bytes that were read of it, whatever its name and its packing are now.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "connectors/filesystem/read/byte_stream.h"

namespace weir {

// Stands for the bytes of a ByteStream from `from` up to an offset that is kept beside it. A stored format.
struct ContentMark {
  uint64_t from = 0;
  // Hashes of the whole blocks, and of the rest. So going on from here takes only the rest to be read again.
  uint64_t blocks = 0;
  uint64_t rest = 0;

  friend bool operator==(const ContentMark& a, const ContentMark& b) = default;
};

class ContentHasher {
 public:
  ContentHasher() = default;
  explicit ContentHasher(uint64_t from) : from_(from), end_(from) {}

  // These read an unused stream up to `end`, or as far as it goes undamaged. The second takes the mark's word for
  // the bytes that it can pass over.
  static StatusOr<ContentHasher> Over(ByteStream& stream, uint64_t from, uint64_t end);
  static StatusOr<ContentHasher> Resume(ByteStream& stream, const ContentMark& mark, uint64_t end);

  void Add(std::string_view bytes);
  [[nodiscard]] uint64_t end() const { return end_; }
  [[nodiscard]] ContentMark mark() const;

 private:
  void AddBlock(std::string_view block);
  Status CatchUp(ByteStream& stream, uint64_t end);

  uint64_t from_ = 0;
  uint64_t end_ = 0;
  uint64_t blocks_ = 0;
  std::string rest_;
};

}  // namespace weir
