#pragma once

#include <condition_variable>
#include <functional>
#include <optional>

#include "common/base/mutex.h"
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
  StatusOr<AwsKeys> Get(const CredentialSource& source);
  // For keys that a server takes for expired, whatever this machine's clock says.
  void Discard(const AwsKeys& keys);

 private:
  bool HasUsableKeys(const CredentialSource& source) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  HttpClient& http_;
  Mutex mutex_;
  std::condition_variable renewed_;
  bool renewing_ ABSL_GUARDED_BY(mutex_) = false;
  CredentialSource source_ ABSL_GUARDED_BY(mutex_);
  std::optional<AwsKeys> keys_ ABSL_GUARDED_BY(mutex_);
  // By the wall clock, which goes on while the machine sleeps.
  Millis renew_at_ ABSL_GUARDED_BY(mutex_) = kMinTime;
};

}  // namespace weir
