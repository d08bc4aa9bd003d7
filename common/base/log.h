// The process's log, on standard error. Thread-safe.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>

namespace weir {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError, kOff };

// For a value of the option `log.level`.
LogLevel LogLevelNamed(std::string_view name);

// Messages below `level` are dropped. It starts as kWarning.
void SetLogLevel(LogLevel level);

struct Logger {
  LogLevel level;

  template <typename... Args>
  void operator()(fmt::format_string<Args...> format, const Args&... args) const {
    Write(format, fmt::make_format_args(args...));
  }
  void Write(fmt::string_view format, fmt::format_args args) const;
};

// NOLINTBEGIN(readability-identifier-naming): these read as functions.
inline constexpr Logger LogDebug{LogLevel::kDebug};
inline constexpr Logger LogInfo{LogLevel::kInfo};
inline constexpr Logger LogWarning{LogLevel::kWarning};
inline constexpr Logger LogError{LogLevel::kError};
// NOLINTEND(readability-identifier-naming)

}  // namespace weir
