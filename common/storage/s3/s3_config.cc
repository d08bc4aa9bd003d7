#include "common/storage/s3/s3_config.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "common/base/http_client.h"
#include "common/base/option_list.h"
#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/storage/local_file_system.h"

namespace weir {
namespace {

// The first that is set and not empty.
std::string FromEnvironment(std::initializer_list<const char*> names, std::string fallback = "") {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

bool HasOnly(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

// Whether no name can be put before the host.
bool IsAddressOrLocalhost(std::string_view authority) {
  const std::string_view host = authority.substr(0, authority.find_first_of(":/"));
  return host.starts_with('[') || host == "localhost" || HasOnly(host, "0123456789.");
}

S3Credentials ReadProfile(std::string_view file, std::string_view profile) {
  S3Credentials credentials;
  bool inside = false;
  for (std::string_view line : SplitText(file, '\n')) {
    line = TrimSpace(line);
    if (line.starts_with('[')) inside = TrimSpace(line.substr(1, line.find(']') - 1)) == profile;
    const size_t equals = line.find('=');
    if (!inside || equals == std::string_view::npos) continue;
    const std::string name = ToLower(TrimSpace(line.substr(0, equals)));
    const std::string_view value = TrimSpace(line.substr(equals + 1));
    if (name == "aws_access_key_id") credentials.access_key = value;
    if (name == "aws_secret_access_key") credentials.secret_key = value;
    if (name == "aws_session_token") credentials.session_token = value;
  }
  return credentials;
}

StatusOr<S3Credentials> FromSharedFile() {
  const std::string path =
      FromEnvironment({"AWS_SHARED_CREDENTIALS_FILE"}, FromEnvironment({"HOME"}) + "/.aws/credentials");
  const std::string profile = FromEnvironment({"AWS_PROFILE"}, "default");
  const StatusOr<std::string> file = LocalFiles().ReadAll(path);
  if (!file.ok() && !absl::IsNotFound(file.status())) return FailedPrecondition("{}", Message(file.status()));
  S3Credentials credentials = ReadProfile(file.value_or(""), profile);
  credentials.origin = fmt::format("the profile {} of '{}'", Quoted(profile), path);
  if (!credentials.access_key.empty() || !credentials.secret_key.empty()) return credentials;
  return FailedPrecondition(
      "there are no credentials for S3; give the coordinator and every worker '{}' and '{}', or AWS_ACCESS_KEY_ID and "
      "AWS_SECRET_ACCESS_KEY, or keys in {}",
      opt::kS3AccessKey.key, opt::kS3SecretKey.key, credentials.origin);
}

StatusOr<S3Credentials> FindCredentials(const Options& options) {
  S3Credentials credentials;
  if (options.Has(opt::kS3AccessKey) || options.Has(opt::kS3SecretKey)) {
    WEIR_ASSIGN_OR_RETURN(credentials.access_key, ResolveSecret(options.Text(opt::kS3AccessKey)));
    WEIR_ASSIGN_OR_RETURN(credentials.secret_key, ResolveSecret(options.Text(opt::kS3SecretKey)));
    WEIR_ASSIGN_OR_RETURN(credentials.session_token, ResolveSecret(options.Text(opt::kS3SessionToken)));
    credentials.origin = fmt::format("'{}' and '{}'", opt::kS3AccessKey.key, opt::kS3SecretKey.key);
    return credentials;
  }
  credentials = {.access_key = FromEnvironment({"AWS_ACCESS_KEY_ID"}),
                 .secret_key = FromEnvironment({"AWS_SECRET_ACCESS_KEY"}),
                 .session_token = FromEnvironment({"AWS_SESSION_TOKEN"}),
                 .origin = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"};
  if (credentials.access_key.empty() && credentials.secret_key.empty()) return FromSharedFile();
  return credentials;
}

}  // namespace

bool IsS3Path(std::string_view path) {
  return path.starts_with("s3://") || path.starts_with("s3a://") || path.starts_with("s3p://");
}

StatusOr<S3Path> S3Path::Parse(std::string_view path) {
  const size_t colon = path.find(':');
  const std::string_view rest = path.substr(colon + 3);
  S3Path parsed = {std::string(path.substr(0, colon)), std::string(rest.substr(0, rest.find('/')))};
  const auto fits_bucket = [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_'; };
  if (parsed.bucket.empty() || parsed.bucket.starts_with('.') || !std::ranges::all_of(parsed.bucket, fits_bucket)) {
    return InvalidArgument("the path {} names no bucket; write s3://BUCKET/KEY, and give the server as '{}'",
                           Quoted(HidePasswords(path)), opt::kS3Endpoint.key);
  }
  for (const std::string_view name : SplitText(rest.substr(parsed.bucket.size()), '/')) {
    if (name == "." || name == "..") return InvalidArgument("the path {} may not hold '{}'", Quoted(path), name);
    if (!name.empty()) parsed.key = parsed.prefix().append(name);
  }
  return parsed;
}

std::string S3Path::ToString() const { return fmt::format("{}://{}/{}", scheme, bucket, key); }

std::string S3Path::EscapedKey() const {
  std::vector<std::string> names;
  for (const std::string_view name : SplitText(key, '/')) names.push_back(UrlEscape(name));
  return JoinText(names, "/");
}

std::string S3Config::Region() const {
  const std::string region = options_.Text(opt::kS3Region);
  return region.empty() ? FromEnvironment({"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1") : region;
}

std::string S3Config::CaFile() const {
  const std::string file = options_.Text(opt::kS3CaFile);
  return file.empty() ? FromEnvironment({"AWS_CA_BUNDLE"}) : file;
}

StatusOr<std::string> S3Config::BucketUrl(const std::string& bucket, const std::string& region) const {
  if (!std::ranges::all_of(region, [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; })) {
    return InvalidArgument("{} is not the name of a region, such as 'eu-west-1'", Quoted(region));
  }
  WEIR_ASSIGN_OR_RETURN(std::string endpoint, ResolveSecret(options_.Text(opt::kS3Endpoint)));
  if (endpoint.empty()) {
    endpoint = FromEnvironment({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"},
                               fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : ""));
  }
  std::string scheme = options_.Switch(opt::kS3Tls) ? "https" : "http";
  std::string_view server = endpoint;
  if (const size_t end = server.find("://"); end != std::string_view::npos) {
    scheme = ToLower(server.substr(0, end));
    server.remove_prefix(end + 3);
  }
  while (server.ends_with('/')) server.remove_suffix(1);
  if ((scheme != "http" && scheme != "https") || server.empty() || server.find_first_of("@?# ") != std::string::npos) {
    return InvalidArgument("the S3 endpoint {} is not of the form https://HOST:PORT", Quoted(HidePasswords(endpoint)));
  }
  // A dot in the bucket would not match the server's certificate.
  const bool in_host = !options_.Switch(opt::kS3PathStyle) && !IsAddressOrLocalhost(server) &&
                       HasOnly(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-");
  return in_host ? fmt::format("{}://{}.{}", scheme, bucket, server)
                 : fmt::format("{}://{}/{}", scheme, server, bucket);
}

StatusOr<std::optional<S3Credentials>> S3Config::Credentials() const {
  if (options_.Switch(opt::kS3Anonymous)) return std::nullopt;
  WEIR_ASSIGN_OR_RETURN(S3Credentials credentials, FindCredentials(options_));
  if (credentials.access_key.empty() || credentials.secret_key.empty()) {
    return FailedPrecondition("the {} key for S3 is missing from {}",
                              credentials.access_key.empty() ? "access" : "secret", credentials.origin);
  }
  return credentials;
}

}  // namespace weir
