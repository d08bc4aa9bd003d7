// A worker's stream to the coordinator.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "worker/task/deployment.h"

namespace weir {

// Lasts as long as the worker belongs to the cluster under one id. Thread-safe, but for Read.
class CoordinatorLink {
 public:
  // `heartbeat` is called on the link's own thread.
  static std::unique_ptr<CoordinatorLink> Make(const std::string& address, std::function<v1::Heartbeat()> heartbeat);
  virtual ~CoordinatorLink() = default;

  // Sends the hello, and hands over the coordinator's commands until the stream ends. Gives the reason,
  // which can be that the coordinator has been silent for its timeout.
  virtual Status Serve(const v1::Hello& hello, const std::function<void(v1::CoordinatorMessage&)>& handle) = 0;
  virtual void Send(v1::WorkerMessage message) = 0;
  // The result must not outlive the link.
  virtual std::unique_ptr<Uplink> UplinkFor(const v1::Attempt& attempt) = 0;
  virtual void Close() = 0;
};

}  // namespace weir
