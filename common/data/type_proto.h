#pragma once

#include "common/base/status.h"
#include "common/data/type.h"

namespace weir {

namespace v1 {
class Type;
}  // namespace v1

void TypeToProto(const Type& type, v1::Type* proto);
// InvalidArgument unless the message is a well-formed type.
StatusOr<Type> TypeFromProto(const v1::Type& proto);

}  // namespace weir
