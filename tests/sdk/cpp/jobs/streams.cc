#include <thread>

#include "tests/sdk/cpp/jobs/events.h"

namespace streams {

using namespace std::chrono_literals;

enum class Colour : uint8_t { kRed, kGreen };
struct Inner {
  std::optional<std::string> text;
  std::vector<std::optional<int16_t>> numbers;
};
WEIR_RECORD(Inner, text, numbers);
struct Everything {
  bool flag = false;
  int8_t tiny = 0;
  uint32_t natural = 0;
  float single = 0;
  Colour colour{};
  weir::Decimal<20, 2> price;
  weir::Bytes bytes;
  weir::Date day;
  std::chrono::sys_time<std::chrono::nanoseconds> instant;
  std::optional<Inner> inner;
  std::vector<Inner> inners;
  std::map<std::string, std::pair<int, double>> map;
};
WEIR_RECORD(Everything, flag, tiny, natural, single, colour, price, bytes, day, instant, inner, inners, map);

// Emits each key, as the engine has encoded it, and what state has held of it.
struct Echo {
  void Process(const Everything& record, weir::KeyedContext<Everything, Everything>& context) {
    held.Set(record);
    context.SetTimer(context.time());
  }
  void OnTimer(const weir::Timer& /*timer*/, weir::KeyedContext<Everything, Everything>& context) const {
    context.Emit(context.key());
    context.Emit(held.value());
  }
  weir::ValueState<Everything> held{"held"};
};

void Types(weir::Job& job) {
  const Everything full{true,
                        -128,
                        4'000'000'000,
                        -1.5F,
                        Colour::kGreen,
                        {-12345},
                        {std::string("\0\xFF", 2)},
                        weir::Date(std::chrono::days(-1)),
                        std::chrono::sys_time<std::chrono::nanoseconds>(1ns),
                        Inner{"日本", {1, std::nullopt}},
                        {{}, {"", {-2}}},
                        {{"k", {1, 2.5}}}};
  job.FromElements<Everything>({full, {}})
      .WithIngestionTime()
      .KeyBy(std::identity())
      .Process<Everything>(Echo())
      .Print();
}

void Windows(weir::Job& job) {
  const weir::Windows windows = job.Argument("sessions", false) ? weir::Sessions(100ms) : weir::Sliding(300ms, 100ms);
  ReadEvents(job)
      .Filter([](const Event& event) { return event.id % 7 != 0; })
      .KeyBy(&Event::user)
      .Window(windows)
      .Aggregate<weir::Count>()
      .Print();
}

void Spreading(weir::Job& job) {
  struct Tally {
    void Open(const weir::Subtask& subtask) { subtasks = subtask.count; }
    void Process(const Event& /*event*/, weir::Context<std::tuple<std::string, int, int>>& /*context*/) { ++rows; }
    void Finish(weir::Context<std::tuple<std::string, int, int>>& context) const {
      context.Emit({name, subtasks, rows});
    }
    std::string name;
    int subtasks = 0;
    int rows = 0;
  };
  using Tallied = std::tuple<std::string, int, int>;
  const weir::Stream<Event> events = ReadEvents(job);
  events.Broadcast()
      .Process<Tallied>(Tally{"broadcast"})
      .Union(events.Rebalance().Process<Tallied>(Tally{"rebalance"}))
      .Union(events.Union(events).Process<Tallied>(Tally{"narrow"}).Parallelism(2))
      .Print();
}

void Sides(weir::Job& job) {
  const weir::SideOutput<std::string> odd{"odd"};
  const auto even = ReadEvents(job).Process<Event>([odd](const Event& event, auto& context) {
    event.id % 2 == 0 ? context.Emit(event) : context.Emit(odd, "odd " + std::to_string(event.id));
    context.Emit(weir::SideOutput<int>{"unread"}, 1);
  });
  even.FlatMap<std::string>([](const Event& event, auto& output) {
        for (int i = 0; i < event.id; ++i) output.Emit("even " + std::to_string(event.id));
      })
      .Union(even.Side(odd))
      .Print();
}

void Lookups(weir::Job& job) {
  const auto slow = [](const Event& event) {
    std::this_thread::sleep_for(std::chrono::microseconds(event.id % 5 * 500));
    return event;
  };
  ReadEvents(job)
      .Lookup(slow, {.ordered = job.Argument("ordered", true), .capacity = 40})
      .KeyBy([](const Event&) { return 0; })
      .Window(weir::Tumbling(500ms))
      .Aggregate<weir::Count>()
      .Print();
}

void Join(weir::Job& job) {
  const auto events = ReadEvents(job).KeyBy(&Event::user);
  events
      .IntervalJoin(events, 1ms, 200ms,
                    [](const Event& left, const Event& right) { return std::pair(left.id, right.id); })
      .Print();
}

}  // namespace streams

WEIR_JOB(job) {
  using namespace streams;
  ChooseCase(job, {{"types", Types},
                   {"windows", Windows},
                   {"spreading", Spreading},
                   {"sides", Sides},
                   {"lookups", Lookups},
                   {"join", Join}});
}
