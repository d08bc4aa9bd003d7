#include "common/net/local_peer.h"

#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>
#include <system_error>
#include <vector>

#include "common/base/strings.h"
#include "common/net/security.h"

namespace weir {
namespace {

// One end of a connection. An IPv4 address that an IPv6 socket shows is IPv4 here.
struct SocketEnd {
  // `name` is getsockname or getpeername.
  static std::optional<SocketEnd> Of(int socket, decltype(getsockname)* name) {
    sockaddr_in6 six{};
    socklen_t size = sizeof(six);
    if (name(socket, reinterpret_cast<sockaddr*>(&six), &size) != 0) return std::nullopt;
    // Both families have their port in the same place.
    SocketEnd end{.family = AF_INET, .port = six.sin6_port};
    if (six.sin6_family == AF_INET) {
      std::memcpy(&end.address, &reinterpret_cast<const sockaddr_in*>(&six)->sin_addr, sizeof(in_addr));
    } else if (six.sin6_family != AF_INET6) {
      return std::nullopt;
    } else if (IN6_IS_ADDR_V4MAPPED(&six.sin6_addr)) {
      end.address.s6_addr32[0] = six.sin6_addr.s6_addr32[3];
    } else {
      end.family = AF_INET6;
      end.address = six.sin6_addr;
    }
    return end;
  }

  bool is_loopback() const {
    return family == AF_INET ? address.s6_addr[0] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&address);
  }

  uint8_t family;
  // In network order, and IPv4 takes the first four bytes.
  in_port_t port;
  in6_addr address{};
};

Status UnknownUser(std::string_view reason) { return NotFound("its user cannot be found: {}", reason); }

// Asks the kernel for the socket that has this one's two ends the other way round.
StatusOr<uid_t> PeerUser(int connection) {
  const std::optional<SocketEnd> near = SocketEnd::Of(connection, getsockname);
  const std::optional<SocketEnd> far = SocketEnd::Of(connection, getpeername);
  if (!near || !far) return UnknownUser("it has hung up");

  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{{.nlmsg_len = sizeof(question), .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
             {.sdiag_family = far->family, .sdiag_protocol = IPPROTO_TCP}};
  inet_diag_sockid& id = question.body.id;
  id = {.idiag_sport = far->port, .idiag_dport = near->port, .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  std::memcpy(id.idiag_src, &far->address, sizeof(in6_addr));
  std::memcpy(id.idiag_dst, &near->address, sizeof(in6_addr));

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
  const bool answered =
      kernel >= 0 && send(kernel, &question, sizeof(question), 0) > 0 && recv(kernel, &answer, sizeof(answer), 0) > 0;
  const int error = errno;
  if (kernel >= 0) close(kernel);
  if (!answered) return UnknownUser("sock_diag: " + std::generic_category().message(error));

  // The kernel falls back on a listener of that port, and shows a socket that its process has closed as root's.
  if (answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || answer.body.idiag_state == TCP_LISTEN ||
      answer.body.idiag_inode == 0) {
    return UnknownUser("the kernel shows no open socket for it");
  }
  return answer.body.idiag_uid;
}

bool IsInOwnGroup(uid_t user) {
  constexpr size_t kEntryBytes = 16 << 10;
  std::vector<char> texts(kEntryBytes);
  passwd entry{};
  passwd* found = nullptr;
  if (getpwuid_r(user, &entry, texts.data(), texts.size(), &found) != 0 || found == nullptr) return false;
  int count = NGROUPS_MAX;
  std::vector<gid_t> groups(count);
  if (getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) return false;
  groups.resize(count);
  return std::ranges::count(groups, getegid()) > 0;
}

}  // namespace

Status CheckPeerUser(int connection) {
  if (!Security::Current().checks_users()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const uid_t user, PeerUser(connection));
  if (user == 0 || user == geteuid() || IsInOwnGroup(user)) return OkStatus();
  return absl::PermissionDeniedError(
      fmt::format("its user {} is not this daemon's, nor root, nor a member of group {}", user, getegid()));
}

Status CheckServerUser(int port) {
  if (!Security::Current().checks_users()) return OkStatus();
  Status verdict = UnknownUser("it has hung up");
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; !error && entry != end;
       entry.increment(error)) {
    const int descriptor = static_cast<int>(ToInteger(entry->path().filename().native()).value_or(-1));
    const std::optional<SocketEnd> far = SocketEnd::Of(descriptor, getpeername);
    if (!far || ntohs(far->port) != port) continue;
    Status checked = far->is_loopback() ? CheckPeerUser(descriptor) : OkStatus();
    if (absl::IsPermissionDenied(checked)) return checked;
    // Connections to an earlier server of that port may linger.
    if (!verdict.ok()) verdict = std::move(checked);
  }
  return verdict;
}

}  // namespace weir
