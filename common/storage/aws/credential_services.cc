#include "common/storage/aws/credential_services.h"

#include <absl/time/time.h>
#include <simdjson.h>

#include <algorithm>
#include <array>

#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/storage/aws/aws_xml.h"

namespace weir {
namespace {

constexpr Millis kStsTimeout = 15'000;
constexpr Millis kContainerTimeout = 5'000;
// Off EC2 nothing answers, and the user is waiting.
constexpr Millis kInstanceTimeout = 2'000;

StatusOr<AwsKeys> WholeKeys(AwsKeys keys, const std::string& expiration, std::string_view service) {
  absl::Time expires = absl::InfiniteFuture();
  if (keys.access_key.empty() || keys.secret_key.empty() ||
      (!expiration.empty() && !absl::ParseTime(absl::RFC3339_full, expiration, &expires, nullptr))) {
    return Unavailable("the answer of {} holds no whole credentials", service);
  }
  keys.expires = absl::ToUnixMillis(expires);
  return keys;
}

StatusOr<AwsKeys> KeysInJson(const std::string& body, std::string_view service) {
  simdjson::dom::parser parser;
  const auto json = parser.parse(body);
  const auto field = [&](const char* name) {
    std::string_view text;
    return json[name].get(text) == simdjson::SUCCESS ? std::string(text) : std::string();
  };
  if (const std::string code = field("Code"); !code.empty() && code != "Success")
    return Unavailable("{} answered {}: {}", service, Quoted(code), field("Message").substr(0, 300));
  return WholeKeys({field("AccessKeyId"), field("SecretAccessKey"), field("Token")}, field("Expiration"), service);
}

// It is read for each use, as its issuer replaces it.
StatusOr<std::string> ReadToken(const std::string& path) {
  const StatusOr<std::string> token = ReadSecretFile(path);
  if (!token.ok()) return Annotate(token.status(), "no token");
  return std::string(TrimSpace(*token));
}

class KeyFetcher {
 public:
  KeyFetcher(const CredentialSource& source, HttpClient& http) : source_(source), http_(http) {}

  StatusOr<AwsKeys> operator()(const AwsKeys& keys) const { return keys; }

  StatusOr<AwsKeys> operator()(const WebIdentity& identity) const {
    WEIR_ASSIGN_OR_RETURN(const std::string token, ReadToken(identity.token_file));
    return AskSts("AssumeRoleWithWebIdentity", identity.role, "&WebIdentityToken=" + UrlEscape(token), {});
  }

  StatusOr<AwsKeys> operator()(const ContainerService& container) const {
    std::string token = container.token;
    if (!container.token_file.empty()) {
      WEIR_ASSIGN_OR_RETURN(token, ReadToken(container.token_file));
    }
    HttpRequest request = {.url = container.url, .timeout = kContainerTimeout};
    if (!token.empty()) request.headers.emplace_back("Authorization", token);
    // The URL's path is a secret on ECS.
    const std::string service = "the container's credentials service at " + UrlHost(container.url);
    WEIR_ASSIGN_OR_RETURN(const std::string body, BodyOf(Send(request, service), service));
    return KeysInJson(body, service);
  }

  StatusOr<AwsKeys> operator()(const InstanceService& instance) const {
    const std::string service = "the instance's metadata service at " + HidePasswords(instance.url);
    const StatusOr<std::string> token = BodyOf(Send({.method = "PUT",
                                                     .url = instance.url + "/latest/api/token",
                                                     .headers = {{"X-aws-ec2-metadata-token-ttl-seconds", "300"}},
                                                     .timeout = kInstanceTimeout},
                                                    service),
                                               service);
    // An older service gives no token, and a newer one's does not reach a container that is a hop too far away.
    if (!token.ok() && instance.needs_token) return token.status();
    HttpRequest request = {.url = instance.url + "/latest/meta-data/iam/security-credentials/",
                           .timeout = kInstanceTimeout};
    if (token.ok()) request.headers.emplace_back("X-aws-ec2-metadata-token", *token);
    const StatusOr<HttpResponse> roles = Send(request, service);
    if (roles.ok() && roles->status == 401 && !token.ok()) return token.status();
    if (roles.ok() && roles->status == 404)
      return FailedPrecondition("{} knows no role; attach one to the instance", service);
    WEIR_ASSIGN_OR_RETURN(const std::string names, BodyOf(roles, service));
    request.url += TrimSpace(std::string_view(names).substr(0, names.find('\n')));
    WEIR_ASSIGN_OR_RETURN(const std::string body, BodyOf(Send(request, service), service));
    return KeysInJson(body, service);
  }

  StatusOr<AwsKeys> Assume(const AwsRole& role, const AwsKeys& keys) const {
    HttpRequest signing = {.credentials = HttpCredentials{keys.access_key, keys.secret_key, source_.sts_region, "sts"}};
    if (!keys.session_token.empty()) signing.headers.emplace_back("x-amz-security-token", keys.session_token);
    return AskSts("AssumeRole", role, role.external_id.empty() ? "" : "&ExternalId=" + UrlEscape(role.external_id),
                  std::move(signing));
  }

 private:
  StatusOr<HttpResponse> Send(const HttpRequest& request, const std::string& service) const {
    StatusOr<HttpResponse> response = http_.Send(request);
    return response.ok() ? std::move(response) : Annotate(response.status(), "no answer from " + service);
  }

  static StatusOr<std::string> BodyOf(const StatusOr<HttpResponse>& response, const std::string& service) {
    WEIR_RETURN_IF_ERROR(response.status());
    if (response->ok()) return response->body;
    // An agent that has just started may not know its container yet, and a token may be about to be replaced.
    constexpr auto kPassingCodes = std::to_array<std::string_view>(
        {"Throttling", "IDPCommunicationError", "InvalidIdentityToken", "ExpiredToken", "ExpiredTokenException"});
    const AwsError error = AwsError::In(response->body);
    const bool may_pass = response->status >= 500 || response->status == 429 || response->status == 408 ||
                          (error.code.empty() ? response->status != 401 && response->status != 403
                                              : std::ranges::count(kPassingCodes, error.code) > 0);
    return (may_pass ? Unavailable : FailedPrecondition)("{} answered {}", service, error.Describe(response->status));
  }

  StatusOr<AwsKeys> AskSts(const std::string& action, const AwsRole& role, const std::string& more_fields,
                           HttpRequest request) const {
    const std::string session = role.session_name.empty() ? "weir-" + RandomHex(12) : role.session_name;
    std::string form = fmt::format("Action={}&Version=2011-06-15&RoleArn={}&RoleSessionName={}{}", action,
                                   UrlEscape(role.arn), UrlEscape(session), more_fields);
    if (!role.duration_seconds.empty()) form += "&DurationSeconds=" + UrlEscape(role.duration_seconds);
    request.method = "POST";
    request.url = source_.sts_url;
    request.headers.emplace_back("Content-Type", "application/x-www-form-urlencoded");
    request.body = form;
    request.timeout = kStsTimeout;
    const std::string service = "STS at " + HidePasswords(source_.sts_url);
    WEIR_ASSIGN_OR_RETURN(const std::string body, BodyOf(Send(request, service), service));
    const pugi::xml_document answer = ParseXml(body);
    const pugi::xml_node keys = answer.document_element().child((action + "Result").c_str()).child("Credentials");
    return WholeKeys(
        {keys.child_value("AccessKeyId"), keys.child_value("SecretAccessKey"), keys.child_value("SessionToken")},
        keys.child_value("Expiration"), service);
  }

  const CredentialSource& source_;
  HttpClient& http_;
};

}  // namespace

StatusOr<AwsKeys> FetchKeys(const CredentialSource& source, HttpClient& http) {
  const KeyFetcher fetcher(source, http);
  StatusOr<AwsKeys> keys = std::visit(fetcher, source.first);
  for (const AwsRole& role : source.roles) {
    if (keys.ok()) keys = fetcher.Assume(role, *keys);
  }
  if (keys.ok()) return keys;
  // A missing token file must not pass for a missing object.
  const Status error =
      absl::IsNotFound(keys.status()) ? FailedPrecondition("{}", Message(keys.status())) : keys.status();
  return Annotate(error, "there are no credentials for S3 from " + source.origin);
}

}  // namespace weir
