// A page of /metrics, in Prometheus's text format.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir {

inline constexpr const char* kPrometheusType = "text/plain; version=0.0.4; charset=utf-8";

// Keeps the samples of each metric together, as the format wants. For one thread.
class MetricsPage {
 public:
  // Names and values.
  using Labels = std::vector<std::pair<std::string_view, std::string>>;

  // It begins with the metrics of this process.
  MetricsPage();

  // For the samples that follow.
  void SetLabels(const Labels& labels);
  // `name` gets the prefix "weir_", and must outlive the page. One that ends in "_total" is that of a counter.
  void Add(std::string_view name, double value, std::string_view help);
  std::string Finish() const;

 private:
  std::map<std::string_view, std::string> families_;
  std::string labels_;
};

}  // namespace weir
