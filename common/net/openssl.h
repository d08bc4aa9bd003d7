// Owners of OpenSSL's objects, and its errors.
#pragma once

#include <openssl/err.h>
#include <openssl/x509.h>

#include <memory>

#include "common/base/status.h"

namespace weir {

template <auto kFree>
struct Freer {
  void operator()(auto* object) const { kFree(object); }
};
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, Freer<kFree>>;

using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;
using Bio = Owned<BIO, BIO_free>;

// Takes this thread's oldest error.
inline Status OpenSslError() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  return Internal("OpenSSL: {}", reason != nullptr ? reason : "unknown error");
}

}  // namespace weir
