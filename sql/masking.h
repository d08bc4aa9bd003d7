// SQL text as it may be shown.
#pragma once

#include <string>
#include <string_view>

namespace weir::sql {

// `text` with a * for each byte of the secrets in its options, strings and comments, so that all else keeps its place.
// It goes by the look of 'key' = 'value' and of SET key = value, as the text may be too broken to parse, or commented
// out. References to variables stay.
std::string MaskSecrets(std::string_view text);

}  // namespace weir::sql
