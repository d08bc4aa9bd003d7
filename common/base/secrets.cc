#include "common/base/secrets.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <optional>

#include "common/base/strings.h"

namespace weir {
namespace {

constexpr size_t kMaxSecretBytes = 1 << 20;
constexpr std::string_view kEnvReference = "${env:";
constexpr std::string_view kFileReference = "${file:";

// Parts of keys, in lower case and without punctuation.
constexpr auto kSecretWords = std::to_array<std::string_view>(
    {"password",   "passwd",     "passphrase",    "secret",      "token",     "apikey",     "accesskey",
     "accountkey", "privatekey", "servicekey",    "keystorekey", "keypem",    "jaasconfig", "oauthbearerconfig",
     "userinfo",   "authparams", "authorization", "credential",  "signature", "httpheaders"});
// Keys with these endings say where a secret is, or of what kind.
constexpr auto kHarmlessEndings =
    std::to_array<std::string_view>({"url", "source", "location", "path", "file", "type", "provider", "class"});

bool StartsReference(std::string_view text) {
  return text.starts_with(kEnvReference) || text.starts_with(kFileReference);
}

bool IsOneReference(std::string_view text) { return StartsReference(text) && text.find('}') == text.size() - 1; }

// `reference` lacks its closing brace.
StatusOr<std::string> LookUpSecret(std::string_view reference) {
  if (reference.starts_with(kFileReference)) {
    const std::string path(reference.substr(kFileReference.size()));
    if (!path.starts_with('/')) return FailedPrecondition("the path {} of a secret must be absolute", Quoted(path));
    StatusOr<std::string> text = ReadSecretFile(path);
    if (text.ok() || absl::IsFailedPrecondition(text.status())) return text;
    return FailedPrecondition("{}; the coordinator and each worker need this file", Message(text.status()));
  }
  const std::string name(reference.substr(kEnvReference.size()));
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing changes the environment.
  if (value != nullptr) return value;
  return FailedPrecondition("the environment variable {} is not set; the coordinator and each worker need it",
                            Quoted(name));
}

// The password of the URL whose host or user begins at `at`. People leave / and @ in passwords unescaped, so it runs
// to the last @ before the query.
std::optional<Stretch> UrlPassword(std::string_view text, size_t at) {
  const std::string_view url = text.substr(0, text.find_first_of(" \t\r\n", at));
  const size_t colon = url.find_first_of(":/?[", at);
  if (colon == std::string_view::npos || url[colon] != ':') return std::nullopt;
  const size_t after_port = std::min(url.find_first_not_of("0123456789", colon + 1), url.size());
  const bool is_port = after_port > colon + 1 && url.substr(after_port).find_first_of("/?,;") == 0;
  const size_t first = url.find('@', colon);
  if (is_port || first == std::string_view::npos) return std::nullopt;
  return Stretch{colon + 1, url.rfind('@', url.find_first_of("?,", first))};
}

// The value of the setting whose = is at `at`, if its name is that of a secret.
std::optional<Stretch> SecretSetting(std::string_view text, size_t at) {
  const size_t name_end = text.substr(0, at).find_last_not_of(' ') + 1;
  size_t name = name_end;
  while (name > 0 && (absl::ascii_isalnum(text[name - 1]) || std::string_view("._-").find(text[name - 1]) < 3)) --name;
  const size_t start = text.find_first_not_of(' ', at + 1);
  if (start == std::string_view::npos || !IsSecretKey(text.substr(name, name_end - name))) return std::nullopt;
  const char quote = text[start];
  if (quote != '"' && quote != '\'')
    return Stretch{start, std::min(text.find_first_of("& \t\r\n", start), text.size())};
  size_t end = start + 1;
  while (end < text.size() && text[end] != quote) end += text[end] == '\\' ? 2 : 1;
  return Stretch{start + 1, std::min(end, text.size())};
}

}  // namespace

StatusOr<std::string> ReadSecretFile(const std::string& path) {
  // Not blocking, so that a pipe which nothing writes to cannot hang a task.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  std::string text;
  std::array<char, 4096> chunk{};
  ssize_t count = file < 0 ? -1 : 1;
  while (count > 0 && text.size() <= kMaxSecretBytes) {
    count = read(file, chunk.data(), chunk.size());
    if (count > 0) text.append(chunk.data(), count);
  }
  const int error = errno;
  if (file >= 0) close(file);
  if (count < 0) return SystemError(error, "read the secret", path);
  if (text.size() > kMaxSecretBytes) return FailedPrecondition("the secret {} is larger than 1 MB", Quoted(path));
  if (text.ends_with('\n')) text.resize(text.size() - (text.ends_with("\r\n") ? 2 : 1));
  return text;
}

StatusOr<std::string> ResolveSecret(std::string_view value) {
  std::string resolved;
  while (!value.empty()) {
    if (value.starts_with('$') && StartsReference(value.substr(1))) {
      resolved += '$';
      value.remove_prefix(2);
    } else if (StartsReference(value)) {
      const size_t end = value.find('}');
      if (end == std::string_view::npos) return FailedPrecondition("a reference to a secret lacks its closing brace");
      WEIR_ASSIGN_OR_RETURN(const std::string secret, LookUpSecret(value.substr(0, end)));
      resolved += secret;
      value.remove_prefix(end + 1);
    } else {
      resolved += value.front();
      value.remove_prefix(1);
    }
  }
  return resolved;
}

bool HasSecretReference(std::string_view value) {
  return value.find(kEnvReference) != std::string_view::npos || value.find(kFileReference) != std::string_view::npos;
}

bool IsSecretKey(std::string_view key) {
  // The rest of such a key is a column's name.
  if (key.starts_with("fields.")) return false;
  std::string letters = ToLower(key);
  std::erase_if(letters, [](char c) { return !absl::ascii_isalnum(c); });
  if (std::ranges::any_of(kHarmlessEndings, [&](std::string_view end) { return letters.ends_with(end); })) return false;
  return letters == "pwd" || std::ranges::any_of(kSecretWords, [&](std::string_view word) {
           return letters.find(word) != std::string::npos;
         });
}

Secrecy SecrecyByName(std::string_view key) {
  if (IsSecretKey(key)) return Secrecy::kSecret;
  const std::string_view last_word = key.substr(key.rfind('.') + 1);
  return last_word == "url" || last_word == "username" || last_word == "endpoint" ? Secrecy::kReferences
                                                                                  : Secrecy::kPlain;
}

std::vector<Stretch> FindSecrets(Secrecy secrecy, std::string_view value) {
  if (value.empty() || IsOneReference(value)) return {};
  if (secrecy == Secrecy::kSecret) return {{0, value.size()}};
  std::vector<Stretch> secrets;
  for (size_t at = 0; at < value.size(); ++at) {
    std::optional<Stretch> secret;
    if (value.substr(at).starts_with("://")) secret = UrlPassword(value, at + 3);
    if (value[at] == '=') secret = SecretSetting(value, at);
    if (!secret || IsOneReference(value.substr(secret->start, secret->end - secret->start))) continue;
    secrets.push_back(*secret);
    at = secret->end;
  }
  return secrets;
}

std::string ShownValue(Secrecy secrecy, std::string_view value, std::string_view cover) {
  std::string shown;
  size_t copied = 0;
  for (const Stretch secret : FindSecrets(secrecy, value)) {
    shown.append(value.substr(copied, secret.start - copied)).append(cover);
    copied = secret.end;
  }
  return shown.append(value.substr(copied));
}

std::string HidePasswords(std::string_view text) { return ShownValue(Secrecy::kPlain, text); }

}  // namespace weir
