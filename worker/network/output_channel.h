// The sending end of a channel.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>

#include "common/base/status.h"
#include "worker/network/buffer_pool.h"
#include "worker/network/element.h"

namespace weir {

// Passes elements on in order, rows only against credit. Thread-safe.
class OutputChannel {
 public:
  // Takes an element and the number of buffers that wait behind it. Gives any credit that it grants at once.
  using Receiver = std::function<uint32_t(Element element, uint32_t backlog)>;

  // REQUIRES: a buffer is reserved for the channel. It is the one that the sender fills.
  OutputChannel(BufferPool& pool, bool remote) : pool_(pool), remote_(remote) {}
  ~OutputChannel() { pool_.Return(borrowed_); }

  // Never waits. After rows, the sender must have room before it collects more.
  void Send(Element element);
  bool HasRoom();
  Status AwaitRoom();

  // Nothing is passed on before the first call of this. Later ones are ignored.
  void Open(Receiver receiver, uint32_t credit);
  void AddCredit(uint32_t credit);
  // Ends all waits, now and later, with this error.
  void Fail(const Status& status);

 private:
  void Pump();
  bool MakeRoom();

  BufferPool& pool_;
  const bool remote_;
  std::mutex mutex_;
  std::condition_variable drained_;
  Receiver receiver_;
  std::deque<Element> queue_;
  uint32_t backlog_ = 0;
  uint32_t borrowed_ = 0;
  uint32_t credit_ = 0;
  Status status_;
};

}  // namespace weir
