// From a command line's JOB to jobs that mean the same on any machine.
#pragma once

#include <optional>
#include <string>

#include "client/cli/commands/commands.h"
#include "sql/script.h"

namespace weir {

struct LoadedScript {
  std::string file_name;
  // Each job has a name, and options of the job's scope only, with nothing relative to this client.
  std::vector<ScriptStep> steps;
  // The options of other scopes, from the arguments and the script alike.
  Options daemon_options;
  // Those that have been reported.
  std::vector<std::string> warnings;
  // Plans the steps anew. Null in the shell.
  std::function<StatusOr<Script>(const PrecedentFinder&)> plan;
};

// Reports notices and warnings. If the script or the options are refused, reports why and gives nothing.
std::optional<LoadedScript> LoadScript(const Arguments& arguments, Console& console);

// The same with other tables in place of the script's, unless `substitutes` is null. It must outlive the result.
std::optional<LoadedScript> LoadScriptWith(TableSubstitutes* substitutes, const Arguments& arguments, Console& console);

// Replaces the steps by those that follow these precedents. Reports as LoadScript, but for what that has said.
bool PlanAgain(LoadedScript& script, const PrecedentFinder& find_precedent, Console& console);

// The steps of LoadScript, which report in the same way.
std::optional<Options> LoadClientOptions(const Arguments& arguments, Console& console);
std::optional<ScriptSetting> LoadScriptSetting(const Arguments& arguments, Console& console);
std::optional<LoadedScript> CompleteScript(Script script, const std::string& file_name, Console& console);

// A name for this machine's zone that another machine understands, or failing that its present offset.
std::string LocalZoneName();

// Says which of the script's daemon options have no effect, as the daemons already run with `in_force`.
void NoteIdleOptions(const LoadedScript& script, const Options& in_force, Console& console);

}  // namespace weir
