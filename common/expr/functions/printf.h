// Java's String.format.
#pragma once

#include <string>
#include <string_view>

#include "common/expr/lift.h"

namespace weir {

// The values are the call's arguments after the first. False if the format does not fit them.
bool AppendFormatted(const Call& call, std::string_view format, std::string& out);

}  // namespace weir
