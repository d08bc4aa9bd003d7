// Brings what files of version 1 hold into today's form. Their tables of state are left to the workers, which have
// worker/operators/version_1.h.
#pragma once

#include <google/protobuf/message.h>

namespace weir {

// For any stored message. It cannot fail: what is malformed stays so, and is refused where it is used.
void MigrateFromVersion1(google::protobuf::Message& message);

}  // namespace weir
