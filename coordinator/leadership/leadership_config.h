// How a coordinator with standbys is set up.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/options/options.h"

namespace weir {

// Where etcd is, and how a coordinator proves itself there.
struct EtcdAccess {
  // URLs without a path.
  std::vector<std::string> endpoints;
  // PEM files. Without a CA file, the system's authorities are trusted.
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  // As written, so they may refer to secrets.
  std::string user;
  std::string password;
};

// The `high-availability.*` options.
struct LeadershipConfig {
  // Nothing if the coordinator is to run alone.
  static StatusOr<std::optional<LeadershipConfig>> From(const Options& options);

  EtcdAccess etcd;
  Millis lease = 0;
  std::string cluster_id;
  // The cluster's own directory in shared storage. It stands in for the data directory.
  std::string home;
};

}  // namespace weir
