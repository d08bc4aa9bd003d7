#include "common/net/security.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/base/options/option_list.h"
#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/net/certificates.h"

namespace weir {
namespace {

constexpr size_t kShortestToken = 16;
constexpr size_t kLongestToken = 512;

struct CredentialFile {
  std::string_view name;
  std::string Credentials::* contents;
  bool needed_to_call;
  bool needed_to_serve;
};

constexpr auto kCredentialFiles = std::to_array<CredentialFile>({
    {"ca.crt", &Credentials::authority, true, true},
    {"tls.crt", &Credentials::certificate, false, true},
    {"tls.key", &Credentials::key, false, true},
    {"token", &Credentials::token, true, true},
    {"read-only-token", &Credentials::read_only_token, false, false},
});

Status CheckToken(std::string_view token, std::string_view file) {
  const bool is_plain = std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; });
  if (is_plain && token.size() >= kShortestToken && token.size() <= kLongestToken) return OkStatus();
  return InvalidArgument("{} must hold {} to {} ASCII characters, with no spaces", file, kShortestToken, kLongestToken);
}

Status CheckCredentials(const Credentials& credentials, Credentials::Use use) {
  WEIR_RETURN_IF_ERROR(CheckToken(credentials.token, "token"));
  if (!credentials.read_only_token.empty())
    WEIR_RETURN_IF_ERROR(CheckToken(credentials.read_only_token, "read-only-token"));
  if (credentials.token == credentials.read_only_token) return InvalidArgument("the two tokens must differ");
  return CheckCertificates(credentials, use);
}

bool IsSameToken(std::string_view shown, std::string_view known) {
  return !known.empty() && shown.size() == known.size() && CRYPTO_memcmp(shown.data(), known.data(), known.size()) == 0;
}

Security& ProcessSecurity() {
  // Never destroyed, as gRPC's threads outlive main.
  static auto* const security = new Security;
  return *security;
}

}  // namespace

StatusOr<Credentials> Credentials::Load(const std::string& directory, Use use) {
  const auto refuse = [&](const Status& cause) {
    return InvalidArgument("the credentials in '{}': {}; `weir credentials` makes a set", directory, Message(cause));
  };
  Credentials credentials;
  for (const CredentialFile& file : kCredentialFiles) {
    const std::string path = fmt::format("{}/{}", directory, file.name);
    const bool needed = use == Use::kServing ? file.needed_to_serve : file.needed_to_call;
    if (!needed && access(path.c_str(), F_OK) != 0) continue;
    const StatusOr<std::string> contents = ReadSecretFile(path);
    if (!contents.ok()) return refuse(contents.status());
    credentials.*file.contents = TrimSpace(*contents);
  }
  if (const Status fit = CheckCredentials(credentials, use); !fit.ok()) return refuse(fit);
  return credentials;
}

Status Credentials::Save(const std::string& directory) const {
  if (mkdir(directory.c_str(), S_IRWXU) != 0) return SystemError(errno, "make the directory", directory);
  for (const CredentialFile& file : kCredentialFiles) {
    if ((this->*file.contents).empty()) continue;
    const std::string path = fmt::format("{}/{}", directory, file.name);
    const std::string text = fmt::format("{}\n", TrimSpace(this->*file.contents));
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0) return SystemError(errno, "create", path);
    errno = ENOSPC;
    const bool written = write(descriptor, text.data(), text.size()) == std::ssize(text) && fsync(descriptor) == 0;
    const int error = errno;
    close(descriptor);
    if (!written) return SystemError(error, "write", path);
  }
  return OkStatus();
}

Rights Credentials::RightsOf(std::string_view shown_token) const {
  if (IsSameToken(shown_token, token)) return Rights::kAll;
  return IsSameToken(shown_token, read_only_token) ? Rights::kRead : Rights::kNone;
}

Status Security::Configure(const Options& options, Credentials::Use use) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  Security security{.mutual = options.Switch(opt::kMutualTls),
                    .insecure = options.Switch(opt::kInsecure),
                    .max_connections = std::min<size_t>(options.Integer(opt::kMaxConnections), files.rlim_cur / 4)};
  const std::string hosts = options.Text(opt::kAllowedHosts);
  for (const std::string_view host : SplitText(hosts, ',')) security.allowed_hosts.emplace_back(TrimSpace(host));
  if (const std::string directory = options.Text(opt::kCredentialsDir); !directory.empty()) {
    WEIR_ASSIGN_OR_RETURN(security.credentials, Credentials::Load(directory, use));
  } else if (security.mutual) {
    return InvalidArgument("{} needs certificates: give --credentials too", opt::kMutualTls.key);
  }
  ProcessSecurity() = std::move(security);
  return OkStatus();
}

const Security& Security::Current() { return ProcessSecurity(); }

}  // namespace weir
