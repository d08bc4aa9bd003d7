// Flink's configuration keys that are not options of Weir.
#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

// A notice if the key only tunes Flink, or asks for what Weir does anyway. Unsupported if the value
// would change what a job does in a way that Weir lacks. NotFound if the key is not Flink's.
StatusOr<std::string> JudgeFlinkKey(std::string_view key, std::string_view value);

}  // namespace weir
