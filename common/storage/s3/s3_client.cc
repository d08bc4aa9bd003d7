#include "common/storage/s3/s3_client.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>

#include "common/base/log.h"
#include "common/base/option_list.h"
#include "common/base/strings.h"
#include "common/storage/s3/s3_xml.h"

namespace weir {
namespace {

constexpr Millis kFirstWait = 100;
constexpr Millis kLongestWait = 5'000;
// For a server that has not answered yet, or lately: its address may be wrong, and the user is waiting.
constexpr Millis kPatienceWhenUnreachable = 2'000;
constexpr Millis kStallTimeout = 20'000;
// The server is silent while it copies an object or joins its parts.
constexpr Millis kSilentWorkTimeout = 300'000;

std::string Sha256Hex(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  std::string hex;
  for (const unsigned char byte : digest) hex += fmt::format("{:02x}", byte);
  return hex;
}

// Such a request is answered with 200 before its work is done, and an error may follow.
bool TakesLong(const S3Request& request) {
  return request.method == "POST" ||
         std::ranges::count(request.headers, "x-amz-copy-source", &HttpHeaders::value_type::first) > 0;
}

HttpRequest ToHttp(const S3Request& request, const std::string& bucket_url, const std::string& region,
                   const std::optional<S3Credentials>& credentials) {
  HttpRequest http = {.method = request.method,
                      .url = bucket_url + "/" + (request.query.contains("list-type") ? "" : request.path.EscapedKey()),
                      .headers = request.headers,
                      .body = request.body,
                      .timeout = 0,
                      .stall_timeout = TakesLong(request) ? kSilentWorkTimeout : kStallTimeout};
  char separator = '?';
  for (const auto& [name, value] : request.query) {
    http.url += fmt::format("{}{}={}", std::exchange(separator, '&'), name, UrlEscape(value));
  }
  if (!credentials) return http;
  http.credentials = {credentials->access_key, credentials->secret_key, region, "s3"};
  http.headers.emplace_back("x-amz-content-sha256", Sha256Hex(request.body));
  if (!credentials->session_token.empty())
    http.headers.emplace_back("x-amz-security-token", credentials->session_token);
  return http;
}

bool IsPassingTrouble(int status, std::string_view code) {
  constexpr auto kStatuses = std::to_array({200, 408, 409, 429, 500, 502, 503, 504});
  return std::ranges::count(kStatuses, status) > 0 || code == "RequestTimeout" || code == "SlowDown" ||
         code == "BadDigest" || code == "XAmzContentSHA256Mismatch";
}

// Only the code and the message are shown, as the rest of an error may repeat keys and tokens.
Status RefusalOf(const HttpResponse& response, const std::string& bucket_url,
                 const std::optional<S3Credentials>& credentials) {
  const std::string code = XmlText(response.body, "Code");
  if (code == "NoSuchBucket") return FailedPrecondition("there is no such bucket at {}", bucket_url);
  if (response.status == 404 && code != "NoSuchUpload") return NotFound("No such object");
  if (response.status == 412) return absl::AbortedError("it was replaced meanwhile");
  if (response.status == 416) return absl::OutOfRangeError("it is shorter than expected");
  std::string reason = fmt::format("{} answered {}", bucket_url, response.status);
  if (!code.empty())
    reason += fmt::format(" {}: {}", code.substr(0, 64), XmlText(response.body, "Message").substr(0, 300));
  if (response.status == 401 || response.status == 403) {
    reason += credentials ? "; check " + credentials->origin : "; the request had no credentials";
  }
  const bool may_pass = IsPassingTrouble(response.status, code) || code == "ExpiredToken" ||
                        code == "RequestTimeTooSkewed" || code == "NoSuchUpload";
  return may_pass ? Unavailable("{}", reason) : FailedPrecondition("{}", reason);
}

// From half of `wait` to all of it, so that tasks which failed together do not return together.
void SleepAbout(Millis wait) {
  thread_local std::minstd_rand random(std::random_device{}());
  std::this_thread::sleep_for(std::chrono::milliseconds(std::uniform_int_distribution(wait / 2, wait)(random)));
}

}  // namespace

StatusOr<HttpResponse> S3Client::Send(const S3Request& request) {
  const Millis start = SteadyMillis();
  Millis wait = kFirstWait;
  for (int64_t retries = options().Integer(opt::kS3RetryLimit);; --retries) {
    const std::string region = RegionOf(request.path.bucket);
    Outcome outcome = SendOnce(request);
    if (!outcome.response.ok() && RegionOf(request.path.bucket) != region) outcome = SendOnce(request);
    if (outcome.response.ok()) return std::move(outcome.response);
    Status error =
        Annotate(outcome.response.status(), fmt::format("cannot {} '{}'", request.action, request.path.ToString()));
    if (!outcome.worth_repeating) return error;
    if (retries == 0 || (!reachable_ && SteadyMillis() - start >= kPatienceWhenUnreachable)) {
      reachable_ = false;
      return error;
    }
    LogInfo("{}; trying again", Message(error));
    SleepAbout(wait);
    wait = std::min(2 * wait, kLongestWait);
  }
}

S3Client::Outcome S3Client::SendOnce(const S3Request& request) {
  const std::string region = RegionOf(request.path.bucket);
  const StatusOr<std::string> url = config_.BucketUrl(request.path.bucket, region);
  if (!url.ok()) return {url.status()};
  const StatusOr<std::optional<S3Credentials>> credentials = config_.Credentials();
  if (!credentials.ok()) return {credentials.status()};

  StatusOr<HttpResponse> response = http_.Send(ToHttp(request, *url, region, *credentials));
  if (!response.ok()) {
    return {Annotate(response.status(), "no answer from " + *url), absl::IsUnavailable(response.status())};
  }
  reachable_ = true;
  const bool failed_late = TakesLong(request) && XmlElements(response->body, "Code").size() == 1;
  if (response->ok() && !failed_late) return {std::move(response)};

  std::string named(response->Header("x-amz-bucket-region"));
  if (named.empty()) named = XmlText(response->body, "Region");
  if (!named.empty() && named != region && config_.BucketUrl(request.path.bucket, named).ok()) {
    const std::scoped_lock lock(mutex_);
    regions_[request.path.bucket] = named;
  }
  return {RefusalOf(*response, *url, *credentials),
          IsPassingTrouble(response->status, XmlText(response->body, "Code"))};
}

std::string S3Client::RegionOf(const std::string& bucket) {
  const std::scoped_lock lock(mutex_);
  const auto found = regions_.find(bucket);
  return found == regions_.end() ? config_.Region() : found->second;
}

}  // namespace weir
