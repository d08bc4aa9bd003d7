#include "formats/avro/codecs.h"

#include <zlib.h>

#include <algorithm>
#include <array>

#include "common/base/bytes.h"
#include "common/format/format.h"

namespace weir::avro {
namespace {

constexpr auto kCodecs = std::to_array<Codec>({
    {"null", std::nullopt},
    {"deflate", Compression::kDeflate},
    {"snappy", Compression::kSnappy},
    {"zstandard", Compression::kZstd},
    {"bzip2", Compression::kBzip2},
    {"xz", Compression::kXz},
});

// Avro adds it after a block of Snappy.
uint32_t Checksum(std::string_view records) {
  return htobe32(crc32_z(0, reinterpret_cast<const Bytef*>(records.data()), records.size()));
}

}  // namespace

Status Codec::Pack(std::string_view records, std::string& out) const {
  if (!compression) {
    out = records;
    return OkStatus();
  }
  WEIR_RETURN_IF_ERROR(CompressBlock(*compression, records, out));
  if (compression == Compression::kSnappy) PutFixed(out, Checksum(records));
  return OkStatus();
}

bool Codec::Unpack(std::string_view block, std::string& out) const {
  if (!compression) {
    out = block;
    return true;
  }
  if (compression != Compression::kSnappy) return DecompressBlock(*compression, block, kMaxRecordBytes, out);
  if (block.size() < sizeof(uint32_t)) return false;
  const std::string_view packed = block.substr(0, block.size() - sizeof(uint32_t));
  return DecompressBlock(*compression, packed, kMaxRecordBytes, out) &&
         Checksum(out) == Load<uint32_t>(block.data() + packed.size());
}

const Codec* FindCodec(std::string_view name) {
  const auto* const codec = std::ranges::find(kCodecs, name, &Codec::name);
  return codec == kCodecs.end() ? nullptr : codec;
}

}  // namespace weir::avro
