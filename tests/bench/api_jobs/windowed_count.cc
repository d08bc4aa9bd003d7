// The job of tests/bench/api.py.
#include <weir/weir.h>

struct Bid {
  int64_t auction = 0;
  weir::Timestamp time;
};
WEIR_RECORD(Bid, auction, time);

WEIR_JOB(job) {
  job.Read<Bid>(
         {{"connector", "filesystem"}, {"path", job.Argument("path", "")}, {"format", job.Argument("format", "")}})
      .WithEventTime(&Bid::time, std::chrono::seconds(4))
      .KeyBy(&Bid::auction)
      .Window(weir::Tumbling(std::chrono::seconds(10)))
      .Aggregate<weir::Count>()
      .WriteTo({{"connector", "blackhole"}});
}
