#include "common/storage/s3/s3_config.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "common/base/options/option_list.h"
#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/net/http/http_client.h"

namespace weir {
namespace {

bool HasOnly(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

// Whether no name can be put before the host.
bool IsAddressOrLocalhost(std::string_view authority) {
  const std::string_view host = authority.substr(0, authority.find_first_of(":/"));
  return host.starts_with('[') || host == "localhost" || HasOnly(host, "0123456789.");
}

// Whether it is S3 itself. Load balancers and machines that anyone may rent have names in Amazon's domain too.
bool IsAmazonS3(std::string_view host) {
  const auto drop = [&](std::string_view suffix) {
    if (!host.ends_with(suffix)) return false;
    host.remove_suffix(suffix.size());
    return true;
  };
  if (!drop(".amazonaws.com") && !drop(".amazonaws.com.cn")) return false;
  drop(".vpce");
  const auto last = [&] { return host.substr(host.rfind('.') + 1); };
  const auto names_s3 = [&] { return last() == "s3" || last().starts_with("s3-") || last().starts_with("s3express-"); };
  const bool ends_in_region = std::ranges::count(last(), '-') >= 2 && absl::ascii_isdigit(host.back());
  if (!names_s3() && ends_in_region) drop(fmt::format(".{}", last()));
  drop(".dualstack");
  return names_s3();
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
  std::string region = options_.Text(opt::kS3Region);
  if (region.empty()) region = AwsSettings().Get({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region");
  return region.empty() ? "us-east-1" : region;
}

std::string S3Config::CaFile() const {
  const std::string file = options_.Text(opt::kS3CaFile);
  return file.empty() ? AwsSettings().Get({"AWS_CA_BUNDLE"}, "ca_bundle") : file;
}

StatusOr<std::string> S3Config::Endpoint(const std::string& region) const {
  if (!std::ranges::all_of(region, [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; })) {
    return InvalidArgument("{} is not the name of a region, such as 'eu-west-1'", Quoted(region));
  }
  WEIR_ASSIGN_OR_RETURN(std::string endpoint, ResolveSecret(options_.Text(opt::kS3Endpoint)));
  if (endpoint.empty()) endpoint = AwsSettings().Endpoint("s3");
  if (endpoint.empty()) endpoint = AmazonHost("s3", region);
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
  return fmt::format("{}://{}", scheme, server);
}

StatusOr<std::string> S3Config::BucketUrl(const std::string& bucket, const std::string& region) const {
  WEIR_ASSIGN_OR_RETURN(std::string url, Endpoint(region));
  const size_t host = url.find("://") + 3;
  // A dot in the bucket would not match the server's certificate.
  const bool in_host = !options_.Switch(opt::kS3PathStyle) && !IsAddressOrLocalhost(url.substr(host)) &&
                       HasOnly(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-");
  return in_host ? url.insert(host, bucket + ".") : url + "/" + bucket;
}

StatusOr<std::optional<CredentialSource>> S3Config::FindCredentials() const {
  if (options_.Switch(opt::kS3Anonymous)) return std::nullopt;
  const std::string key_options = fmt::format("'{}' and '{}'", opt::kS3AccessKey.key, opt::kS3SecretKey.key);
  if (options_.Has(opt::kS3AccessKey) || options_.Has(opt::kS3SecretKey)) {
    AwsKeys keys;
    WEIR_ASSIGN_OR_RETURN(keys.access_key, ResolveSecret(options_.Text(opt::kS3AccessKey)));
    WEIR_ASSIGN_OR_RETURN(keys.secret_key, ResolveSecret(options_.Text(opt::kS3SecretKey)));
    WEIR_ASSIGN_OR_RETURN(keys.session_token, ResolveSecret(options_.Text(opt::kS3SessionToken)));
    return CredentialSource::OfKeys(std::move(keys), key_options);
  }
  const std::string region = Region();
  WEIR_ASSIGN_OR_RETURN(const std::string endpoint, Endpoint(region));
  const AwsSettings settings;
  StatusOr<CredentialSource> source = FindCredentialSource(settings, region, IsAmazonS3(UrlHost(endpoint)));
  if (!absl::IsNotFound(source.status())) return source;
  return FailedPrecondition(
      "there are no credentials for S3; give the coordinator and every worker {}, or AWS_ACCESS_KEY_ID and "
      "AWS_SECRET_ACCESS_KEY, or keys or a role in {}; {}",
      key_options, settings.Describe(settings.profile()), Message(source.status()));
}

}  // namespace weir
