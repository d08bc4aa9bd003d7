// The first byte chooses options, the second is for DecodeEveryWay, and the rest is the file.
#include <array>

#include "tests/fuzz/decoding.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr auto kOptions = std::to_array<std::pair<const char*, const char*>>({
      {"csv.ignore-parse-errors", "true"},
      {"csv.escape-character", "\\"},
      {"csv.allow-comments", "true"},
      {"csv.field-delimiter", "|"},
      {"csv.disable-quote-character", "true"},
      {"csv.null-literal", "null"},
      {"csv.decimal-separator", ","},
      {"csv.date-format", "dd/MM/yyyy"},
  });
  if (size < 2) return 0;
  std::map<std::string, std::string> options = {{"format", "csv"}};
  for (size_t bit = 0; bit < kOptions.size(); ++bit) {
    if ((data[0] >> bit & 1) != 0) options.emplace(kOptions[bit]);
  }
  weir::DecodeEveryWay(options, data[1], {reinterpret_cast<const char*>(data) + 2, size - 2});
  return 0;
}
