#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "common/format/bulk_format.h"

namespace weir {

// It borrows `bytes`, and sees what they hold at each read.
inline BulkFile BulkFileOf(const std::string_view& bytes) {
  const auto read = [&bytes](uint64_t offset, size_t size) {
    return std::string(bytes.substr(std::min<uint64_t>(offset, bytes.size()), size));
  };
  return {read, bytes.size()};
}
BulkFile BulkFileOf(std::string_view&& bytes) = delete;

}  // namespace weir
