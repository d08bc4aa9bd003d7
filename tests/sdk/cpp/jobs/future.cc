// All that this release can read of a library that was built against a later SDK.
#include "common/plugin/weir/abi.h"

extern "C" const weir::abi::Stamp weir_stamp = {weir::abi::kVersion + 1, "9.8.7", weir::abi::kStandardLibrary};
