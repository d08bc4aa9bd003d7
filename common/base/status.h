// Errors: absl::Status for what can go wrong, WEIR_CHECK for what cannot. The code decides what becomes of a job (see
// IsPermanent). The message is shown to users as it is, so it names the cause and the cure, and never holds a secret.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace weir {

using absl::OkStatus;
using absl::Status;
using absl::StatusOr;

// Makes errors of one code from a format string: InvalidArgument("no column '{}'", name).
struct ErrorFactory {
  absl::StatusCode code;

  template <typename... Args>
  [[nodiscard]] Status operator()(fmt::format_string<Args...> format, const Args&... args) const {
    return Make(format, fmt::make_format_args(args...));
  }
  [[nodiscard, gnu::cold]] Status Make(fmt::string_view format, fmt::format_args args) const;
};

// NOLINTBEGIN(readability-identifier-naming): these read as functions.
inline constexpr ErrorFactory InvalidArgument{absl::StatusCode::kInvalidArgument};
inline constexpr ErrorFactory Unsupported{absl::StatusCode::kUnimplemented};
inline constexpr ErrorFactory DataLoss{absl::StatusCode::kDataLoss};
inline constexpr ErrorFactory NotFound{absl::StatusCode::kNotFound};
inline constexpr ErrorFactory FailedPrecondition{absl::StatusCode::kFailedPrecondition};
inline constexpr ErrorFactory Unavailable{absl::StatusCode::kUnavailable};
inline constexpr ErrorFactory Cancelled{absl::StatusCode::kCancelled};
inline constexpr ErrorFactory Internal{absl::StatusCode::kInternal};
// NOLINTEND(readability-identifier-naming)

// Whether the error must recur, so that restarting the job cannot help: InvalidArgument,
// Unsupported, DataLoss, NotFound and FailedPrecondition.
bool IsPermanent(const Status& status);

// Lasts as long as `status`.
std::string_view Message(const Status& status);

// `status` with "context: " before its message. OK stays OK.
Status Annotate(const Status& status, std::string_view context);

// "cannot <action> '<path>': <reason>". NotFound for a missing file, otherwise Unavailable.
Status SystemError(int error_number, std::string_view action, std::string_view path);

[[noreturn]] void CheckFailed(const char* file, int line, const char* condition);

}  // namespace weir

// Aborts, in every build, if an invariant is broken. Never for anything that input can cause.
#define WEIR_CHECK(condition) ((condition) ? static_cast<void>(0) : ::weir::CheckFailed(__FILE__, __LINE__, #condition))

#define WEIR_RETURN_IF_ERROR(...)                                                   \
  do {                                                                              \
    if (::absl::Status weir_status = (__VA_ARGS__); !weir_status.ok()) [[unlikely]] \
      return weir_status;                                                           \
  } while (false)

#define WEIR_JOIN_TOKENS(a, b) a##b
#define WEIR_UNIQUE_NAME(line) WEIR_JOIN_TOKENS(weir_result_, line)

// WEIR_ASSIGN_OR_RETURN(const int n, Parse(text));
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define WEIR_ASSIGN_OR_RETURN(target, ...) WEIR_ASSIGN_OR_RETURN_VIA(WEIR_UNIQUE_NAME(__COUNTER__), target, __VA_ARGS__)
#define WEIR_ASSIGN_OR_RETURN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) [[unlikely]]                       \
    return std::move(result).status();                 \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
