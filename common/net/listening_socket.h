// The one way in which a Weir program opens a port.
#pragma once

#include <string>
#include <utility>

#include "common/base/status.h"

namespace weir {

struct HostPort {
  std::string host;
  int port = 0;

  // Without the brackets of an IPv6 address.
  std::string bare_host() const { return host.starts_with('[') ? host.substr(1, host.size() - 2) : host; }
};

// Parses "HOST:PORT". An IPv6 host keeps its brackets.
StatusOr<HostPort> ParseHostPort(const std::string& address);

// A TCP socket that listens, and does not block. It owns its descriptor until Release.
class ListeningSocket {
 public:
  // `address` is HOST:PORT, where port 0 picks a free one. InvalidArgument if it is beyond loopback and the
  // process's Security does not allow that. Unavailable if it cannot be bound.
  static StatusOr<ListeningSocket> Open(const std::string& address);
  ListeningSocket(ListeningSocket&& other) noexcept
      : descriptor_(other.Release()), family_(other.family_), address_(std::move(other.address_)) {}
  ListeningSocket& operator=(ListeningSocket&& other) = delete;
  ~ListeningSocket();

  int descriptor() const { return descriptor_; }
  // AF_INET or AF_INET6.
  int family() const { return family_; }
  // With the port that was bound.
  const std::string& address() const { return address_; }
  // The caller is to close it.
  int Release() { return std::exchange(descriptor_, -1); }

 private:
  ListeningSocket(int descriptor, int family) : descriptor_(descriptor), family_(family) {}

  int descriptor_;
  int family_;
  std::string address_;
};

// Logs a warning, unless this did so in the last few seconds: strangers must not be able to fill the disk.
void WarnOfRefusal(const std::string& address, std::string_view reason);

}  // namespace weir
