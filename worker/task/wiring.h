// This worker's ends of the channels of one attempt.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/data/slot_map.h"
#include "weir/v1/worker.pb.h"
#include "worker/network/transport.h"
#include "worker/task/junction.h"

namespace weir {

// On a narrow edge each sender has a channel to each receiver. On a wide one it has a channel to each worker, where a
// Junction leads on to the receivers. So a worker's channels, and with them its buffers and the watermarks that it
// hears, grow in line with the parallelism. All workers work out the same channels from the plan.
//
// For one thread until it is opened, and thread-safe from then on.
class Wiring {
 public:
  // What goes over an edge.
  struct Traffic {
    Type row_type;
    Barriers barriers;
    Awaited awaited;
  };
  // By the sender's subtask: its channel to each receiver, as Router takes them.
  using Outputs = std::map<uint32_t, std::vector<OutputChannel*>>;

  // `plan` and `slots` must outlive it, and so must `transport`, which is null if the worker does not listen.
  Wiring(const v1::Deploy& plan, const SlotMap& slots, std::string worker_id, Transport* transport);

  [[nodiscard]] bool IsHere(uint32_t vertex, uint32_t subtask) const;

  // Sets a buffer of `memory` aside for each end. It comes first.
  Status Reserve(BufferPool& memory);
  // For all that sends or receives here, none of which may outlive it.
  BufferPool& buffers() { return *buffers_; }

  // Makes the ends of the edge into an input of the operator `index`. `gates` has that of each of its subtasks, or null
  // for one that is elsewhere. REQUIRES: the edge joins two vertices.
  Outputs Connect(int index, int input, const Traffic& traffic, std::span<InputGate* const> gates);
  // Lets elements flow. REQUIRES: all edges are connected.
  void Open();
  // See OutputChannel.
  void Hurry(uint64_t checkpoint);
  void Fail(const Status& status);
  // Returns once no other worker's frame will reach a gate or a channel.
  void Close();

 private:
  // The channels of one edge that end at one gate.
  struct Bundle {
    uint32_t from_vertex;
    uint32_t to_vertex;
    // The senders are those from the first up to the end.
    uint32_t first_sender;
    uint32_t end_sender;
    // Several if the gate is a junction's.
    std::vector<uint32_t> readers;
  };

  [[nodiscard]] std::vector<Bundle> BundlesOf(int index, int input) const;
  [[nodiscard]] PeerAddress WorkerOf(uint32_t vertex, uint32_t subtask) const;
  // Makes the ends that are here, and gives the sending one if that is. `gate` is null if the other is not.
  OutputChannel* AddChannel(ChannelId id, const Bundle& bundle, const Traffic& traffic, InputGate* gate);

  const v1::Deploy& plan_;
  const SlotMap& slots_;
  const std::string worker_id_;
  Transport* const transport_;
  const uint64_t token_;
  uint32_t edge_count_ = 0;
  std::unique_ptr<BufferPool> buffers_;
  std::deque<OutputChannel> outputs_;
  std::deque<Junction> junctions_;
  std::vector<std::function<void()>> openers_;
};

}  // namespace weir
