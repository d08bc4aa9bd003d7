// What the fuzzers of formats share.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace weir {

// Decodes `bytes` as a file and as a message, into columns of most types and into those inferred from it, and encodes
// the rows again. `choice` picks the columns that are read and the size of the pieces in which the file arrives.
void DecodeEveryWay(const std::map<std::string, std::string>& options, uint8_t choice, std::string_view bytes);

}  // namespace weir
