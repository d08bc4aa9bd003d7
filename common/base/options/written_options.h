// What becomes of ${env:NAME} and ${file:/path} in the options that users write, for tables, jobs and daemons alike.
#pragma once

#include <string>
#include <string_view>

#include "common/base/options/options.h"
#include "common/base/secrets.h"
#include "common/base/status.h"

namespace weir {

// The value to keep for an option. If it takes no references, one is InvalidArgument, and $${ loses a $.
StatusOr<std::string> ValueToKeep(std::string_view key, Secrecy secrecy, std::string_view written);

// Options::Set, with the value to keep.
StatusOr<std::string> SetAsWritten(Options& options, std::string_view key, std::string_view written);

// An option's value with a reference that leads nowhere in place of each secret. So it is still fit to plan with.
std::string WithoutSecrets(Secrecy secrecy, std::string_view value);

}  // namespace weir
