#pragma once

#include <exception>

#include "common/base/status.h"
#include "common/plugin/weir/abi.h"

namespace weir {

// Calls into a library, and turns what that throws into an error. Only abi::Transient lets the job restart.
template <typename Function>
Status RunUserCode(const Function& function) {
  try {
    function();
    return OkStatus();
  } catch (const abi::Interruption&) {
    return Cancelled("the call was interrupted");
  } catch (const abi::Transient& error) {
    return Unavailable("{}", error.what());
  } catch (const std::exception& error) {
    return InvalidArgument("{}", error.what());
  } catch (...) {
    return InvalidArgument("it threw something that is not a std::exception");
  }
}

}  // namespace weir
