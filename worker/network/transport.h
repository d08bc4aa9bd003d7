// Channels to other workers, over one TCP connection for each.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "worker/network/frame.h"
#include "worker/network/input_gate.h"
#include "worker/network/output_channel.h"

namespace weir {

struct PeerAddress {
  std::string worker_id;
  std::string address;
};

// Thread-safe. A broken connection fails the ends of all its channels.
class Transport {
 public:
  // Port 0 picks a free one. Connections ask for what the process's Security says. It begins with `threads`, and adds
  // more while those are busy.
  static StatusOr<std::unique_ptr<Transport>> Listen(const std::string& host, int port, size_t threads = 1);
  virtual ~Transport() = default;

  // HOST:PORT.
  virtual const std::string& address() const = 0;
  virtual uint32_t connection_count() const = 0;
  // Closes all connections, and accepts only those that are meant for this id.
  virtual void Become(const std::string& worker_id) = 0;
  // For connections that are made from now on. Two workers can lose each other and still reach the coordinator.
  virtual void SetLongestSilence(Millis silence) = 0;

  // The channel and the gate must last until Remove.
  virtual void AddOutput(const PeerAddress& peer, ChannelId id, OutputChannel& channel) = 0;
  virtual void AddInput(const PeerAddress& peer, ChannelId id, InputGate& gate, size_t channel) = 0;
  virtual void Grant(ChannelId id, uint32_t credit) = 0;
  // Returns once no channel of the attempt will be touched again.
  virtual void Remove(uint64_t attempt) = 0;
};

}  // namespace weir
