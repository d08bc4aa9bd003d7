// The commands of the `weir` program, once their arguments are read.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "client/cli/render/console.h"
#include "client/cli/render/result_printer.h"
#include "common/base/status.h"

namespace weir {

class CoordinatorClient;

enum class ExitStatus : uint8_t {
  kDone = 0,
  // The job or the call failed.
  kFailed = 1,
  // The script or the arguments were refused before anything ran.
  kRefused = 2,
};

struct Arguments {
  // The path of a script or of a compiled job, or "-". Empty if `resume` is given none.
  std::string job;
  std::vector<std::string> job_arguments;
  std::vector<std::string> init_files;
  // Each is NAME=VALUE.
  std::vector<std::string> definitions;
  // A job's id, the beginning of one, or a job's name.
  std::string job_id;
  // For `apply`.
  std::string job_name;
  // Each is KEY=VALUE. `-p` comes last among them.
  std::vector<std::string> assignments;
  OutputFormat format = OutputFormat::kTable;
  std::string state_dir;
  // For `inspect`.
  std::string stored_path;
  std::string operator_name;
  std::string table_name;
  std::string coordinators = "127.0.0.1:6123";
  // Whether `coordinators` was given, by the flag or the environment.
  bool names_cluster = false;
  bool detach = false;
  std::string http;
  // For `test`. Each is TABLE=FILE.
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
  // For `credentials`.
  std::string new_directory;
  std::vector<std::string> hosts;
  std::string savepoint_dir;
  bool drain = false;
  std::string new_parallelism;
  bool dry_run = false;
  bool backfill = false;
};

using Command = ExitStatus(const Arguments& arguments, Console& console);

// In script_commands.cc.
Command RunCommand;
Command SubmitCommand;
Command ExplainCommand;

// In cluster_commands.cc.
Command ListCommand;
Command WorkersCommand;
Command StatusCommand;
Command WaitCommand;
Command CancelCommand;
// Reports the error of `body`. InvalidArgument counts as a refusal.
ExitStatus WithCoordinator(const Arguments& arguments, Console& console,
                           const std::function<Status(CoordinatorClient&)>& body);

// In operation_commands.cc.
Command SavepointCommand;
Command StopCommand;
Command RescaleCommand;

// In deploy_commands.cc.
Command UpgradeCommand;
Command ResumeCommand;
Command ApplyCommand;

// Each in the file of its name.
Command CredentialsCommand;
Command InspectCommand;
Command SqlCommand;
Command TestCommand;
Command TopCommand;

// In option_reference.cc.
Command OptionsCommand;

inline ExitStatus ExitStatusFor(const Status& error) {
  return absl::IsInvalidArgument(error) || absl::IsAlreadyExists(error) ? ExitStatus::kRefused : ExitStatus::kFailed;
}

// Reports an error, if `status` is one, and gives the exit status.
inline ExitStatus Conclude(const Status& status, Console& console, ExitStatus if_error = ExitStatus::kFailed) {
  if (status.ok()) return ExitStatus::kDone;
  console.Note(fmt::format("error: {}", Message(status)));
  return if_error;
}

}  // namespace weir
