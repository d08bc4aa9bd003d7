// Joins a minute of trades to a file of companies by broadcast state. Edit the file meanwhile, and the names follow.
#include "stocks.h"

using namespace std::chrono_literals;

struct Quote {
  std::string ticker;
  std::optional<std::string> company;
  double price = 0;
};
WEIR_RECORD(Quote, ticker, company, price);

WEIR_JOB(job) {
  const auto companies = job.ReadCsv<Company>(job.Argument("companies", WEIR_SOURCE_DIR "/companies.csv"))
                             .Watch(500ms)
                             .BroadcastBy(&Company::ticker)
                             .WaitForFirstLoad();

  job.AddSource(MadeUpTrades{.count = job.Argument("trades", 300)})
      .Connect(companies)
      .Process<Quote>([](const Trade& trade, const std::map<std::string, Company>& listed, auto& context) {
        Quote quote{trade.ticker, std::nullopt, trade.price};
        if (const auto found = listed.find(trade.ticker); found != listed.end()) quote.company = found->second.name;
        context.Emit(quote);
      })
      .Print();
}
