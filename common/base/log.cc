#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

namespace weir {
namespace {

spdlog::logger& ProcessLog() {
  // Never destroyed, as threads may log while the process exits.
  static spdlog::logger* const log = [] {
    auto* made = new spdlog::logger("weir", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
    made->set_level(spdlog::level::warn);
    return made;
  }();
  return *log;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err,
                                  spdlog::level::off};
  return kLevels.at(static_cast<size_t>(level));
}

}  // namespace

LogLevel LogLevelNamed(std::string_view name) {
  if (name == "debug") return LogLevel::kDebug;
  if (name.starts_with("warn")) return LogLevel::kWarning;
  if (name == "error") return LogLevel::kError;
  return name == "off" ? LogLevel::kOff : LogLevel::kInfo;
}

void SetLogLevel(LogLevel level) { ProcessLog().set_level(ToSpdlog(level)); }

void Logger::Write(fmt::string_view format, fmt::format_args args) const {
  if (!ProcessLog().should_log(ToSpdlog(level))) return;
  const std::string message = fmt::vformat(format, args);
  ProcessLog().log(ToSpdlog(level), spdlog::string_view_t(message));
}

}  // namespace weir
