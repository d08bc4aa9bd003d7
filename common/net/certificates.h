// Checks and installs a cluster's certificates, with OpenSSL.
#pragma once

#include "common/net/security.h"

struct ssl_ctx_st;

namespace weir {

// InvalidArgument says which file is malformed, has expired, or does not fit the others.
Status CheckCertificates(const Credentials& credentials, Credentials::Use use);

// Makes `context` show the certificate and trust the authority alone. REQUIRES: they were checked for serving.
Status InstallCertificates(const Credentials& credentials, ssl_ctx_st* context);

}  // namespace weir
