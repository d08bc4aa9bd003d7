// The frame around each message that the coordinator stores: 8 bytes of magic, a 32-bit version, a
// 64-bit size, the message, and XXH3 of all before. Later versions keep the frame.
#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/storage/file_system.h"

namespace weir {

struct StoredFormat {
  // For messages.
  std::string_view name;
  std::string_view magic;
  uint32_t version = 0;
};

inline constexpr StoredFormat kCheckpointFormat{"checkpoint file", "WEIRCKPT", 2};
inline constexpr StoredFormat kJobFormat{"job file", "WEIR-JOB", 2};
inline constexpr StoredFormat kSavepointFormat{"savepoint file", "WEIRSAVE", 2};

// Atomic and durable once OK.
Status WriteStoredFile(FileSystem& files, const std::string& path, const StoredFormat& format,
                       const google::protobuf::Message& message);

// What an earlier version wrote is given in today's form. DataLoss if the file is missing or damaged, Unsupported if it
// is of a later version. Errors name it.
Status ReadStoredFile(FileSystem& files, const std::string& path, const StoredFormat& format,
                      google::protobuf::Message& message);

}  // namespace weir
