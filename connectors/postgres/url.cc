#include "connectors/postgres/url.h"

#include <algorithm>
#include <array>

#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/net/http/http_client.h"

namespace weir::jdbc {
namespace {

constexpr std::string_view kScheme = "jdbc:postgresql:";

using Renaming = std::pair<std::string_view, const char*>;
constexpr auto kSameMeaning = std::to_array<Renaming>({{"user", "user"},
                                                       {"password", "password"},
                                                       {"sslmode", "sslmode"},
                                                       {"sslcert", "sslcert"},
                                                       {"sslkey", "sslkey"},
                                                       {"sslpassword", "sslpassword"},
                                                       {"sslrootcert", "sslrootcert"},
                                                       {"channelBinding", "channel_binding"},
                                                       {"gssEncMode", "gssencmode"},
                                                       {"kerberosServerName", "krbsrvname"},
                                                       {"connectTimeout", "connect_timeout"},
                                                       {"ApplicationName", "application_name"},
                                                       {"options", "options"}});
constexpr auto kServerTypes = std::to_array<Renaming>({{"any", "any"},
                                                       {"primary", "read-write"},
                                                       {"master", "read-write"},
                                                       {"preferPrimary", "read-write"},
                                                       {"secondary", "read-only"},
                                                       {"slave", "read-only"},
                                                       {"preferSecondary", "prefer-standby"},
                                                       {"preferSlave", "prefer-standby"}});
// Ignoring one of these would weaken the connection, or lead it elsewhere.
constexpr auto kJavaClasses = std::to_array<std::string_view>(
    {"sslfactory", "sslhostnameverifier", "sslpasswordcallback", "socketFactory", "authenticationPluginClassName"});

// As the driver does, it takes '+' for a space.
StatusOr<std::string> Decoded(std::string_view text, bool resolves) {
  return resolves && HasSecretReference(text) ? ResolveSecret(text) : UrlUnescape(text);
}

Status ReadHosts(std::string_view list, ServerSettings& settings) {
  std::vector<std::string> hosts;
  std::vector<std::string> ports;
  for (const std::string_view address : SplitText(list, ',')) {
    const size_t colon = address.ends_with(']') ? std::string_view::npos : address.rfind(':');
    std::string_view host = address.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    const int64_t port = colon == std::string_view::npos ? 5432 : ToInteger(address.substr(colon + 1)).value_or(0);
    if (port < 1 || port > UINT16_MAX) return InvalidArgument("has a port that is not a number from 1 to 65535");
    hosts.emplace_back(host.empty() ? "localhost" : host);
    ports.push_back(std::to_string(port));
  }
  settings.values["host"] = JoinText(hosts, ",");
  settings.values["port"] = JoinText(ports, ",");
  return OkStatus();
}

Status ReadPlace(std::string_view place, ServerSettings& settings) {
  if (!place.starts_with(kScheme)) {
    return Unsupported("must begin with '{}', as no other database is supported", kScheme);
  }
  place.remove_prefix(kScheme.size());
  if (place.starts_with("//")) {
    if (place.find('@') != std::string_view::npos) {
      return InvalidArgument("may not hold a user before its host; set 'username' and 'password'");
    }
    const size_t end = std::min(place.find('/', 2), place.size());
    WEIR_RETURN_IF_ERROR(ReadHosts(place.substr(2, end - 2), settings));
    place.remove_prefix(end);
  }
  if (place.starts_with('/')) place.remove_prefix(1);
  settings.values["dbname"] = UrlUnescape(place);
  return OkStatus();
}

// For the server's command line, where a backslash escapes.
std::string AsOneArgument(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\\' || static_cast<unsigned char>(c) <= ' ') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

Status ApplyParameters(std::map<std::string, std::string> given, ServerSettings& settings) {
  const auto take = [&](std::string_view name) {
    auto node = given.extract(std::string(name));
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  };
  if (const auto tls = take("ssl"); tls && !EqualsIgnoreCase(*tls, "false")) settings.values["sslmode"] = "verify-full";
  for (const auto& [name, keyword] : kSameMeaning) {
    if (auto value = take(name)) settings.values[keyword] = *std::move(value);
  }
  if (given.contains("sslfactory") && given["sslfactory"] == "org.postgresql.ssl.NonValidatingFactory") {
    take("sslfactory");
    if (settings.values["sslmode"].starts_with("verify-")) settings.values["sslmode"] = "require";
  }
  if (const auto schema = take("currentSchema")) {
    settings.values["options"] += " -c search_path=" + AsOneArgument(*schema);
  }
  if (const auto type = take("targetServerType")) {
    const auto known = std::ranges::find(kServerTypes, *type, &Renaming::first);
    if (known == kServerTypes.end()) {
      return InvalidArgument(
          "must have any, primary, preferPrimary, secondary or preferSecondary as its targetServerType");
    }
    settings.values["target_session_attrs"] = known->second;
    settings.settles_for_any_server = *type == "preferPrimary";
  }
  if (const auto text = take("socketTimeout")) {
    const int64_t seconds = ToInteger(*text).value_or(-1);
    if (seconds < 0 || seconds > INT32_MAX) return InvalidArgument("must have seconds as its socketTimeout");
    settings.silence_limit = seconds * 1000;
  }
  // Text is always given the column's type, and the socket always probed.
  take("stringtype");
  take("tcpKeepAlive");
  for (const auto& [name, value] : given) {
    if (std::ranges::count(kJavaClasses, name) > 0) {
      return Unsupported("names a Java class as its {}, which is not supported; use sslmode and sslrootcert", name);
    }
    settings.ignored.push_back(name);
  }
  return OkStatus();
}

}  // namespace

StatusOr<ServerSettings> ParseUrl(std::string_view url) {
  // A secret that stands for one value is not split or decoded. One that stands for the whole URL is.
  const bool by_parts = url.starts_with("jdbc:");
  WEIR_ASSIGN_OR_RETURN(const std::string whole, by_parts ? std::string(url) : ResolveSecret(url));
  const size_t query = std::min(whole.find('?'), whole.size());
  WEIR_ASSIGN_OR_RETURN(const std::string place,
                        by_parts ? ResolveSecret(whole.substr(0, query)) : whole.substr(0, query));
  ServerSettings settings = {.values = {{"host", "localhost"},
                                        {"port", "5432"},
                                        {"application_name", "weir"},
                                        {"client_encoding", "UTF8"},
                                        {"gssencmode", "disable"},
                                        {"connect_timeout", "5"},
                                        {"keepalives_idle", "10"},
                                        {"keepalives_interval", "5"},
                                        {"keepalives_count", "4"},
                                        {"tcp_user_timeout", "60000"}}};
  WEIR_RETURN_IF_ERROR(ReadPlace(place, settings));

  std::map<std::string, std::string> parameters;
  for (const std::string_view pair :
       SplitText(std::string_view(whole).substr(std::min(query + 1, whole.size())), '&')) {
    if (pair.empty()) continue;
    const size_t equals = std::min(pair.find('='), pair.size());
    WEIR_ASSIGN_OR_RETURN(parameters[std::string(pair.substr(0, equals))],
                          Decoded(pair.substr(std::min(equals + 1, pair.size())), by_parts));
  }
  WEIR_RETURN_IF_ERROR(ApplyParameters(std::move(parameters), settings));
  return settings;
}

}  // namespace weir::jdbc
