#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "common/net/http/http_client.h"
#include "common/storage/aws/credential_source.h"

namespace weir {

// Keeps temporary keys, and renews them well before they expire. One caller at a time renews them, and the others use
// the old ones meanwhile, as all do for as long as renewing fails. Thread-safe.
class CredentialCache {
 public:
  // `http` must outlive it.
  explicit CredentialCache(HttpClient& http) : http_(http) {}

  // Errors are those of FetchKeys.
  StatusOr<AwsKeys> Get(const CredentialSource& source, const std::function<bool()>& cancelled);
  // For keys that a server takes for expired, whatever this machine's clock says.
  void Discard(const AwsKeys& keys);

 private:
  bool HasUsableKeys(const CredentialSource& source) const;

  HttpClient& http_;
  std::mutex mutex_;
  std::condition_variable renewed_;
  bool renewing_ = false;
  CredentialSource source_;
  std::optional<AwsKeys> keys_;
  // By the wall clock, which goes on while the machine sleeps.
  Millis renew_at_ = kMinTime;
};

}  // namespace weir
