// What the main functions of weir-coordinator and weir-worker share.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/options/options.h"
#include "common/base/status.h"

namespace weir {

// A flag beside those that all daemons have.
struct DaemonFlag {
  // Such as "--listen".
  std::string name;
  // Such as "HOST:PORT".
  std::string value_name;
  std::string help;
  // Holds the default, and then what was given.
  std::string* value = nullptr;
};

struct DaemonSpec {
  std::string name;
  std::string description;
  std::vector<DaemonFlag> flags;
  // Starts the service in `data_dir`, which is absolute, exists and is locked. The service runs until
  // the result is destroyed. It logs one line "listening on NAME=HOST:PORT NAME=HOST:PORT ...".
  std::function<StatusOr<std::shared_ptr<void>>(const std::string& data_dir, const Options& options)> start;
  // If set, it is called at SIGTERM with what `start` gave, to hand work over before that is destroyed.
  std::function<void(void* service)> drain;
};

// Reads the arguments, sets up the log and Security, starts the service, and stops it at SIGINT or SIGTERM.
// A second signal ends the process at once. Returns the exit status: 2 if the arguments were refused
// (or `start` gave InvalidArgument), 1 after any other error. Call it before any thread is started.
int RunDaemon(const DaemonSpec& spec, int argc, char** argv);

// Makes the directory if it is missing, for this user alone, and keeps other processes from locking it until the
// result is destroyed or this process ends. FailedPrecondition if another holds it.
StatusOr<std::shared_ptr<void>> LockDirectory(const std::string& directory);

}  // namespace weir
