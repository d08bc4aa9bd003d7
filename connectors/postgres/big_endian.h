// Numbers as PostgreSQL's binary formats have them.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/bytes.h"

namespace weir::jdbc {

inline int32_t TakeInt32(ByteReader& bytes) { return static_cast<int32_t>(be32toh(bytes.Fixed<uint32_t>())); }
inline int64_t TakeInt64(ByteReader& bytes) { return static_cast<int64_t>(be64toh(bytes.Fixed<uint64_t>())); }
inline void StoreInt32(char* to, int32_t value) { Store(to, htobe32(static_cast<uint32_t>(value))); }

}  // namespace weir::jdbc
