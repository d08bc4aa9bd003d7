// The sending side of one edge between two vertices.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "weir/v1/job_graph.pb.h"
#include "worker/network/output_channel.h"
#include "worker/state/keys.h"
#include "worker/task/backpressure.h"

namespace weir {

// Copies rows into a buffer for each channel, so that what waits holds on to nothing but itself.
// For the task's thread.
class Router {
 public:
  // `channels` has that of each receiving subtask, in their order. A FORWARD edge has one. Subtasks that have the same
  // share it, and so its buffer. The channels and `backpressure` must outlive it.
  Router(const v1::Edge& edge, const Type& row_type, std::span<OutputChannel* const> channels, uint32_t subtask,
         uint32_t key_group_count, size_t batch_rows, Backpressure& backpressure);

  // These two wait while a receiver is behind, and give the error of a channel that has failed.
  Status Route(const Batch& batch);
  Status Flush();
  // Sends anything but rows to all channels, without waiting. REQUIRES: it is flushed.
  void Announce(const Element& element);

 private:
  // A channel, and the buffer that is being filled for it.
  struct Outlet {
    OutputChannel* channel;
    BatchBuilder buffer;
    size_t bytes = 0;
    // How many rows of the buffer are for each of its readers, and if it has several, which.
    std::vector<size_t> rows_of_reader;
    std::vector<RowRun> runs;
  };

  // A receiving subtask.
  struct Target {
    Outlet* outlet;
    uint32_t reader;
    // Those of the batch in hand.
    std::vector<uint32_t> rows;
  };

  // How many more rows go into a buffer, and what it then holds.
  struct Portion {
    size_t rows;
    size_t total_bytes;
  };

  Status RouteByKey(const Batch& batch);
  Portion WhatFits(const Target& target, const Batch& batch, Rows rows) const;
  Status Append(const Target& target, const Batch& batch, Rows rows);
  Status Send(Outlet& outlet);

  const v1::Edge::Partitioning partitioning_;
  const std::vector<uint32_t> key_columns_;
  const std::optional<uint32_t> to_all_;
  const size_t batch_rows_;
  Backpressure& backpressure_;
  std::deque<Outlet> outlets_;
  // Of a broadcast, one stands for all readers of an outlet.
  std::vector<Target> targets_;
  // The target of each key group.
  std::vector<uint32_t> owners_;
  size_t turn_;
  Keys keys_;
  // Of each row of the batch in hand.
  std::vector<uint32_t> sizes_;
  std::vector<uint32_t> all_rows_;
};

}  // namespace weir
