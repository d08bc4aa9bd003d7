#include "common/connector/at_once.h"

#include <stdexcept>

#include "tests/support/test_support.h"

namespace weir {
namespace {

TEST(ForEachAtOnce, AnExceptionFailsTheWorkAndNotTheProcess) {
  const Status status = ForEachAtOnce(2, [](size_t index) {
    if (index == 1) throw std::length_error("too long");
    return OkStatus();
  });
  EXPECT_EQ(status, Internal("too long"));
}

}  // namespace
}  // namespace weir
