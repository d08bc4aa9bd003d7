// The compression of blocks in Avro files.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/compression/compression.h"

namespace weir::avro {

struct Codec {
  // These replace the contents of `out`. False if the block is damaged, or would be more than kMaxRecordBytes.
  Status Pack(std::string_view records, std::string& out) const;
  [[nodiscard]] bool Unpack(std::string_view block, std::string& out) const;

  // As in a file's header.
  std::string_view name;
  std::optional<Compression> compression;
};

// Null if there is none.
const Codec* FindCodec(std::string_view name);

}  // namespace weir::avro
