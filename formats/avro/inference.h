// Columns for files whose schemas differ.
#pragma once

#include "common/base/status.h"
#include "common/data/type.h"

namespace weir::avro {

// A type that holds the fields and the digits of both. Where there is none, `later`.
Type Widen(const Type& earlier, const Type& later);

// An error as that of Decoder::Decode, if reading values of the type `stored` would lose a field or digits. `read` is
// `inferred` without the fields that are not needed.
Status CheckInferredType(const Type& read, const Type& inferred, const Type& stored, const std::string& path = "");

}  // namespace weir::avro
