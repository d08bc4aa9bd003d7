#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "common/base/strings.h"
#include "common/expr/aggregate.h"
#include "common/expr/registry.h"
#include "common/storage/file_system.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

constexpr std::string_view kReferenceHead = R"(# Functions

This page is generated from the registry in `common/expr/functions`. To refresh it, run `expr_test` with
`WEIR_UPDATE_DOCS=1`. [SQL](sql.md) covers types and the differences from Flink.

| Notation | Meaning |
| --- | --- |
| `INT`, `STRING`, `BYTES`, `TIMESTAMP` | As a parameter: any integer, text, binary or timestamp type |
| `NUMBER`, `DOUBLE` | Any numeric type; the second is cast to `DOUBLE` |
| `DATETIME` | `DATE`, `TIME`, `TIMESTAMP` or `TIMESTAMP_LTZ` |
| `T`, `K`, `V` | The common type of the arguments that share the letter |
| `KEYWORD` | A bare word, placed as the description shows |
| `[INT n]`, `INT n = 1`, `T values...` | Optional; optional with a default; one or more |
| `-> x` | The result has the type of the parameter `x` |
| `-> INT?`, `-> INT!` | The result may be NULL for any arguments; it is never NULL |

A NULL argument gives NULL unless the description says otherwise. Positions count from 1, and text counts in
characters. Operators are listed as calls: `+(a, b)` is written `a + b`.
)";

std::string TableCell(std::string_view text) { return absl::StrReplaceAll(std::string(text), {{"|", "\\|"}}); }

// An overload without help shares the row of the one before it.
std::string ScalarFunctionTables() {
  std::string page(kReferenceHead);
  const std::deque<Function>& functions = Registry::Get().functions();
  for (size_t first = 0, end = 0; first < functions.size(); first = end) {
    const Function& function = functions[first];
    if (first == 0 || function.section != functions[first - 1].section) {
      page += fmt::format("\n## {}\n\n| Function | Description |\n| --- | --- |\n", function.section);
    }
    std::vector<std::string> forms;
    for (; end < functions.size() && (end == first || functions[end].help.empty()); ++end) {
      const std::string_view text = functions[end].signature.text();
      if (!text.starts_with('$')) forms.push_back("`" + TableCell(text) + "`");
    }
    page += fmt::format("| {} | {} |\n", JoinText(forms, "<br>"), TableCell(function.help));
  }
  return page;
}

TEST(FunctionReference, IsCurrent) {
  std::string page = ScalarFunctionTables();
  page +=
      "\n## Aggregates\n\nEach takes `DISTINCT`, `FILTER` and `OVER`, and rows that are retracted.\n\n| Function | "
      "Description |\n| --- | --- |\n";
  for (const auto& [usage, help] : AggregateFunctionHelp()) page += fmt::format("| `{}` | {} |\n", usage, help);
  const std::string path = WEIR_SOURCE_DIR "/docs/functions.md";
  FileSystem& files = *Must(FileSystem::For(path));
  if (std::getenv("WEIR_UPDATE_DOCS") != nullptr) ASSERT_OK(files.WriteAtomically(path, page));
  EXPECT_EQ(Must(files.ReadAll(path)), page) << "run this test with WEIR_UPDATE_DOCS=1";
}

}  // namespace

}  // namespace weir
