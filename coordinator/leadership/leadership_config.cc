#include "coordinator/leadership/leadership_config.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/net/listening_socket.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

std::string_view WithoutSlashes(std::string_view text) { return text.substr(0, text.find_last_not_of('/') + 1); }

StatusOr<std::string> EndpointUrl(std::string_view text) {
  const std::string_view endpoint = WithoutSlashes(TrimSpace(text));
  if (endpoint.find('@') != std::string_view::npos) {
    return InvalidArgument("{} takes no user or password; set {} and {}", opt::kHaEndpoints.key, opt::kHaUser.key,
                           opt::kHaPassword.key);
  }
  const bool has_scheme = endpoint.starts_with("http://") || endpoint.starts_with("https://");
  const std::string address(has_scheme ? endpoint.substr(endpoint.find("//") + 2) : endpoint);
  if (address.find_first_of("/?# ") != std::string::npos || !ParseHostPort(address).ok()) {
    return InvalidArgument("{}: {} is not a URL such as http://127.0.0.1:2379", opt::kHaEndpoints.key, Quoted(text));
  }
  return has_scheme ? std::string(endpoint) : "http://" + address;
}

StatusOr<EtcdAccess> EtcdAccessOf(const Options& options) {
  for (const auto& [given, needed] : {std::pair(&opt::kHaUser, &opt::kHaPassword),
                                      {&opt::kHaPassword, &opt::kHaUser},
                                      {&opt::kHaKeyFile, &opt::kHaCertificateFile}}) {
    if (!options.Text(*given).empty() && options.Text(*needed).empty())
      return InvalidArgument("{} is set, so set {}", given->key, needed->key);
  }
  EtcdAccess access{.ca_file = options.Text(opt::kHaCaFile),
                    .certificate_file = options.Text(opt::kHaCertificateFile),
                    .key_file = options.Text(opt::kHaKeyFile),
                    .user = options.Text(opt::kHaUser),
                    .password = options.Text(opt::kHaPassword)};
  if (access.key_file.empty()) access.key_file = access.certificate_file;
  const std::string endpoints = options.Text(opt::kHaEndpoints);
  for (const std::string_view endpoint : SplitText(endpoints, ',')) {
    WEIR_ASSIGN_OR_RETURN(access.endpoints.emplace_back(), EndpointUrl(endpoint));
  }
  return access;
}

// Flink's ids may begin with a slash, as they are nodes of ZooKeeper.
StatusOr<std::string> ClusterIdOf(const Options& options) {
  constexpr size_t kLongestId = 128;
  std::string id = options.Text(opt::kHaClusterId);
  if (id.starts_with('/')) id.erase(0, 1);
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  if (id.empty() || id.size() > kLongestId || id[0] == '.' || !std::ranges::all_of(id, is_plain)) {
    return InvalidArgument("{}: {} is not up to {} letters, digits, '-', '_' and '.'", opt::kHaClusterId.key,
                           Quoted(id), kLongestId);
  }
  return id;
}

}  // namespace

StatusOr<std::optional<LeadershipConfig>> LeadershipConfig::From(const Options& options) {
  const bool elects = options.Text(opt::kHaType) == "etcd";
  // Several coordinators that each took itself for the only one would share no jobs.
  if (!options.Has(opt::kHaType) && options.Has(opt::kHaEndpoints))
    return InvalidArgument("{} is set, so set {} to etcd, or to none", opt::kHaEndpoints.key, opt::kHaType.key);
  if (!elects) return std::nullopt;
  for (const OptionSpec* needed : {&opt::kHaEndpoints, &opt::kHaStorageDir}) {
    if (options.Text(*needed).empty()) return InvalidArgument("{} is etcd, so set {}", opt::kHaType.key, needed->key);
  }
  LeadershipConfig config{.lease = options.Integer(opt::kHaLeaseDuration)};
  WEIR_ASSIGN_OR_RETURN(config.etcd, EtcdAccessOf(options));
  WEIR_ASSIGN_OR_RETURN(config.cluster_id, ClusterIdOf(options));
  const std::string storage = AbsolutePath(options.Text(opt::kHaStorageDir));
  config.home = fmt::format("{}/{}", WithoutSlashes(storage), config.cluster_id);
  if (const Status usable = FileSystem::For(config.home).status(); !usable.ok())
    return InvalidArgument("{}: {}", opt::kHaStorageDir.key, Message(usable));
  return config;
}

}  // namespace weir
