// `weir credentials`.
#include <filesystem>

#include "client/cli/cluster_credentials.h"
#include "client/cli/commands/commands.h"

namespace weir {
namespace {

Status MakeCredentials(const std::string& directory, const std::vector<std::string>& hosts) {
  std::error_code error;
  if (std::filesystem::exists(directory, error) && !std::filesystem::is_empty(directory, error)) {
    return InvalidArgument(
        "'{}' is not empty, and new credentials would not work with any that are there: name another", directory);
  }
  WEIR_ASSIGN_OR_RETURN(const ClusterCredentials made, MakeClusterCredentials(hosts));
  std::filesystem::create_directories(directory, error);
  if (error) return SystemError(error.value(), "make the directory", directory);
  WEIR_RETURN_IF_ERROR(made.daemon.Save(directory + "/daemon"));
  WEIR_RETURN_IF_ERROR(made.client.Save(directory + "/client"));
  return made.monitor.Save(directory + "/monitor");
}

}  // namespace

ExitStatus CredentialsCommand(const Arguments& arguments, Console& console) {
  const Status status = MakeCredentials(arguments.new_directory, arguments.hosts);
  if (!status.ok()) return Conclude(status, console, ExitStatusFor(status));
  console.NoteVerbatim(
      fmt::format("{0}/daemon    for --credentials of each coordinator and worker\n"
                  "{0}/client    for --credentials or WEIR_CREDENTIALS of those who run jobs\n"
                  "{0}/monitor   likewise for those who only watch, and for Prometheus",
                  arguments.new_directory));
  return ExitStatus::kDone;
}

}  // namespace weir
