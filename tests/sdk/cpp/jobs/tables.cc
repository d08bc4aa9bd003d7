#include "tests/sdk/cpp/jobs/events.h"

namespace tables {

using namespace std::chrono_literals;
using weir::Col;

struct Total {
  int64_t rows = 0;
  int64_t user = 0;
};
WEIR_RECORD(Total, rows, user);

struct Spread {
  int64_t least = INT64_MAX;
  int64_t most = INT64_MIN;

  void Add(int64_t value) { Merge({value, value}); }
  void Merge(const Spread& other) { least = std::min(least, other.least), most = std::max(most, other.most); }
  [[nodiscard]] std::optional<int64_t> Result() const {
    return least <= most ? std::optional(most - least) : std::nullopt;
  }
};
WEIR_RECORD(Spread, least, most);

struct Squares {
  int64_t sum = 0;

  void Add(int64_t value) { sum += value * value; }
  void Retract(int64_t value) { sum -= value * value; }
  void Merge(const Squares& other) { sum += other.sum; }
  [[nodiscard]] int64_t Result() const { return sum; }
};
WEIR_RECORD(Squares, sum);

void Windowed(weir::Job& job) {
  const weir::Windows windows = job.Argument("sessions", false) ? weir::Sessions(100ms) : weir::Sliding(300ms, 100ms);
  ReadEvents(job)
      .Map([](const Event& event) { return std::pair(event.id, event.user); })
      .ToTable({.event_time = "at"})
      .Where(Col("f0") % 7 != 0)
      .Window(windows, "at")
      .GroupBy({Col("f1")})
      .Select({Col("f1"), Col("window_start"), Col("window_end"), weir::CountRows()})
      .Print();
}

// A table's windows keep their time in the stream, so more windows can follow.
void Cascade(weir::Job& job) {
  ReadEvents(job).ToTable().Register("events");
  job.Query(
         "SELECT `user`, window_time, COUNT(*) AS `rows` FROM TUMBLE(TABLE events, DESCRIPTOR(`time`), INTERVAL '0.1' "
         "SECOND) GROUP BY `user`, window_start, window_end, window_time")
      .ToStream<Total>()
      .KeyBy([](const Total&) { return 0; })
      .Window(weir::Tumbling(1s))
      .Reduce([](const Total& a, const Total& b) { return Total{a.rows + b.rows, 0}; })
      .Print();
}

weir::Table Totals(weir::Job& job) {
  return ReadEvents(job).ToTable().GroupBy({Col("user")}).Select({Col("user"), weir::CountRows().As("rows")});
}

void Changelog(weir::Job& job) {
  Totals(job)
      .ToStream<weir::Change<Total>>()
      .Filter([](const weir::Change<Total>& change) { return change.value.user < 10; })
      .Map([](const weir::Change<Total>& change) { return weir::Change<int64_t>{change.kind, change.value.rows}; })
      .ToTable()
      .Select({Col("f0").Sum()})
      .Print();
}

void Updating(weir::Job& job) { Totals(job).ToStream<Total>().Map(&Total::rows).Print(); }

void Rates(weir::Job& job) {
  using Rate = std::tuple<int64_t, int, weir::Timestamp>;
  const auto at = [](int millis) { return weir::Timestamp(weir::Duration(millis)); };
  job.FromElements<Rate>({{0, 1, at(0)}, {0, 2, at(100)}, {31, 5, at(50)}})
      .WithEventTime([](const Rate& rate) { return std::get<2>(rate); }, 1h)
      .ToTable({.event_time = "f2"})
      .AsTemporalFunction("rates", {"f0"}, "f2");
  ReadEvents(job).ToTable().Register("events");
  job.Sql("SELECT e.id, r.f1 FROM events e, LATERAL TABLE(rates(e.`time`)) r WHERE r.f0 = e.`user`");
}

void Rows(weir::Job& job) {
  job.ReadCsv<weir::Row>(job.Argument("path", ""))
      .Map([](const weir::Row& row) {
        return weir::Row{row.name(0) + "=" + row[0].As<std::string>(), row["n"].As<int>() * 100,
                         weir::Value::List{row["n"], {}}};
      })
      .Returns("label STRING, scaled SMALLINT, pair ARRAY<DECIMAL(5, 1)>")
      .Print();
}

void Text(weir::Job& job) {
  const std::string text = job.Argument("text", "");
  const weir::Table left =
      job.FromElements<std::string>({text, "other"}).ToTable().Select({Col("f0").As(text), weir::Expr(1).As("one")});
  const weir::Table right =
      job.Query("VALUES (1, 2.5)").Select({Col("EXPR$0").As("one"), (Col("EXPR$1") * -2.0).As("product")});
  left.As("l")
      .Where(Col(text) == text)
      .Join(right.As("r"), Col("l", "one") == Col("r", "one"))
      .Select({Col(text), Col("product")})
      .WriteTo({{"connector", "filesystem"}, {"format", "json"}, {"path", job.Argument("path", "")}});
}

void Script(weir::Job& job) { job.Sql(job.Argument("sql", "")); }

void Mistaken(weir::Job& job) { job.Query(job.Argument("sql", "")).ToStream<Total>().Map(&Total::rows).Print(); }

void Untimed(weir::Job& job) {
  job.FromElements<int>({1}).KeyBy(std::identity()).Window(weir::Tumbling(1s)).Aggregate<weir::Count>().Print();
}

}  // namespace tables

WEIR_JOB(job) {
  using namespace tables;
  const weir::Functions functions = job.functions();
  functions.Scalar("half",
                   [](int64_t value) { return value % 2 == 0 ? value / 2 : throw std::domain_error("it is odd"); });
  functions.Scalar("describe_it", [](const std::optional<std::string>& text, double number) {
    return text.value_or("nothing") + "/" + std::to_string(static_cast<int>(number));
  });
  functions.Table("up_to", [](int count) {
    std::vector<Total> rows;
    for (int i = 1; i <= count; ++i) rows.push_back({i, -i});
    return rows;
  });
  functions.Aggregate<Spread>("spread");
  functions.Aggregate<Squares>("squares");
  // CREATE FUNCTION gives no arguments.
  if (job.Argument("case", "").empty()) return;
  ChooseCase(job, {{"windowed", Windowed},
                   {"cascade", Cascade},
                   {"changelog", Changelog},
                   {"updating", Updating},
                   {"rates", Rates},
                   {"rows", Rows},
                   {"text", Text},
                   {"script", Script},
                   {"mistaken", Mistaken},
                   {"untimed", Untimed}});
}
