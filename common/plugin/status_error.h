#pragma once

#include "common/base/status.h"

namespace weir {

// Carries an error in users' code through an interface that has no Status, up to the operator's caller.
struct StatusError {
  Status status;
};

}  // namespace weir
