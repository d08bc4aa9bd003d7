// weir-worker.
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/strings.h"
#include "common/net/daemon.h"
#include "common/net/listening_socket.h"
#include "worker/worker.h"

namespace weir {
namespace {

StatusOr<std::shared_ptr<void>> StartWorker(const std::string& coordinators, const std::string& slots,
                                            WorkerConfig config) {
  constexpr int64_t kMostSlots = 32768;
  const int64_t count = ToInteger(slots).value_or(0);
  if (count < 1 || count > kMostSlots)
    return InvalidArgument("--slots takes a number from 1 to {}, not {}", kMostSlots, Quoted(slots));
  config.slots = static_cast<int>(count);
  for (const std::string_view address : SplitText(coordinators, ',')) {
    WEIR_RETURN_IF_ERROR(
        Annotate(ParseHostPort(config.coordinators.emplace_back(TrimSpace(address))).status(), "--coordinator"));
  }
  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<Worker> worker, Worker::Start(std::move(config)));
  return worker;
}

}  // namespace

}  // namespace weir

int main(int argc, char** argv) {
  std::string coordinators = "127.0.0.1:6123";
  std::string slots = "1";
  std::string http;
  const weir::DaemonSpec spec{
      .name = "weir-worker",
      .description = "Runs the tasks that a Weir coordinator gives it.",
      .flags = {{"--coordinator", "HOST:PORT[,...]", "The coordinator; several addresses are tried in turn",
                 &coordinators},
                {"--slots", "N", "How many subtasks of a job fit here; one for each core suits", &slots},
                {"--http", "HOST:PORT", "Where metrics and probes are served; by default, nowhere", &http}},
      .start =
          [&](const std::string& data_dir, const weir::Options& options) {
            return weir::StartWorker(coordinators, slots, {.data_dir = data_dir, .options = options, .http = http});
          },
      .drain = [](void* worker) { static_cast<weir::Worker*>(worker)->Drain(); }};
  return weir::RunDaemon(spec, argc, argv);
}
