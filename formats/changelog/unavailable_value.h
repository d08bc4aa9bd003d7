// What Debezium sends for a large value that PostgreSQL left out of its log, as an update did not touch it.
#pragma once

#include <string_view>

#include "common/data/json_scanner.h"

namespace weir::changelog {

// Whether the JSON text `value` is that placeholder, in the form that it has for any type. It is valid, or empty.
bool IsUnavailableValue(std::string_view value, JsonScanner& scanner);

}  // namespace weir::changelog
