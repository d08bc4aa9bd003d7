#include "client/cli/result_journal.h"

#include <numeric>

#include "tests/support/test_support.h"

namespace weir {
namespace {

Batch Numbers(int64_t first, size_t count) {
  const MutableColumnPtr column = Column::Make(Type::BigInt(), count);
  std::iota(column->mutable_values<int64_t>(), column->mutable_values<int64_t>() + count, first);
  return {count, {column}};
}

TEST(ResultJournalTest, SwallowsAReplayOfMoreRowsThanItKeepsInMemory) {
  constexpr size_t kPrinted = 600'000;
  const auto journal = ResultJournal::Make(Type::Row({{"n", Type::BigInt()}}), /*updating=*/false);
  ASSERT_EQ(journal->Admit(Numbers(0, kPrinted), /*after_checkpoint=*/0).size, kPrinted);

  ASSERT_TRUE(Must(journal->OnRestore(0)).empty());
  EXPECT_EQ(journal->awaited_rows(), kPrinted);
  EXPECT_THAT(RowsOf(journal->Admit(Numbers(-1, kPrinted + 2), 0)), ::testing::ElementsAre("+I[-1]", "+I[600000]"));
  EXPECT_EQ(journal->awaited_rows(), 0);
}

}  // namespace
}  // namespace weir
