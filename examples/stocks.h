// What the two joins of trades to companies share.
#pragma once

#include <weir/weir.h>

#include <array>

struct Company {
  std::string ticker;
  std::string name;
  weir::Date founded;
};
WEIR_RECORD(Company, ticker, name, founded);

struct Trade {
  std::string ticker;
  double price = 0;
};
WEIR_RECORD(Trade, ticker, price);

// Makes up five trades a second. Its position is the number of trades so far.
struct MadeUpTrades : weir::Source<Trade, int64_t> {
  int64_t count = 0;

  [[nodiscard]] bool Bounded() const { return true; }

  weir::Progress Read(int64_t& made, weir::SourceOutput<Trade>& output) const {
    constexpr std::array kTickers = {"AAPL", "AMZN", "GOOG", "MSFT", "NVDA"};
    if (made >= count) return weir::Progress::End();
    output.Emit({kTickers.at(made % kTickers.size()), 100.0 + static_cast<double>(made * 37 % 50)});
    ++made;
    return weir::Progress::Wait(std::chrono::milliseconds(200));
  }
};
