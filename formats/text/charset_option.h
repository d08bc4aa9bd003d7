#pragma once

#include <string>
#include <string_view>

#include "common/format/table_options.h"

namespace weir {

// The checked value of an option that names a character set. Empty if it is not set, or is UTF-8.
std::string ReadCharsetOption(const std::string& key, TableOptions& options);
// Unsupported unless that value is empty.
Status RequireUtf8ForWriting(std::string_view key, std::string_view charset);

}  // namespace weir
