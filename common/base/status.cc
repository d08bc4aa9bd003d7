#include "common/base/status.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace weir {

Status ErrorFactory::Make(fmt::string_view format, fmt::format_args args) const {
  return {code, fmt::vformat(format, args)};
}

bool IsPermanent(const Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsUnimplemented(status) || absl::IsDataLoss(status) ||
         absl::IsNotFound(status) || absl::IsFailedPrecondition(status);
}

std::string_view Message(const Status& status) { return {status.message().data(), status.message().size()}; }

Status Annotate(const Status& status, std::string_view context) {
  if (status.ok()) return status;
  return ErrorFactory{status.code()}("{}: {}", context, Message(status));
}

Status SystemError(int error_number, std::string_view action, std::string_view path) {
  const ErrorFactory& make = error_number == ENOENT ? NotFound : Unavailable;
  return make("cannot {} '{}': {}", action, path, std::generic_category().message(error_number));
}

void CheckFailed(const char* file, int line, const char* condition) {
  fmt::print(stderr, "{}:{}: internal error: expected {}\n", file, line, condition);
  std::abort();
}

}  // namespace weir
