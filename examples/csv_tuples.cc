// Reads a CSV file into tuples, and prints a running total of each account's payments.
#include <weir/weir.h>

using Payment = std::tuple<int64_t, double, weir::Timestamp>;
using Total = std::pair<int64_t, double>;

WEIR_JOB(job) {
  job.ReadCsv<Payment>(job.Argument("payments", WEIR_SOURCE_DIR "/payments.csv"))
      .Option("csv.header", "true")
      .Map([](const Payment& payment) { return Total(std::get<0>(payment), std::get<1>(payment)); })
      .KeyBy<0>()
      .Reduce([](const Total& a, const Total& b) { return Total(a.first, a.second + b.second); })
      .Print();
}
