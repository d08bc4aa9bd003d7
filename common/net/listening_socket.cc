#include "common/net/listening_socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <memory>
#include <system_error>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/strings.h"
#include "common/net/security.h"

namespace weir {
namespace {

bool IsLoopback(const addrinfo& address) {
  if (address.ai_family == AF_INET)
    return ntohl(reinterpret_cast<const sockaddr_in*>(address.ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address.ai_addr)->sin6_addr);
}

const addrinfo& PreferIpv4(const addrinfo* first) {
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    if (each->ai_family == AF_INET) return *each;
  }
  return *first;
}

int PortOf(int descriptor) {
  // Both families have their port in the same place.
  sockaddr_in6 bound{};
  socklen_t size = sizeof(bound);
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&bound), &size);
  return ntohs(bound.sin6_port);
}

}  // namespace

StatusOr<HostPort> ParseHostPort(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon != std::string::npos && colon > 0) {
    const std::optional<int64_t> port = ToInteger(std::string_view(address).substr(colon + 1));
    if (port && *port >= 0 && *port <= UINT16_MAX) return HostPort{address.substr(0, colon), static_cast<int>(*port)};
  }
  return InvalidArgument("{} is not an address: write HOST:PORT, such as 127.0.0.1:6123", Quoted(address));
}

StatusOr<ListeningSocket> ListeningSocket::Open(const std::string& address) {
  WEIR_ASSIGN_OR_RETURN(const HostPort wanted, ParseHostPort(address));
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(wanted.bare_host().c_str(), std::to_string(wanted.port).c_str(), &hints, &found))
    return Unavailable("cannot listen on {}: {}", address, gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  const addrinfo& chosen = PreferIpv4(found);
  if (!IsLoopback(chosen) && Security::Current().checks_users()) {
    return InvalidArgument(
        "{} is beyond loopback, and anyone who reaches a Weir cluster can run code on it: make credentials with `weir "
        "credentials DIR` and pass --credentials DIR/daemon, or pass --insecure on a network that you trust",
        address);
  }

  ListeningSocket opened(socket(chosen.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), chosen.ai_family);
  const int on = 1;
  const int off = 0;
  if (chosen.ai_family == AF_INET6) setsockopt(opened.descriptor_, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
  if (opened.descriptor_ < 0 || setsockopt(opened.descriptor_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(opened.descriptor_, chosen.ai_addr, chosen.ai_addrlen) != 0 || listen(opened.descriptor_, SOMAXCONN) != 0) {
    std::string reason = std::generic_category().message(errno);
    if (errno == EADDRINUSE) reason = "the port is in use";
    if (errno == EADDRNOTAVAIL) reason = "the host is not this machine";
    return Unavailable("cannot listen on {}: {}", address, reason);
  }
  opened.address_ = fmt::format("{}:{}", wanted.host, PortOf(opened.descriptor_));
  return opened;
}

ListeningSocket::~ListeningSocket() {
  if (descriptor_ >= 0) close(descriptor_);
}

void WarnOfRefusal(const std::string& address, std::string_view reason) {
  constexpr Millis kQuietTime = 5000;
  static std::atomic<Millis> quiet_until = kMinTime;
  const Millis now = SteadyMillis();
  Millis known = quiet_until;
  if (now >= known && quiet_until.compare_exchange_strong(known, now + kQuietTime))
    LogWarning("refused a connection to {}: {}", address, reason);
}

}  // namespace weir
