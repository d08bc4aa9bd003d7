// The first byte chooses the format and an option, the second is for DecodeEveryWay, and the rest is the file.
#include <array>

#include "tests/fuzz/decoding.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr std::array kFormats = {"json", "debezium-json", "canal-json", "maxwell-json"};
  if (size < 2) return 0;
  const std::string format = kFormats[(data[0] >> 1) % kFormats.size()];
  weir::DecodeEveryWay({{"format", format}, {format + ".ignore-parse-errors", (data[0] & 1) != 0 ? "true" : "false"}},
                       data[1], {reinterpret_cast<const char*>(data) + 2, size - 2});
  return 0;
}
