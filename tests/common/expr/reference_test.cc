#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "common/expr/aggregate.h"
#include "common/expr/expr.h"
#include "common/storage/file_system.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

TEST(FunctionReference, IsCurrent) {
  std::string page = ScalarFunctionReference();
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
