// Makes and checks a cluster's certificates, with OpenSSL.
#pragma once

#include <span>
#include <string>

#include "common/net/security.h"

struct ssl_ctx_st;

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

// InvalidArgument says which file is malformed, has expired, or does not fit the others.
Status CheckCertificates(const Credentials& credentials, Credentials::Use use);

// Makes `context` show the certificate and trust the authority alone. REQUIRES: they were checked for serving.
Status InstallCertificates(const Credentials& credentials, ssl_ctx_st* context);

}  // namespace weir
