#include <gmock/gmock.h>

#include <future>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/cancel.h"
#include "common/base/executor.h"
#include "common/base/options/option_list.h"
#include "common/base/regex.h"
#include "common/base/time_zone.h"
#include "common/base/utf8.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

using testing::HasSubstr;

TEST(Options, ReadsFlinksSpellings) {
  EXPECT_EQ(Must(ParseDuration("1min")), 60'000);
  EXPECT_EQ(Must(ParseDuration("500")), 500);
  EXPECT_EQ(Must(ParseByteSize("256mb")), 256 << 20);
  EXPECT_FALSE(ParseDuration("99999999999999999999 d").ok());
  EXPECT_FALSE(ParseByteSize("-1kb").ok());
}

TEST(Options, NamesTheNearestKeyAndNoticesFlinksOwn) {
  Options options;
  EXPECT_THAT(std::string(Message(options.Set("state.memroy", "1gb").status())), HasSubstr("'state.memory'"));
  EXPECT_THAT(Must(options.Set("table.exec.mini-batch.size", "10")), HasSubstr("mini-batch"));
  EXPECT_EQ(Must(options.Set("state.checkpoints.num-retained", "3")), "");
  EXPECT_EQ(options.Integer(opt::kCheckpointsRetained), 3);
}

TEST(Options, EveryDefaultIsAValue) {
  for (const OptionSpec* option : AllOptions()) {
    // An empty one is worked out from others.
    if (!option->default_value.empty()) EXPECT_OK(Options().Set(option->key, option->default_value).status());
  }
}

TEST(TimeZone, TakesJavasSideOfAClockChange) {
  const TimeZone zone = Must(TimeZone::Load("America/New_York"));
  constexpr int64_t kSkipped = 1'710'037'800;   // 2024-03-10 02:30
  constexpr int64_t kRepeated = 1'730'597'400;  // 2024-11-03 01:30
  EXPECT_EQ(zone.ToWallClock(zone.ToInstant(kSkipped, 1), 1), kSkipped + 3600);
  EXPECT_EQ(zone.ToInstant(kRepeated, 1), kRepeated + (4 * 3600));
}

TEST(Regex, GivesUpOnARunawaySearch) {
  Regex regex = Must(Regex::Compile("(a+)+$"));
  EXPECT_THAT(std::string(Message(regex.Find(std::string(60, 'a') + "b").status())), HasSubstr("too costly"));
  EXPECT_TRUE(Must(regex.Find("baa")));
  EXPECT_EQ(regex.Group(1), "aa");
}

TEST(Regex, SurvivesAnyPattern) {
  constexpr std::string_view kAlphabet = "[]^&\\puPQE{}()a-*";
  std::mt19937_64 random(1);
  int compiled = 0;
  for (int i = 0; i < 20'000; ++i) {
    std::string pattern(random() % 8, ' ');
    for (char& c : pattern) c = kAlphabet[random() % kAlphabet.size()];
    compiled += Regex::Compile(pattern).ok() ? 1 : 0;
    ASSERT_TRUE(Must(Must(Regex::Compile(EscapeForRegex(pattern))).Find(pattern))) << pattern;
  }
  EXPECT_GT(compiled, 1000);
}

TEST(Utf8, ReplacesEachStrayByte) {
  EXPECT_TRUE(IsValidUtf8("more than a word: é東😀"));
  // Overlong, a surrogate, beyond the last character, and cut short.
  for (const char* bytes : {"\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE6\x9D"}) {
    EXPECT_EQ(RepairUtf8(bytes, "?"), std::string(std::string_view(bytes).size(), '?'));
  }
  EXPECT_FALSE(IsValidUtf8(std::string_view("東").substr(0, 2)));
  EXPECT_EQ(RepairUtf8("é\xFFz"), "é\uFFFDz");
}

TEST(Cancel, EndsAPauseOnlyAfterTheGrace) {
  const std::stop_source stop;
  const CancelScope scope(stop.get_token());
  EXPECT_TRUE(Pause(1).ok());
  const std::jthread canceller([&] { stop.request_stop(); });
  EXPECT_TRUE(absl::IsCancelled(Pause(kMaxTime)));
  {
    const CancelScope cleaning_up(CancelToken(), kMaxTime);
    EXPECT_TRUE(Pause(1).ok());
  }
  EXPECT_TRUE(IsCancelled());
}

TEST(Executor, RunsOneLaneWhileAnotherIsBlocked) {
  std::promise<void> released;
  std::vector<std::string> done;
  Executor executor;
  executor.Post("slow", [&] { released.get_future().wait(); });
  executor.Post("slow", [&] { done.emplace_back("slow"); });
  executor.Post("quick", [&] {
    done.emplace_back("quick");
    released.set_value();
  });
  executor.Drain();
  EXPECT_EQ(done, (std::vector<std::string>{"quick", "slow"}));
}

TEST(Executor, RunsWorkInOrder) {
  std::vector<int> done;
  Executor executor;
  for (int i = 0; i < 1000; ++i) executor.Post([&done, i] { done.push_back(i); });
  executor.Drain();
  EXPECT_EQ(done.size(), 1000U);
  EXPECT_TRUE(std::ranges::is_sorted(done));
}

}  // namespace

}  // namespace weir
