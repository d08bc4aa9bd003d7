#include "common/net/reports/prometheus.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "common/base/strings.h"

namespace weir {

MetricsPage::MetricsPage() {
  int64_t pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident_pages;
  Add("process_resident_memory_bytes", resident_pages * sysconf(_SC_PAGESIZE), "Memory that this process holds.");
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto seconds = [](timeval time) { return time.tv_sec + (time.tv_usec / 1e6); };
  Add("process_cpu_seconds_total", seconds(usage.ru_utime) + seconds(usage.ru_stime), "CPU time that it has used.");
}

void MetricsPage::SetLabels(const Labels& labels) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : labels) {
    const std::string escaped = absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
    pairs.push_back(fmt::format("{}=\"{}\"", name, escaped));
  }
  labels_ = pairs.empty() ? "" : "{" + JoinText(pairs, ",") + "}";
}

void MetricsPage::Add(std::string_view name, double value, std::string_view help) {
  std::string& lines = families_[name];
  if (lines.empty()) {
    const char* const type = name.ends_with("_total") ? "counter" : "gauge";
    lines = fmt::format("# HELP weir_{0} {1}\n# TYPE weir_{0} {2}\n", name, help, type);
  }
  lines += fmt::format("weir_{}{} {}\n", name, labels_, value);
}

std::string MetricsPage::Finish() const {
  std::string page;
  for (const auto& [name, lines] : families_) page += lines;
  return page;
}

}  // namespace weir
