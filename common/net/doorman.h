// Accepts connections for gRPC, which would take any number, and stops listening for good once it runs out of files.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <thread>

#include "common/net/listening_socket.h"

namespace weir {

class Doorman {
 public:
  // `admit` owns the connection, and is called on the doorman's thread. Those past Security::max_connections
  // are closed instead.
  Doorman(ListeningSocket socket, std::function<void(int listener, int connection)> admit);
  // Waits for a call of `admit` that is under way. Admitted connections stay open.
  ~Doorman();

 private:
  void Run(const std::stop_token& stop);
  bool HasRoom();

  ListeningSocket socket_;
  const std::function<void(int, int)> admit_;
  // Nobody says when a connection is closed, but its descriptor then has another inode, or none.
  std::map<int, ino_t> admitted_;
  std::jthread thread_;
};

}  // namespace weir
