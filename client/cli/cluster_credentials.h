// Makes the certificates and tokens of a new cluster.
#pragma once

#include <span>
#include <string>

#include "common/net/security.h"

namespace weir {

struct ClusterCredentials {
  Credentials daemon;
  // These two cannot pose as a daemon, and the monitor's token is the read-only one.
  Credentials client;
  Credentials monitor;
};

// `hosts` are the names and IP addresses under which other programs, such as browsers, reach the daemons. The
// authority's key is thrown away, so nobody can sign more.
StatusOr<ClusterCredentials> MakeClusterCredentials(std::span<const std::string> hosts);

}  // namespace weir
