// Who may call this process, and how it proves itself to others. docs/security.md has the rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/options/options.h"
#include "common/base/status.h"

namespace weir {

// Every daemon's certificate bears this name, and Weir's programs check it in place of the host's. So
// machines can come and go, and change their addresses, with no new certificate.
inline constexpr const char* kDaemonName = "weir-daemon";

enum class Rights : uint8_t { kNone, kRead, kAll };

// The files of one directory, whose names are those of a Kubernetes TLS secret.
struct Credentials {
  enum class Use : uint8_t { kCalling, kServing };

  // InvalidArgument names the file that is missing or does not fit the others.
  static StatusOr<Credentials> Load(const std::string& directory, Use use);
  // Makes `directory`, for this user alone.
  Status Save(const std::string& directory) const;

  // It takes as long however much of a token is right.
  Rights RightsOf(std::string_view shown_token) const;

  // In PEM. One who only calls may lack the last two.
  std::string authority;
  std::string certificate;
  std::string key;
  std::string token;
  // Empty if there is none.
  std::string read_only_token;
};

struct Security {
  // Sets what Current gives. Call it before any thread is started, after which any thread may read it.
  static Status Configure(const Options& options, Credentials::Use use);
  static const Security& Current();

  // Whether rights rest on which user of this machine a peer is.
  bool checks_users() const { return !credentials && !insecure; }

  std::optional<Credentials> credentials;
  bool mutual = false;
  bool insecure = false;
  std::vector<std::string> allowed_hosts;
  size_t max_connections = 256;
};

// How long a new connection may take to say who it is.
inline constexpr int kHandshakeSeconds = 10;

}  // namespace weir
