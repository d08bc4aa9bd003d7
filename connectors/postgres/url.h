// The URLs of PostgreSQL's JDBC driver, as settings of libpq.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace weir::jdbc {

struct ServerSettings {
  // By libpq's keywords.
  std::map<std::string, std::string> values;
  // Whether any server will do if none has the `target_session_attrs`.
  bool settles_for_any_server = false;
  // How long a statement may get no answer. 0 sets no limit.
  Millis silence_limit = 0;
  // The names of the URL's parameters that change nothing.
  std::vector<std::string> ignored;
};

// Resolves references to secrets. An error repeats no value, and reads on from "the URL".
StatusOr<ServerSettings> ParseUrl(std::string_view url);

}  // namespace weir::jdbc
