// Asks STS, a container's agent or the instance's metadata service for temporary keys.
#pragma once

#include <functional>

#include "common/net/http/http_client.h"
#include "common/storage/aws/credential_source.h"

namespace weir {

// Nothing is repeated: Unavailable if that may help. Errors name the service, and hold no token or key.
StatusOr<AwsKeys> FetchKeys(const CredentialSource& source, HttpClient& http);

}  // namespace weir
