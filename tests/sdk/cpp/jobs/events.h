#pragma once

#include <weir/weir.h>

struct Event {
  int64_t id = 0;
  int64_t user = 0;
  weir::Timestamp time;
};
WEIR_RECORD(Event, id, user, time);

// The events with ids from 0 to `count`, in four splits. Event `id` is at that many milliseconds.
struct Events : weir::Source<Event, int64_t> {
  static constexpr int64_t kSplits = 4;
  static constexpr int64_t kUsers = 97;

  int64_t count = 0;
  // The pause of a split after each 25 events.
  weir::Duration pause{};

  [[nodiscard]] bool Bounded() const { return true; }
  [[nodiscard]] std::vector<int64_t> Splits() const { return {0, 1, 2, 3}; }

  weir::Progress Read(int64_t& next, weir::SourceOutput<Event>& output) const {
    for (int i = 0; i < 25 && next < count; ++i, next += kSplits)
      output.Emit({next, next * 31 % kUsers, weir::Timestamp(weir::Duration(next))});
    return next < count ? weir::Progress::Wait(pause) : weir::Progress::End();
  }
};

inline weir::Stream<Event> ReadEvents(weir::Job& job) {
  return job.AddSource(Events{.count = job.Argument("count", 2000), .pause = weir::Duration(job.Argument("pause", 0))})
      .WithEventTime(&Event::time);
}

// Builds the job that --case names.
inline void ChooseCase(weir::Job& job, const std::map<std::string, void (*)(weir::Job&)>& cases) {
  cases.at(job.Argument("case", ""))(job);
}
