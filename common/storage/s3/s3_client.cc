#include "common/storage/s3/s3_client.h"

#include <absl/strings/escaping.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/storage/aws/aws_xml.h"

namespace weir {
namespace {

constexpr Millis kFirstWait = 100;
constexpr Millis kLongestWait = 5'000;
// For a server that has not answered yet, or lately: its address may be wrong, and the user is waiting.
constexpr Millis kPatienceWhenUnreachable = 2'000;
constexpr Millis kStallTimeout = 20'000;
// The server is silent while it copies an object or joins its parts.
constexpr Millis kSilentWorkTimeout = 300'000;
// What each request of cancelled work may take.
constexpr Millis kGrace = 2'000;

std::string Digest(const EVP_MD* kind, std::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, kind, nullptr);
  return {digest.begin(), digest.begin() + size};
}

bool TakesLong(const S3Request& request) { return request.result != nullptr && request.method != "GET"; }

HttpRequest ToHttp(const S3Request& request, const std::string& bucket_url, const std::string& region,
                   const std::optional<AwsKeys>& keys) {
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
  // A bucket with Object Lock takes no upload without it.
  if (request.method == "PUT" && request.result == nullptr)
    http.headers.emplace_back("Content-MD5", absl::Base64Escape(Digest(EVP_md5(), request.body)));
  if (!keys) return http;
  http.credentials = {keys->access_key, keys->secret_key, region, "s3"};
  http.headers.emplace_back("x-amz-content-sha256", absl::BytesToHexString(Digest(EVP_sha256(), request.body)));
  if (!keys->session_token.empty()) http.headers.emplace_back("x-amz-security-token", keys->session_token);
  return http;
}

bool Succeeded(const S3Request& request, const HttpResponse& response) {
  if (!response.ok() || request.result == nullptr) return response.ok();
  const pugi::xml_document answer = ParseXml(response.body);
  const pugi::xml_node root = answer.document_element();
  return std::string_view(root.name()) != "Error" && !root.child(request.result).text().empty();
}

// An answer that is no success.
struct Refusal {
  const S3Request& request;
  const HttpResponse& response;
  AwsError error = AwsError::In(response.body);

  bool IsUnsupported() const { return response.status == 501 || error.code == "NotImplemented"; }

  bool IsPassingTrouble() const {
    constexpr auto kStatuses = std::to_array({408, 409, 429});
    constexpr auto kCodes =
        std::to_array<std::string_view>({"RequestTimeout", "SlowDown", "BadDigest", "XAmzContentSHA256Mismatch"});
    if (IsUnsupported() || error.code.starts_with("NoSuch")) return false;
    // So answers a proxy that has lost its server. It says nothing of the object.
    if (response.status == 404) return error.code.empty() && !response.body.empty();
    return response.ok() || response.status >= 500 || std::ranges::count(kStatuses, response.status) > 0 ||
           std::ranges::count(kCodes, error.code) > 0;
  }

  // The answer to HEAD has no body that could say so.
  bool BlamesOldToken(const AwsKeys& keys) const {
    return error.code == "ExpiredToken" || error.code == "TokenRefreshRequired" ||
           (request.method == "HEAD" && response.status == 400 && !keys.session_token.empty());
  }

  Status ToStatus(const std::string& bucket_url, const std::optional<CredentialSource>& source) const {
    if (error.code == "NoSuchBucket") return FailedPrecondition("there is no such bucket at {}", bucket_url);
    if (response.status == 412) return absl::AbortedError("it was replaced meanwhile");
    if (response.status == 416) return absl::OutOfRangeError("it is shorter than expected");
    std::string reason = fmt::format("{} answered {}", bucket_url, error.Describe(response.status));
    if (error.code.empty() && (response.ok() || response.status == 404))
      reason += ", but not with a whole answer of S3";
    if (response.status == 401 || response.status == 403)
      reason += source ? "; check " + source->origin : "; the request had no credentials";
    if (IsPassingTrouble() || error.code == "RequestTimeTooSkewed" || error.code == "NoSuchUpload")
      return Unavailable("{}", reason);
    if (response.status == 404 || error.code == "NoSuchKey") return NotFound("No such object");
    return (IsUnsupported() ? Unsupported : FailedPrecondition)("{}", reason);
  }
};

// From half of `wait` to all of it, so that tasks which failed together do not return together.
Millis Jitter(Millis wait) {
  thread_local std::minstd_rand random(std::random_device{}());
  return std::uniform_int_distribution(wait / 2, wait)(random);
}

}  // namespace

StatusOr<HttpResponse> S3Client::Send(const S3Request& request) {
  const Millis start = SteadyMillis();
  const bool cleans_up = IsCancelled();
  const bool has_grace = start >= no_grace_until_;
  const CancelScope with_grace(CancelToken(), has_grace ? start + kGrace : start);
  StatusOr<HttpResponse> response = Repeat(request);
  if (response.ok()) return response;
  if (cleans_up && has_grace && (absl::IsCancelled(response.status()) || absl::IsUnavailable(response.status())))
    no_grace_until_ = SteadyMillis() + kGrace;
  return Annotate(response.status(), fmt::format("cannot {} '{}'", request.action, request.path.ToString()));
}

StatusOr<HttpResponse> S3Client::Repeat(const S3Request& request) {
  const Millis start = SteadyMillis();
  Millis wait = kFirstWait;
  for (int64_t retries = options().Integer(opt::kS3RetryLimit); !IsCancelled(); --retries) {
    const std::string region = RegionOf(request.path.bucket);
    Outcome outcome = SendOnce(request);
    if (!outcome.response.ok() && RegionOf(request.path.bucket) != region) outcome = SendOnce(request);
    if (!outcome.worth_repeating) return std::move(outcome.response);
    if (retries == 0 || (!reachable_ && SteadyMillis() - start >= kPatienceWhenUnreachable)) {
      reachable_ = false;
      return std::move(outcome.response);
    }
    LogInfo("cannot {} '{}': {}; trying again", request.action, request.path.ToString(),
            Message(outcome.response.status()));
    WEIR_RETURN_IF_ERROR(Pause(Jitter(wait)));
    wait = std::min(2 * wait, kLongestWait);
  }
  return Cancelled("the wait for the server was cancelled");
}

S3Client::Outcome S3Client::SendOnce(const S3Request& request) {
  const std::string region = RegionOf(request.path.bucket);
  const StatusOr<std::string> url = config_.BucketUrl(request.path.bucket, region);
  if (!url.ok()) return {url.status()};
  const StatusOr<std::optional<CredentialSource>> found = config_.FindCredentials();
  if (!found.ok()) return {found.status()};
  const std::optional<CredentialSource>& source = *found;
  std::optional<AwsKeys> keys;
  if (source) {
    StatusOr<AwsKeys> got = credentials_.Get(*source);
    if (!got.ok()) return {got.status(), absl::IsUnavailable(got.status())};
    keys = *std::move(got);
  }

  StatusOr<HttpResponse> response = http_.Send(ToHttp(request, *url, region, keys));
  if (!response.ok()) {
    return {Annotate(response.status(), "no answer from " + *url), absl::IsUnavailable(response.status())};
  }
  reachable_ = true;
  if (Succeeded(request, *response)) return {std::move(response)};

  const Refusal refusal{request, *response};
  std::string named(response->Header("x-amz-bucket-region"));
  if (named.empty()) named = refusal.error.region;
  if (!named.empty() && named != region && config_.BucketUrl(request.path.bucket, named).ok()) {
    const MutexLock lock(mutex_);
    regions_[request.path.bucket] = named;
  }
  const Status error = refusal.ToStatus(*url, source);
  if (!keys || !refusal.BlamesOldToken(*keys)) return {error, refusal.IsPassingTrouble()};
  credentials_.Discard(*keys);
  return {Unavailable("{}", Message(error)), /*worth_repeating=*/keys->expires != kMaxTime};
}

std::string S3Client::RegionOf(const std::string& bucket) {
  const MutexLock lock(mutex_);
  const auto found = regions_.find(bucket);
  return found == regions_.end() ? config_.Region() : found->second;
}

}  // namespace weir
