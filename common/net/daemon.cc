#include "common/net/daemon.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "common/base/log.h"
#include "common/base/options/option_list.h"
#include "common/net/security.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

constexpr int kExitFailed = 1;
constexpr int kExitRefused = 2;

// The usual limit of 1,024 is for programs that use select.
void AllowManyOpenFiles() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

Status ServeUntilSignal(const DaemonSpec& spec, const std::string& data_dir, const Options& options) {
  // Threads inherit the mask, so only sigwait sees these.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A shell starts background programs with SIGINT ignored.
  std::signal(SIGINT, SIG_DFL);
  // A closed socket or a file past its size limit gives an error where it is written.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  AllowManyOpenFiles();
  WEIR_RETURN_IF_ERROR(Security::Configure(options, Credentials::Use::kServing));
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<void> lock, LockDirectory(data_dir));
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::canonical(data_dir, error);
  if (error) return SystemError(error.value(), "resolve", data_dir);
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<void> service, spec.start(absolute.string(), options));

  int received = 0;
  sigwait(&signals, &received);
  LogInfo("shutting down on {}", received == SIGINT ? "SIGINT" : "SIGTERM");
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  if (received == SIGTERM && spec.drain) spec.drain(service.get());
  return OkStatus();
}

}  // namespace

StatusOr<std::shared_ptr<void>> LockDirectory(const std::string& directory) {
  std::error_code error;
  if (std::filesystem::create_directories(directory, error))
    std::filesystem::permissions(directory, std::filesystem::perms::owner_all, error);
  if (error) return SystemError(error.value(), "make the directory", directory);
  const int descriptor = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return SystemError(errno, "open", directory);
  std::shared_ptr<void> lock(nullptr, [descriptor](void* /*unused*/) { close(descriptor); });
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) return SystemError(errno, "lock", directory);
  return FailedPrecondition("'{}' is in use by another process: give each its own directory", directory);
}

int RunDaemon(const DaemonSpec& spec, int argc, char** argv) {
  std::string data_dir;
  std::string config_file;
  std::string credentials;
  bool insecure = false;
  std::vector<std::string> assignments;
  CLI::App app(spec.description, spec.name);
  app.set_version_flag("--version", spec.name + " " WEIR_VERSION);
  for (const DaemonFlag& flag : spec.flags) {
    app.add_option(flag.name, *flag.value, flag.help)->type_name(flag.value_name)->capture_default_str();
  }
  app.add_option("--data-dir", data_dir, "A directory for this process alone; made if missing")
      ->type_name("DIR")
      ->required();
  app.add_option("--credentials", credentials, "The `daemon` directory that `weir credentials` made")->type_name("DIR");
  app.add_flag("--insecure", insecure, "Without credentials, obey any user, and listen beyond loopback");
  app.add_option("--config", config_file, "A YAML file of options")->type_name("FILE");
  app.add_option("--set", assignments, "An option, which overrides the file; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitRefused;
  }

  const auto report = [&](const Status& status, int exit_status) {
    fmt::print(stderr, "{}: error: {}\n", spec.name, Message(status));
    return exit_status;
  };
  if (!credentials.empty()) assignments.push_back(fmt::format("{}={}", opt::kCredentialsDir.key, credentials));
  if (insecure) assignments.push_back(fmt::format("{}=true", opt::kInsecure.key));
  std::vector<std::string> notices;
  const StatusOr<Options> options = LoadOptions(config_file, assignments, notices);
  if (!options.ok()) return report(options.status(), kExitRefused);
  ConfigureLog(*options);
  FileSystem::Configure(*options);
  for (const std::string& notice : notices) LogWarning("{}", notice);

  const Status status = ServeUntilSignal(spec, data_dir, *options);
  return status.ok() ? 0 : report(status, absl::IsInvalidArgument(status) ? kExitRefused : kExitFailed);
}

}  // namespace weir
