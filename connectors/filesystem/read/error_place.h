#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/status.h"
#include "connectors/filesystem/read/byte_stream.h"

namespace weir {

// Adds the file, line, column and text to a decoder's error at `offset`. It reads the unused
// `stream` up to there, so that good rows never pay for counting lines.
Status PlaceError(const Status& error, std::string_view path, ByteStream& stream, uint64_t offset);

// The line of the byte at `offset`. It reads the unused `stream` up to there.
uint64_t LineAt(ByteStream& stream, uint64_t offset);

// As PlaceError, for a file that has no lines to show.
Status PlaceBinaryError(const Status& error, std::string_view path, uint64_t offset);

}  // namespace weir
