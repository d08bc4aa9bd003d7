#include "common/checkpoint/stored_file.h"

#include "common/base/bytes.h"
#include "common/checkpoint/version_1.h"

namespace weir {

Status WriteStoredFile(FileSystem& files, const std::string& path, const StoredFormat& format,
                       const google::protobuf::Message& message) {
  std::string bytes(format.magic);
  PutFixed(bytes, format.version);
  PutFixed<uint64_t>(bytes, message.ByteSizeLong());
  if (!message.AppendToString(&bytes)) return Internal("the {} '{}' would be over 2 GB", format.name, path);
  PutFixed(bytes, HashBytes(bytes));
  return files.WriteAtomically(path, bytes);
}

Status ReadStoredFile(FileSystem& files, const std::string& path, const StoredFormat& format,
                      google::protobuf::Message& message) {
  const StatusOr<std::string> bytes = files.ReadAll(path);
  if (absl::IsNotFound(bytes.status())) return DataLoss("the {} '{}' is missing", format.name, path);
  WEIR_RETURN_IF_ERROR(bytes.status());
  const auto damaged = [&](std::string_view how) {
    return DataLoss("the {} '{}' is damaged: {}", format.name, path, how);
  };

  ByteReader reader(*bytes);
  const std::string_view magic = reader.Bytes(format.magic.size());
  if (reader.ok() && magic != format.magic) return damaged("it does not begin as such a file does");
  const auto version = reader.Fixed<uint32_t>();
  const std::string_view payload = reader.Bytes(reader.Fixed<uint64_t>());
  const std::string_view covered(bytes->data(), bytes->size() - reader.rest().size());
  const auto checksum = reader.Fixed<uint64_t>();
  if (!reader.ok()) return damaged("it is cut short");
  if (!reader.rest().empty() || checksum != HashBytes(covered)) return damaged("its checksum is wrong");
  if (version == 0 || version > format.version) {
    return Unsupported("the {} '{}' is of version {}, and this Weir reads version {}", format.name, path, version,
                       format.version);
  }
  if (!message.ParseFromArray(payload.data(), static_cast<int>(payload.size()))) return damaged("it cannot be parsed");
  if (version == 1) MigrateFromVersion1(message);
  return OkStatus();
}

}  // namespace weir
