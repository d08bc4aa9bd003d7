#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/sdk/cpp/jobs/events.h"

namespace failures {

using namespace std::chrono_literals;

// Writes a hidden file for each checkpoint, and commits it by renaming.
struct Files : weir::Sink<std::string, std::string> {
  std::filesystem::path directory;
  std::string prefix;
  std::string lines;

  void Open(const weir::Subtask& subtask) {
    prefix = std::to_string(subtask.attempt) + "-" + std::to_string(subtask.index) + "-";
  }
  void Write(const std::string& line) { lines += line + "\n"; }

  std::string Prepare(uint64_t checkpoint) {
    if (lines.empty()) return "";
    std::string name = prefix + std::to_string(checkpoint);
    std::ofstream(directory / ("." + name)) << std::exchange(lines, "");
    return name;
  }
  void Commit(const std::string& name) const {
    std::error_code repeated;
    if (!name.empty()) std::filesystem::rename(directory / ("." + name), directory / name, repeated);
  }
};

struct Weight {
  int64_t user = 0;
  int64_t weight = 0;
};
WEIR_RECORD(Weight, user, weight);

// At the end of each second, says what the user's events of all seconds so far weigh.
struct Weigher {
  using Context = weir::KeyedContext<int64_t, std::string>;

  void Process(const Event& event, const std::map<int64_t, Weight>& weights, Context& context) {
    const weir::Timestamp end = std::chrono::floor<std::chrono::seconds>(event.time) + 999ms;
    by_second.Put(end, by_second.Get(end).value_or(0) + (event.id * weights.at(event.user).weight));
    context.SetTimer(end);
  }
  void OnTimer(const weir::Timer& timer, const std::map<int64_t, Weight>& weights, Context& context) {
    total.Edit() += *by_second.Get(timer.time);
    by_second.Erase(timer.time);
    context.Emit(std::to_string(context.key()) + " " + std::to_string(timer.time.time_since_epoch() / 1s) + " " +
                 std::to_string(total.value()) + " " + std::to_string(weights.size()));
  }

  weir::MapState<weir::Timestamp, int64_t> by_second{"by-second"};
  weir::ValueState<int64_t> total{"total"};
};

void Chaos(weir::Job& job) {
  weir::SourceStream<Weight> weights = job.ReadCsv<Weight>(job.Argument("weights", ""));
  if (job.Argument("watch", false)) weights.Watch(50ms);
  ReadEvents(job)
      .LookupAsync<Event>([](const Event& event, const weir::Reply<Event>& reply) { reply.Send(event); })
      .KeyBy(&Event::user)
      .Connect(weights.BroadcastBy(&Weight::user).WaitForFirstLoad())
      .Process<std::string>(Weigher())
      .AddSink(Files{.directory = job.Argument("output", "")});
}

void Broken(weir::Job& job) {
  const std::string how = job.Argument("how", "");
  ReadEvents(job)
      .Map([how](const Event& event) {
        if (event.id < 100) return event.id;
        if (how == "throw") throw std::out_of_range("no such customer");
        if (how == "transient") throw weir::Transient("the database is away");
        if (how == "exit") std::exit(0);  // NOLINT(concurrency-mt-unsafe): that is the fault.
        return int64_t{std::raise(SIGSEGV)};
      })
      .Name("Enrich")
      .WriteTo({{"connector", "blackhole"}});
}

struct First {
  int64_t rows = 0;
  std::string dropped = "x";
  int64_t last = 0;
};
WEIR_RECORD(First, rows, dropped, last);
struct Second {
  int64_t last = 0;
  int64_t added = 7;
  int64_t rows = 0;
};
WEIR_RECORD(Second, last, added, rows);
struct Wrong {
  int64_t last = 0;
  double rows = 0;
};
WEIR_RECORD(Wrong, last, rows);

// Numbers each user's events.
template <typename Seen>
void Evolving(weir::Job& job) {
  ReadEvents(job)
      .KeyBy(&Event::user)
      .Process<std::pair<int64_t, int64_t>>(
          [seen = weir::ValueState<Seen>("seen")](const Event& event, auto& context) mutable {
            seen.Edit().last = event.id;
            context.Emit({event.user, static_cast<int64_t>(++seen.Edit().rows)});
          })
      .Uid("numbers")
      .WriteCsv(job.Argument("output", ""));
}

}  // namespace failures

WEIR_JOB(job) {
  using namespace failures;
  ChooseCase(job, {{"chaos", Chaos},
                   {"broken", Broken},
                   {"first", Evolving<First>},
                   {"second", Evolving<Second>},
                   {"wrong", Evolving<Wrong>}});
}
