#include "common/storage/aws/credential_source.h"

#include <arpa/inet.h>

#include <set>

#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/net/http/http_client.h"

namespace weir {
namespace {

// Whether a token and keys may travel to and from it.
bool IsSafeContainerUrl(const std::string& url) {
  const std::string host = UrlHost(url);
  in_addr address{};
  const bool is_loopback = inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == 127;
  return url.starts_with("https://") || is_loopback || host == "localhost" || host == "[::1]" ||
         host == "169.254.170.2" || host == "169.254.170.23" || host == "[fd00:ec2::23]";
}

// Each method gives NotFound if its source is not set up.
class SourceFinder {
 public:
  SourceFinder(const AwsSettings& settings, bool for_amazon) : settings_(settings), for_amazon_(for_amazon) {}

  StatusOr<CredentialSource> Find() {
    StatusOr<CredentialSource> source = InEnvironment();
    const auto lacking = [&] { return absl::IsNotFound(source.status()); };
    if (lacking() && AssumesRole(settings_.profile())) source = InProfile(settings_.profile());
    if (lacking()) source = OfWebIdentityVariables();
    if (lacking()) source = InProfile(settings_.profile());
    if (lacking() && settings_.profile() != "default" && !settings_.HasProfile(settings_.profile())) {
      return FailedPrecondition("{} does not exist; check AWS_PROFILE", settings_.Describe(settings_.profile()));
    }
    if (lacking()) source = OfContainer();
    if (lacking()) source = OfInstance();
    return source;
  }

 private:
  static StatusOr<CredentialSource> KeysIfAny(AwsKeys keys, std::string origin) {
    if (keys.access_key.empty() && keys.secret_key.empty()) return NotFound("there are no keys in {}", origin);
    return CredentialSource::OfKeys(std::move(keys), std::move(origin));
  }

  static StatusOr<CredentialSource> InEnvironment() {
    return KeysIfAny({FromEnvironment({"AWS_ACCESS_KEY_ID"}), FromEnvironment({"AWS_SECRET_ACCESS_KEY"}),
                      FromEnvironment({"AWS_SESSION_TOKEN"})},
                     "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }

  StatusOr<CredentialSource> OfWebIdentityVariables() const {
    WebIdentity identity = {.token_file = FromEnvironment({"AWS_WEB_IDENTITY_TOKEN_FILE"}),
                            .role = {.arn = settings_.Get({"AWS_ROLE_ARN"}, "role_arn"),
                                     .session_name = settings_.Get({"AWS_ROLE_SESSION_NAME"}, "role_session_name")}};
    if (identity.token_file.empty()) return NotFound("there is no web identity");
    if (identity.role.arn.empty())
      return FailedPrecondition("AWS_WEB_IDENTITY_TOKEN_FILE is set, so set AWS_ROLE_ARN to the role that it is for");
    std::string origin = fmt::format("the role '{}' of AWS_ROLE_ARN", identity.role.arn);
    return CredentialSource{std::move(identity), std::move(origin)};
  }

  static StatusOr<CredentialSource> OfContainer() {
    const std::string relative = FromEnvironment({"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"});
    const std::string url =
        relative.empty() ? FromEnvironment({"AWS_CONTAINER_CREDENTIALS_FULL_URI"}) : "http://169.254.170.2" + relative;
    if (url.empty())
      return NotFound("neither AWS_CONTAINER_CREDENTIALS_RELATIVE_URI nor AWS_CONTAINER_CREDENTIALS_FULL_URI is set");
    if (!IsSafeContainerUrl(url)) {
      return FailedPrecondition(
          "the container's credentials cannot come from {}; AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, "
          "loopback, or the address of ECS or EKS",
          Quoted(HidePasswords(url)));
    }
    return CredentialSource{ContainerService{url, FromEnvironment({"AWS_CONTAINER_AUTHORIZATION_TOKEN"}),
                                             FromEnvironment({"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"})},
                            "the container's role"};
  }

  StatusOr<CredentialSource> OfInstance() const {
    if (EqualsIgnoreCase(FromEnvironment({"AWS_EC2_METADATA_DISABLED"}), "true"))
      return NotFound("AWS_EC2_METADATA_DISABLED rules out the instance's role");
    std::string url = settings_.Get({"AWS_EC2_METADATA_SERVICE_ENDPOINT"}, "ec2_metadata_service_endpoint");
    if (url.empty() && !for_amazon_) {
      return NotFound(
          "the instance's role serves only Amazon's own endpoints, unless AWS_EC2_METADATA_SERVICE_ENDPOINT is set");
    }
    if (url.empty()) {
      const std::string mode =
          settings_.Get({"AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"}, "ec2_metadata_service_endpoint_mode");
      url = EqualsIgnoreCase(mode, "IPv6") ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
    }
    while (url.ends_with('/')) url.pop_back();
    const std::string v1_disabled = settings_.Get({"AWS_EC2_METADATA_V1_DISABLED"}, "ec2_metadata_v1_disabled");
    return CredentialSource{InstanceService{url, EqualsIgnoreCase(v1_disabled, "true")}, "the instance's role"};
  }

  bool Has(const std::string& profile, const std::string& key) const {
    return !settings_.OfProfile(profile, key).empty();
  }

  // With the keys of another source. A role without one is left for a web identity.
  bool AssumesRole(const std::string& profile) const {
    return Has(profile, "role_arn") && (Has(profile, "source_profile") || Has(profile, "credential_source"));
  }

  Status Refuse(const std::string& profile, std::initializer_list<const char*> keys) const {
    for (const char* key : keys) {
      if (!Has(profile, key)) continue;
      return Unsupported("'{}' in {} is not supported; get keys with `aws configure export-credentials`", key,
                         settings_.Describe(profile));
    }
    return OkStatus();
  }

  StatusOr<CredentialSource> InProfile(const std::string& profile) {
    const auto get = [&](const std::string& key) { return settings_.OfProfile(profile, key); };
    StatusOr<CredentialSource> keys =
        KeysIfAny({get("aws_access_key_id"), get("aws_secret_access_key"), get("aws_session_token")},
                  settings_.Describe(profile));
    // A profile that is the source of a role, even of its own, gives its keys if it has any.
    if (!role_profiles_.empty() && !absl::IsNotFound(keys.status())) return keys;
    const AwsRole role = {get("role_arn"), get("role_session_name"), get("external_id"), get("duration_seconds")};
    if (role.arn.empty()) {
      if (Has(profile, "web_identity_token_file"))
        return FailedPrecondition("{} has a web identity, so give it 'role_arn'", settings_.Describe(profile));
      if (absl::IsNotFound(keys.status()))
        WEIR_RETURN_IF_ERROR(Refuse(profile, {"credential_process", "sso_session", "sso_start_url", "login_session"}));
      return keys;
    }
    WEIR_RETURN_IF_ERROR(Refuse(profile, {"mfa_serial"}));
    const std::string origin = fmt::format("the role '{}' in {}", role.arn, settings_.Describe(profile));
    if (Has(profile, "web_identity_token_file"))
      return CredentialSource{WebIdentity{get("web_identity_token_file"), role}, origin};
    if (!role_profiles_.insert(profile).second) return FailedPrecondition("{} is its own source", origin);
    StatusOr<CredentialSource> source = SourceOfRole(profile);
    if (absl::IsNotFound(source.status()))
      return FailedPrecondition("{} has no source: {}", origin, Message(source.status()));
    if (!source.ok()) return source;
    source->roles.push_back(role);
    source->origin = origin;
    return source;
  }

  StatusOr<CredentialSource> SourceOfRole(const std::string& profile) {
    const std::string other = settings_.OfProfile(profile, "source_profile");
    const std::string named = ToLower(settings_.OfProfile(profile, "credential_source"));
    if (!other.empty() && named.empty()) return InProfile(other);
    if (other.empty() && named == "environment") return InEnvironment();
    if (other.empty() && named == "ecscontainer") return OfContainer();
    if (other.empty() && named == "ec2instancemetadata") return OfInstance();
    return NotFound(
        "give it either 'source_profile', or a 'credential_source' of Environment, EcsContainer or "
        "Ec2InstanceMetadata");
  }

  const AwsSettings& settings_;
  const bool for_amazon_;
  // Those whose source is being looked for.
  std::set<std::string> role_profiles_;
};

}  // namespace

StatusOr<CredentialSource> CredentialSource::OfKeys(AwsKeys keys, std::string origin) {
  if (keys.access_key.empty() || keys.secret_key.empty()) {
    return FailedPrecondition("the {} key for S3 is missing from {}", keys.access_key.empty() ? "access" : "secret",
                              origin);
  }
  return CredentialSource{std::move(keys), std::move(origin)};
}

StatusOr<CredentialSource> FindCredentialSource(const AwsSettings& settings, const std::string& region,
                                                bool for_amazon) {
  WEIR_ASSIGN_OR_RETURN(CredentialSource source, SourceFinder(settings, for_amazon).Find());
  source.sts_url = settings.Endpoint("sts");
  if (source.sts_url.empty()) source.sts_url = "https://" + AmazonHost("sts", region);
  source.sts_region = region;
  return source;
}

}  // namespace weir
