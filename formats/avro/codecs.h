// The compression of blocks in Avro files.
#pragma once

#include <string>
#include <string_view>

namespace weir::avro {

struct Codec {
  // As in a file's header.
  std::string_view name;
  // Replaces the contents of `out`. False only for want of memory.
  bool (*pack)(std::string_view bytes, std::string& out);
  // The same. False if the bytes are damaged, or would be more than kMaxRecordBytes.
  bool (*unpack)(std::string_view bytes, std::string& out);
};

// Null if there is none.
const Codec* FindCodec(std::string_view name);

}  // namespace weir::avro
