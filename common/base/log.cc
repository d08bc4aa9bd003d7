#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <utility>

#include "common/base/option_list.h"
#include "common/base/strings.h"

namespace weir {
namespace {

bool logs_json = false;
thread_local const LogScope* innermost_scope = nullptr;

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

LogLevel LogLevelNamed(std::string_view name) {
  if (name == "debug") return LogLevel::kDebug;
  if (name.starts_with("warn")) return LogLevel::kWarning;
  if (name == "error") return LogLevel::kError;
  return name == "off" ? LogLevel::kOff : LogLevel::kInfo;
}

std::string LineOf(std::string_view job, std::string_view task, std::string_view message) {
  std::string line;
  for (const auto& [key, value] : {std::pair("job", job), std::pair("task", task)}) {
    if (value.empty()) continue;
    line += logs_json ? fmt::format("\"{}\":", key) : fmt::format("{} {}: ", key, value);
    if (!logs_json) continue;
    WriteJsonString(value, line);
    line += ',';
  }
  if (!logs_json) return line.append(message);
  WriteJsonString(message, line.append("\"message\":"));
  return line;
}

}  // namespace

void ConfigureLog(const Options& options, LogLevel level_unless_set) {
  const bool is_set = options.Has(opt::kLogLevel);
  ProcessLog().set_level(ToSpdlog(is_set ? LogLevelNamed(options.Text(opt::kLogLevel)) : level_unless_set));
  logs_json = options.Text(opt::kLogFormat) == "json";
  if (logs_json) {
    ProcessLog().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})", spdlog::pattern_time_type::utc);
  }
}

LogScope::LogScope(std::string job, std::string task)
    : job_(std::move(job)), task_(std::move(task)), outer_(std::exchange(innermost_scope, this)) {}

LogScope::~LogScope() { innermost_scope = outer_; }

void Logger::Write(fmt::string_view format, fmt::format_args args) const {
  if (!ProcessLog().should_log(ToSpdlog(level))) return;
  const std::string message = fmt::vformat(format, args);
  const LogScope* scope = innermost_scope;
  const std::string line = scope != nullptr ? LineOf(scope->job(), scope->task(), message) : LineOf("", "", message);
  ProcessLog().log(ToSpdlog(level), spdlog::string_view_t(line));
}

}  // namespace weir
