// Signs and sends requests to S3, and repeats those that may yet succeed.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "common/base/mutex.h"
#include "common/net/http/http_client.h"
#include "common/storage/aws/credential_cache.h"
#include "common/storage/s3/s3_config.h"

namespace weir {

// It must be safe to repeat, and to arrive after later ones: a try that got no answer may still be on its way.
struct S3Request {
  // For errors: "cannot <action> '<path>'".
  std::string_view action;
  std::string method;
  S3Path path;
  // Sorted, as the signature needs. A listing goes to the bucket, not to the path's key.
  std::map<std::string, std::string> query = {};
  HttpHeaders headers = {};
  std::string_view body = {};
  // If the answer is XML, an element in its root that shows success. S3 sends 200 before such work is done, and an
  // error or nothing may follow.
  const char* result = nullptr;
};

// Thread-safe.
class S3Client {
 public:
  explicit S3Client(Options options) : config_(std::move(options)), http_({.ca_file = config_.CaFile()}) {}

  const Options& options() const { return config_.options(); }

  // Only a success is a response. NotFound for a missing key, OutOfRange for a range past the end, Aborted if a
  // condition does not hold, Unsupported for what the server lacks, and Unavailable once the retries are used up.
  // Under a CancelScope that is cancelled, it has two seconds, which are enough to clean up, and then is Cancelled.
  StatusOr<HttpResponse> Send(const S3Request& request);

 private:
  struct Outcome {
    StatusOr<HttpResponse> response;
    bool worth_repeating = false;
  };

  StatusOr<HttpResponse> Repeat(const S3Request& request);
  Outcome SendOnce(const S3Request& request);
  std::string RegionOf(const std::string& bucket);

  const S3Config config_;
  HttpClient http_;
  CredentialCache credentials_{http_};
  // Whether the last request that ended was answered.
  std::atomic<bool> reachable_ = false;
  // Until then, cancelled work does not try to clean up, as that has just proved to be in vain.
  std::atomic<Millis> no_grace_until_ = kMinTime;
  Mutex mutex_;
  // By bucket, where the server has named another than the configured one.
  std::map<std::string, std::string> regions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
