// Plans a script, which also folds its constant expressions.
#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "sql/masking.h"
#include "sql/parse/lexer.h"
#include "sql/script.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  weir::sql::IsCutShort(text);
  weir::sql::MaskSecrets(text);
  // Planning may read a table's files or load a library, and must stay within this directory.
  constexpr auto kWaysOut = std::to_array<std::string_view>({"'/", "..", ":/", "~", "u&", "library", "${"});
  const std::string lower = weir::ToLower(text);
  if (std::ranges::any_of(kWaysOut, [&](std::string_view way) { return lower.find(way) != std::string::npos; }))
    return 0;
  weir::PlanScript(text, "fuzz.sql", weir::Options()).IgnoreError();
  return 0;
}
