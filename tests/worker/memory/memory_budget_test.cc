#include "worker/memory/memory_budget.h"

#include <filesystem>
#include <fstream>

#include "tests/support/test_support.h"

namespace weir {
namespace {

class CgroupTest : public testing::Test {
 protected:
  void Put(const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root_ / name).parent_path());
    std::ofstream(root_ / name) << text << '\n';
  }
  std::optional<int64_t> Limit() const { return CgroupMemoryLimit(root_.path()); }

 private:
  TempDir root_;
};

TEST_F(CgroupTest, TheLowestLimitAboveTheProcessCounts) {
  Put("proc/self/cgroup", "0::/system.slice/weir.service");
  Put("sys/fs/cgroup/system.slice/weir.service/memory.max", "max");
  EXPECT_EQ(Limit(), std::nullopt);
  Put("sys/fs/cgroup/system.slice/memory.max", "2000");
  EXPECT_EQ(Limit(), 2000);
  Put("sys/fs/cgroup/system.slice/weir.service/memory.max", "1000");
  EXPECT_EQ(Limit(), 1000);
}

TEST_F(CgroupTest, AContainerOfVersionOneFindsItsLimitAtTheTop) {
  Put("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc");
  Put("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000");
  EXPECT_EQ(Limit(), 3000);
}

TEST(MemoryBudgetTest, TheDefaultPartsFitAnyTotalAndChosenOnesMayNot) {
  Options options;
  for (const char* total : {"64mb", "100mb", "1gb", "500gb"}) {
    ASSERT_OK(options.Set("worker.memory", total).status());
    EXPECT_OK(MemoryBudget::From(options).CheckFit());
  }
  ASSERT_OK(options.Set("state.memory", "450gb").status());
  EXPECT_THAT(std::string(Message(MemoryBudget::From(options).CheckFit())), testing::HasSubstr("worker.memory"));
}

}  // namespace
}  // namespace weir
