// The join of broadcast_join.cc in the Table API, by a temporal table function.
#include "stocks.h"

using namespace std::chrono_literals;
using weir::Col;

WEIR_JOB(job) {
  const weir::TemporalFunction listed =
      job.ReadCsv<Company>(job.Argument("companies", WEIR_SOURCE_DIR "/companies.csv"))
          .Watch(500ms)
          .ToTable()
          .AsTemporalFunction("listed", {"ticker"});

  job.AddSource(MadeUpTrades{.count = job.Argument("trades", 300)})
      .ToTable({.processing_time = "seen"})
      .As("t")
      .JoinLateral(listed(Col("seen")).As("c"), Col("t", "ticker") == Col("c", "ticker"), weir::JoinKind::kLeft)
      .Select({Col("t", "ticker"), Col("name").As("company"), Col("price")})
      .Print();
}
