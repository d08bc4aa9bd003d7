// The process's log, on standard error. Thread-safe.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

namespace weir {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError, kOff };

class Options;

// Follows `log.level` and `log.format`. Until then, warnings and errors are logged as text. Call it before any
// thread is started.
void ConfigureLog(const Options& options, LogLevel level_unless_set = LogLevel::kInfo);

// While it lasts, what this thread logs is marked with the job and the task. Either may be empty. The innermost
// scope counts. It must end on the thread that made it.
class LogScope {
 public:
  explicit LogScope(std::string job, std::string task = {});
  LogScope(const LogScope&) = delete;
  LogScope& operator=(const LogScope&) = delete;
  ~LogScope();

  const std::string& job() const { return job_; }
  const std::string& task() const { return task_; }

 private:
  const std::string job_;
  const std::string task_;
  const LogScope* const outer_;
};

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
