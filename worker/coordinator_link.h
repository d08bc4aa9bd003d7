// A worker's stream to the coordinator that leads.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/net/leader_finder.h"
#include "worker/task/deployment.h"

namespace weir {

// Lasts as long as the worker belongs to the cluster under one id. Thread-safe.
class CoordinatorLink {
 public:
  // `heartbeat` is called on the link's own thread.
  static std::unique_ptr<CoordinatorLink> Make(LeaderFinder& finder, std::function<v1::Heartbeat()> heartbeat);
  virtual ~CoordinatorLink() = default;

  // Finds the leader, sends it the hello, and hands over its commands until the stream ends. Gives the
  // reason, which can be that the leader has been silent for its timeout, or has been replaced.
  // `handle` gets the commands in order, on one other thread, and none after Serve has returned.
  virtual Status Serve(const v1::Hello& hello, const std::function<void(v1::CoordinatorMessage&)>& handle) = 0;
  // For the thread that serves: the leader's, or all addresses if it found none.
  virtual const std::string& address() const = 0;
  virtual void Send(v1::WorkerMessage message) = 0;
  // For a command that Serve handed over. The result must not outlive the link.
  virtual std::unique_ptr<Uplink> UplinkFor(const v1::Attempt& attempt) = 0;
  virtual void Close() = 0;
};

}  // namespace weir
