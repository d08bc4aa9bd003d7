// How a connector stores a protobuf message: a version byte, the message, and a checksum of both.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/status.h"

namespace weir {

// Each kind of stored bytes has one constant of this. A new field needs no new version.
template <typename Proto>
struct StoredForm {
  // For errors, such as "the file sink's stored state".
  std::string_view what;
  uint8_t version = 1;
  // Reads bytes that begin with a lower version, or gives nothing if they are damaged. Null if there never was one.
  std::optional<Proto> (*migrate)(std::string_view bytes) = nullptr;

  [[nodiscard]] std::string Encode(const Proto& message) const {
    std::string bytes(1, static_cast<char>(version));
    message.AppendToString(&bytes);
    PutFixed<uint64_t>(bytes, HashBytes(bytes));
    return bytes;
  }

  // DataLoss if the bytes are damaged, or of a later release.
  [[nodiscard]] StatusOr<Proto> Decode(std::string_view bytes) const {
    const auto found = ByteReader(bytes).Fixed<uint8_t>();
    if (found < version && migrate != nullptr) {
      if (std::optional<Proto> message = migrate(bytes)) return *std::move(message);
    } else if (found == version && bytes.size() > sizeof(uint64_t)) {
      const std::string_view checked = bytes.substr(0, bytes.size() - sizeof(uint64_t));
      const bool is_whole = ByteReader(bytes.substr(checked.size())).Fixed<uint64_t>() == HashBytes(checked);
      Proto message;
      if (is_whole && message.ParseFromArray(checked.data() + 1, static_cast<int>(checked.size() - 1))) return message;
    }
    return DataLoss("{} is damaged or of an unknown version", what);
  }

  [[nodiscard]] StatusOr<std::vector<Proto>> DecodeAll(std::span<const std::string> all) const {
    std::vector<Proto> messages;
    for (const std::string& bytes : all) {
      WEIR_ASSIGN_OR_RETURN(messages.emplace_back(), Decode(bytes));
    }
    return messages;
  }
};

}  // namespace weir
