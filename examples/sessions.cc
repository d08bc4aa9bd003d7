// Gathers each user's clicks into visits. A click that comes after its visit has been closed is set aside.
#include <weir/weir.h>

using namespace std::chrono_literals;

struct Click {
  std::string user;
  std::string page;
  weir::Timestamp time;
};
WEIR_RECORD(Click, user, page, time);

struct Visit {
  std::string user;
  weir::Timestamp start;
  std::vector<std::string> pages;
};
WEIR_RECORD(Visit, user, start, pages);

WEIR_JOB(job) {
  const weir::SideOutput<Click> late{"late"};
  const auto visits = job.ReadCsv<Click>(job.Argument("clicks", WEIR_SOURCE_DIR "/clicks.csv"))
                          .WithEventTime(&Click::time, 1min)
                          .KeyBy(&Click::user)
                          .Window(weir::Sessions(10min))
                          .LateRowsTo(late)
                          .Apply<Visit>([](const std::string& user, const weir::Window& window,
                                           const std::vector<Click>& clicks, auto& output) {
                            Visit visit{user, window.start, {}};
                            for (const Click& click : clicks) visit.pages.push_back(click.page);
                            output.Emit(visit);
                          });
  visits.Print();
  visits.Side(late).Print("late");
}
