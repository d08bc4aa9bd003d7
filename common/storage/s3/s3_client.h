// Signs and sends requests to S3, and repeats those that may yet succeed.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "common/base/http_client.h"
#include "common/storage/s3/s3_config.h"

namespace weir {

// It must be safe to repeat.
struct S3Request {
  // For errors: "cannot <action> '<path>'".
  std::string_view action;
  std::string method;
  S3Path path;
  // Sorted, as the signature needs. A listing goes to the bucket, not to the path's key.
  std::map<std::string, std::string> query = {};
  HttpHeaders headers = {};
  std::string_view body = {};
};

// Thread-safe.
class S3Client {
 public:
  explicit S3Client(Options options) : config_(std::move(options)), http_({.ca_file = config_.CaFile()}) {}

  const Options& options() const { return config_.options(); }

  // Only a success is a response. NotFound for a missing key, OutOfRange for a range past the end,
  // Aborted if If-Match does not hold, and Unavailable once the retries are used up.
  StatusOr<HttpResponse> Send(const S3Request& request);

 private:
  struct Outcome {
    StatusOr<HttpResponse> response;
    bool worth_repeating = false;
  };

  Outcome SendOnce(const S3Request& request);
  std::string RegionOf(const std::string& bucket);

  const S3Config config_;
  HttpClient http_;
  // Whether the last request that ended was answered.
  std::atomic<bool> reachable_ = false;
  std::mutex mutex_;
  // By bucket, where the server has named another than the configured one.
  std::map<std::string, std::string> regions_;
};

}  // namespace weir
