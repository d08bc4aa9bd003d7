#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/http_client.h"
#include "common/base/options.h"

namespace weir {

// The `high-availability.*` options.
struct LeadershipConfig {
  // Nothing if the coordinator is to run alone.
  static StatusOr<std::optional<LeadershipConfig>> From(const Options& options);

  // URLs without a path.
  std::vector<std::string> endpoints;
  HttpTls tls;
  Millis lease = 0;
  std::string cluster_id;
  // The cluster's own directory in shared storage. It stands in for the data directory.
  std::string home;
};

}  // namespace weir
