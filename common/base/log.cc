#include "common/base/log.h"

#include <absl/time/clock.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/base/json.h"
#include "common/base/options/option_list.h"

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

std::string TextLine(std::string_view job, std::string_view task, std::string_view message) {
  std::string line;
  if (!job.empty()) line += fmt::format("job {}: ", job);
  if (!task.empty()) line += fmt::format("task {}: ", task);
  return line.append(message);
}

std::string JsonLine(LogLevel level, std::string_view job, std::string_view task, std::string_view message) {
  const spdlog::string_view_t level_name = spdlog::level::to_string_view(ToSpdlog(level));
  Json line = {{"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone())},
               {"level", std::string_view(level_name.data(), level_name.size())}};
  if (!job.empty()) line["job"] = job;
  if (!task.empty()) line["task"] = task;
  line["message"] = message;
  return DumpJson(line);
}

}  // namespace

void ConfigureLog(const Options& options, LogLevel level_unless_set) {
  const bool is_set = options.Has(opt::kLogLevel);
  ProcessLog().set_level(ToSpdlog(is_set ? LogLevelNamed(options.Text(opt::kLogLevel)) : level_unless_set));
  logs_json = options.Text(opt::kLogFormat) == "json";
  if (logs_json) ProcessLog().set_pattern("%v");
}

LogScope::LogScope(std::string job, std::string task)
    : job_(std::move(job)), task_(std::move(task)), outer_(std::exchange(innermost_scope, this)) {}

LogScope::~LogScope() { innermost_scope = outer_; }

void Logger::Write(fmt::string_view format, fmt::format_args args) const {
  if (!ProcessLog().should_log(ToSpdlog(level))) return;
  const std::string message = fmt::vformat(format, args);
  const std::string_view job = innermost_scope != nullptr ? innermost_scope->job() : std::string_view();
  const std::string_view task = innermost_scope != nullptr ? innermost_scope->task() : std::string_view();
  const std::string line = logs_json ? JsonLine(level, job, task, message) : TextLine(job, task, message);
  ProcessLog().log(ToSpdlog(level), spdlog::string_view_t(line));
}

}  // namespace weir
