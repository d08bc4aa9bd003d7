// A C++ job with keyed state, timers and a broadcast state.
#include <weir/weir.h>

#include "test_tables.h"

namespace summing {

struct Pair {
  int32_t k = 0;
  int64_t v = 0;
};
WEIR_RECORD(Pair, k, v);

// Emits a key's sum so far, two seconds after each of its rows.
struct DelayedSum {
  using Context = weir::KeyedContext<int32_t, Pair>;

  void Process(const Pair& row, Context& context) {
    sum.Edit() += row.v;
    context.SetTimer(context.time() + std::chrono::seconds(2));
  }
  void OnTimer(const weir::Timer& /*timer*/, Context& context) const { context.Emit({context.key(), sum.value()}); }

  weir::ValueState<int64_t> sum{"sum"};
};

}  // namespace summing

// Adds the key's latest value in `appended` to each sum.
WEIR_JOB(job) {
  using summing::Pair;
  job.Sql(weir::kTestTables);
  const auto extras = job.Query("SELECT COALESCE(k, 0) AS k, v FROM appended")
                          .ToStream<Pair>()
                          .BroadcastBy(&Pair::k)
                          .WaitForFirstLoad();
  job.Query("SELECT COALESCE(k, 0) AS k, v, ts FROM a")
      .ToStream<Pair>()
      .KeyBy(&Pair::k)
      .Process<Pair>(summing::DelayedSum())
      .Connect(extras)
      .Process<Pair>([](const Pair& sum, const std::map<int32_t, Pair>& latest, auto& context) {
        context.Emit({sum.k, sum.v + (latest.contains(sum.k) ? latest.at(sum.k).v : 0)});
      })
      .Print();
}
