// The forms in which Java programs keep their logins and certificates.
#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

struct JaasLogin {
  std::string user;
  std::string password;
};

// For a `sasl.jaas.config` with Kafka's PlainLoginModule or ScramLoginModule, shaded or not. Errors quote no secret.
StatusOr<JaasLogin> ParseJaasLogin(std::string_view text);

// The certificates of a JKS, PKCS #12 or PEM file, as PEM.
StatusOr<std::string> ReadTrustStore(const std::string& path, const std::string& password);

// Refuses a key store that is missing or in the JKS format.
Status CheckKeyStore(const std::string& path);

}  // namespace weir
