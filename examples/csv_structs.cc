// Reads a CSV file into structs, and prints the companies that were founded before a year.
#include <weir/weir.h>

struct Company {
  std::string ticker;
  std::string name;
  std::chrono::year_month_day founded;
};
WEIR_RECORD(Company, ticker, name, founded);

WEIR_JOB(job) {
  const std::chrono::year before(job.Argument("before", 1995));
  job.ReadCsv<Company>(job.Argument("companies", WEIR_SOURCE_DIR "/companies.csv"))
      .Filter([before](const Company& company) { return company.founded.year() < before; })
      .Print();
}
