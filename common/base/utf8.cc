#include "common/base/utf8.h"

#include <array>

#include "common/base/bytes.h"

namespace weir {
namespace {

// How many bytes at the start are well-formed.
size_t WellFormedSize(std::string_view bytes) {
  constexpr uint64_t kOutsideAscii = 0x8080808080808080;
  size_t at = 0;
  while (at < bytes.size()) {
    if (at + sizeof(uint64_t) <= bytes.size() && (Load<uint64_t>(bytes.data() + at) & kOutsideAscii) == 0) {
      at += sizeof(uint64_t);
    } else if (static_cast<unsigned char>(bytes[at]) < 0x80) {
      ++at;
    } else {
      std::array<char, 4> padded{};
      const bool near_end = bytes.size() - at < padded.size();
      for (size_t i = 0; near_end && i < padded.size() && at + i < bytes.size(); ++i) padded[i] = bytes[at + i];
      const int length = Utf8Length(near_end ? padded.data() : bytes.data() + at);
      if (length == 0) break;
      at += length;
    }
  }
  return at;
}

}  // namespace

bool IsValidUtf8(std::string_view bytes) { return WellFormedSize(bytes) == bytes.size(); }

std::string RepairUtf8(std::string_view bytes, std::string_view replacement) {
  std::string text;
  for (size_t good = WellFormedSize(bytes); good < bytes.size(); good = WellFormedSize(bytes)) {
    text.append(bytes.substr(0, good)).append(replacement);
    bytes.remove_prefix(good + 1);
  }
  text.append(bytes);
  return text;
}

}  // namespace weir
