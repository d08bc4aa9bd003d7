#include "client/cli/script_loader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "client/cli/render/text_table.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/base/time_zone.h"
#include "common/base/utf8.h"
#include "common/plugin/library.h"
#include "common/storage/file_system.h"
#include "sql/script_limits.h"

namespace weir {
namespace {

// Stops a little past the longest script, which the planner then refuses.
StatusOr<std::string> ReadToEnd(int descriptor, const std::string& path) {
  std::string text;
  std::array<char, 64 << 10> buffer{};
  while (text.size() <= sql::kMaxScriptBytes) {
    const ssize_t size = read(descriptor, buffer.data(), buffer.size());
    if (size == 0) break;
    if (size < 0 && errno != EINTR) return SystemError(errno, "read the script", path);
    if (size > 0) text.append(buffer.data(), size);
  }
  return text;
}

StatusOr<std::string> ReadScript(const std::string& path) {
  if (path == "-") return ReadToEnd(STDIN_FILENO, path);
  if (path.ends_with(".jar"))
    return Unsupported("{} is a JVM job, which is not supported; write it in SQL or C++", Quoted(path));
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return SystemError(errno, "open the script", path);
  StatusOr<std::string> text = ReadToEnd(descriptor, path);
  close(descriptor);
  return text;
}

std::string FileNameOf(const std::string& path) { return path == "-" ? "<stdin>" : path; }

// No message shows a value, which may be a secret.
StatusOr<sql::Variables> ParseDefinitions(const std::vector<std::string>& definitions) {
  sql::Variables variables;
  for (const std::string& definition : definitions) {
    const size_t sign = definition.find('=');
    const std::string name = definition.substr(0, sign);
    if (sign == std::string::npos || !sql::IsVariableName(name))
      return InvalidArgument("--define takes NAME=VALUE, with a name of letters, digits, '_', '.' and '-'");
    if (!IsValidUtf8(definition)) return InvalidArgument("the value of --define {} is not UTF-8", name);
    variables[name] = definition.substr(sign + 1);
  }
  return variables;
}

Status ResolvePaths(Options& options) {
  for (const OptionSpec* path : {&opt::kCheckpointDir, &opt::kSavepointDir, &opt::kSavepointPath}) {
    if (options.Has(*path)) WEIR_RETURN_IF_ERROR(options.Set(path->key, AbsolutePath(options.Text(*path))).status());
  }
  return OkStatus();
}

std::string JobNameOf(const ScriptStep& step, const std::string& file_name) {
  if (std::string name = step.options.Text(opt::kJobName); !name.empty()) return name;
  std::vector<std::string> sinks;
  for (const v1::Operator& op : step.job->operators()) {
    const std::string& table = op.sink().table().name();
    if (op.has_sink() && std::ranges::find(sinks, table) == sinks.end()) sinks.push_back(table);
  }
  return sinks.empty() ? std::filesystem::path(file_name).filename().native() : JoinText(sinks, ", ");
}

Status CompleteJob(ScriptStep& step, const std::string& file_name, Options& daemon_options) {
  // These would mean something else on a worker.
  WEIR_RETURN_IF_ERROR(ResolvePaths(step.options));
  if (step.options.Text(opt::kLocalTimeZone) == opt::kLocalTimeZone.default_value)
    WEIR_RETURN_IF_ERROR(step.options.Set(opt::kLocalTimeZone.key, LocalZoneName()).status());
  step.job->set_name(Printable(JobNameOf(step, file_name)));
  auto& job_options = *step.job->mutable_options();
  for (const OptionSpec* option : AllOptions()) {
    if (!step.options.Has(*option)) continue;
    const std::string key(option->key);
    const std::string& value = step.options.values().find(key)->second;
    if (option->scope == OptionScope::kJob) {
      job_options[key] = value;
    } else {
      job_options.erase(key);
      if (option->scope != OptionScope::kClient) WEIR_RETURN_IF_ERROR(daemon_options.Set(key, value).status());
    }
  }
  return OkStatus();
}

std::nullopt_t Refuse(const Status& status, Console& console) {
  Conclude(status, console);
  return std::nullopt;
}

}  // namespace

std::string LocalZoneName() {
  std::string name;
  if (const char* variable = std::getenv("TZ")) name = variable + (*variable == ':' ? 1 : 0);
  if (std::getenv("TZ") == nullptr || name.starts_with('/')) {
    std::error_code error;
    const std::string path = name.empty() ? "/etc/localtime" : name;
    const std::filesystem::path target = std::filesystem::read_symlink(path, error);
    name = error ? path : target.native();
    constexpr std::string_view kFolder = "zoneinfo/";
    if (const size_t at = name.rfind(kFolder); at != std::string::npos) name.erase(0, at + kFolder.size());
  }
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  // To the C library "GMT+8" is west of Greenwich, so the offsets are compared.
  const StatusOr<TimeZone> zone = TimeZone::Load(name);
  if (name != "default" && zone.ok() && zone->OffsetAtInstant(now) == local.tm_gmtoff) {
    return name == "Etc/UTC" ? "UTC" : name;
  }
  if (local.tm_gmtoff == 0) return "UTC";
  const int64_t minutes = std::abs(local.tm_gmtoff) / 60;
  return fmt::format("GMT{}{:02}:{:02}", local.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

std::optional<Options> LoadClientOptions(const Arguments& arguments, Console& console) {
  std::vector<std::string> notices;
  StatusOr<Options> options = LoadOptions("", arguments.assignments, notices);
  if (!options.ok()) return Refuse(options.status(), console);
  for (const std::string& notice : notices) console.Note(notice);
  if (const Status resolved = ResolvePaths(*options); !resolved.ok()) return Refuse(resolved, console);
  return *std::move(options);
}

std::optional<ScriptSetting> LoadScriptSetting(const Arguments& arguments, Console& console) {
  StatusOr<sql::Variables> variables = ParseDefinitions(arguments.definitions);
  if (!variables.ok()) return Refuse(variables.status(), console);
  if (std::ranges::count(arguments.init_files, "-") + (arguments.job == "-" ? 1 : 0) > 1)
    return Refuse(InvalidArgument("only one script can come from standard input"), console);
  ScriptSetting setting = {.variables = *std::move(variables)};
  for (const std::string& path : arguments.init_files) {
    StatusOr<std::string> text = ReadScript(path);
    if (!text.ok()) return Refuse(Annotate(text.status(), "--init"), console);
    setting.init_files.push_back({FileNameOf(path), *std::move(text)});
  }
  return setting;
}

std::optional<LoadedScript> CompleteScript(Script script, const std::string& file_name, Console& console) {
  for (const std::string& warning : script.warnings) console.NoteVerbatim(warning);
  LoadedScript loaded{.file_name = file_name, .steps = std::move(script.steps), .warnings = std::move(script.warnings)};
  for (ScriptStep& step : loaded.steps) {
    const Status status = step.job ? CompleteJob(step, file_name, loaded.daemon_options) : OkStatus();
    if (!status.ok()) return Refuse(status, console);
  }
  return loaded;
}

void NoteIdleOptions(const LoadedScript& script, const Options& in_force, Console& console) {
  for (const OptionSpec* option : AllOptions()) {
    if (!script.daemon_options.Has(*option)) continue;
    if (in_force.Has(*option) && in_force.Text(*option) == script.daemon_options.Text(*option)) continue;
    std::string_view owner = "the daemons";
    if (option->scope == OptionScope::kWorker) owner = "the workers";
    if (option->scope == OptionScope::kCoordinator) owner = "the coordinator";
    console.Note(
        fmt::format("the option '{}' belongs to {}, and has no effect on a submitted job", option->key, owner));
  }
}

std::optional<LoadedScript> LoadScript(const Arguments& arguments, Console& console) {
  return LoadScriptWith(nullptr, arguments, console);
}

std::optional<LoadedScript> LoadScriptWith(TableSubstitutes* substitutes, const Arguments& arguments,
                                           Console& console) {
  const std::optional<Options> options = LoadClientOptions(arguments, console);
  std::optional<ScriptSetting> setting = options ? LoadScriptSetting(arguments, console) : std::nullopt;
  if (!setting) return std::nullopt;
  setting->substitutes = substitutes;
  StatusOr<std::string> text = ReadScript(arguments.job);
  if (!text.ok()) return Refuse(text.status(), console);
  const std::string file_name = FileNameOf(arguments.job);
  StatusOr<std::shared_ptr<const Library>> library = nullptr;
  if (arguments.job != "-" && (text->starts_with("\177ELF") || file_name.ends_with(".so"))) {
    // Its own sources and sinks cannot be replaced.
    if (substitutes != nullptr)
      return Refuse(Unsupported("{} is a C++ job, which is tested with weir/testing.h", Quoted(file_name)), console);
    library = Library::Read(AbsolutePath(arguments.job), arguments.job_arguments, *options);
  } else if (!arguments.job_arguments.empty()) {
    library =
        InvalidArgument("{} was not expected: only a C++ job takes arguments", Quoted(arguments.job_arguments[0]));
  }
  if (!library.ok()) return Refuse(library.status(), console);
  const auto plan = [library = *library, text = *text, file_name, options = *options,
                     setting = *setting](const PrecedentFinder& find) {
    return library ? PlanCompiledJob(library, options, find, setting)
                   : PlanScript(text, file_name, options, find, setting);
  };
  StatusOr<Script> script = plan(nullptr);
  if (!script.ok()) {
    console.NoteVerbatim(Message(script.status()));
    return std::nullopt;
  }
  std::optional<LoadedScript> loaded = CompleteScript(*std::move(script), file_name, console);
  if (!loaded) return std::nullopt;
  if (loaded->steps.empty()) console.Note("the script has no query and no INSERT, so there is nothing to run");
  loaded->plan = plan;
  return loaded;
}

bool PlanAgain(LoadedScript& script, const PrecedentFinder& find_precedent, Console& console) {
  StatusOr<Script> planned = script.plan(find_precedent);
  if (!planned.ok()) {
    console.NoteVerbatim(Message(planned.status()));
    return false;
  }
  std::erase_if(planned->warnings,
                [&](const std::string& text) { return std::ranges::count(script.warnings, text) > 0; });
  std::optional<LoadedScript> again = CompleteScript(*std::move(planned), script.file_name, console);
  if (again) script.steps = std::move(again->steps);
  return again.has_value();
}

}  // namespace weir
