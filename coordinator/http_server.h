// The coordinator's HTTP routes: /healthz answers 200 while the process lives, and /readyz answers
// 200 while it takes calls and 503 otherwise.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <thread>

#include "common/base/status.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace weir {

class HttpServer {
 public:
  // `address` is HOST:PORT, where port 0 picks a free one.
  static StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address);
  ~HttpServer();

  // With the port that was bound.
  const std::string& address() const { return address_; }
  void SetReady(bool ready) { ready_ = ready; }

 private:
  HttpServer();

  std::unique_ptr<httplib::Server> server_;
  std::string address_;
  std::atomic<bool> ready_ = false;
  std::atomic<bool> done_ = false;
  std::thread listener_;
};

}  // namespace weir
