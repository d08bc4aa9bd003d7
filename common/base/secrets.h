// Passwords and keys in options: how they stay out of scripts, and out of all that Weir prints.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace weir {

// What is shown in place of a secret.
inline constexpr std::string_view kHiddenSecret = "******";

// Without its last line break. FailedPrecondition if it is larger than any secret.
StatusOr<std::string> ReadSecretFile(const std::string& path);

// `value` with each ${env:NAME} replaced by that variable of this process, and each ${file:/path} by that file without
// its last line break. Doubling the $ keeps such text as it is. Call this where the value is used, each time a
// connection is set up, and neither store nor print the result. FailedPrecondition names a reference that leads
// nowhere.
StatusOr<std::string> ResolveSecret(std::string_view value);
// Whether ResolveSecret would look anything up, so that the value cannot be checked while planning.
bool HasSecretReference(std::string_view value);

enum class Secrecy : uint8_t {
  kPlain,
  // Whatever uses the option passes it to ResolveSecret. So it is for an address or a name that can hold a credential.
  kReferences,
  // The same, and its whole value is a secret.
  kSecret,
};

// Whether the key sounds like that of a secret.
bool IsSecretKey(std::string_view key);
// For an option that nothing has declared.
Secrecy SecrecyByName(std::string_view key);
// `text` without the passwords in its URLs (user:password@host) and settings (password=..., token="...").
std::string HidePasswords(std::string_view text);
// An option's value as it may be shown. A value that is one reference holds no secret, and stays.
std::string ShownValue(Secrecy secrecy, std::string_view value, std::string_view cover = kHiddenSecret);
inline std::string ShownValue(std::string_view key, std::string_view value) {
  return ShownValue(SecrecyByName(key), value);
}

struct Stretch {
  size_t start;
  size_t end;
};

// The parts that ShownValue hides, in order.
std::vector<Stretch> FindSecrets(Secrecy secrecy, std::string_view value);

}  // namespace weir
