// How workers and clients follow the leader among their coordinators.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "common/base/status.h"

namespace weir {

// It remembers the highest epoch that it has seen, and never goes back to a leader of a lower one.
// Only one Find or Watch may be under way at a time.
class LeaderFinder {
 public:
  // HOST:PORT, or "unix:PATH". REQUIRES: there is one at least.
  explicit LeaderFinder(std::vector<std::string> addresses);
  ~LeaderFinder();

  const std::vector<std::string>& addresses() const { return addresses_; }

  // Asks all at once, so one that hangs delays nothing. A coordinator without standbys leads if none before
  // it in the list answers. Unavailable, within about a second, if none leads.
  StatusOr<std::string> Find(const std::stop_token& stop);
  // Whether a coordinator that stands for election has ever answered, so that a leader may be on its way.
  bool has_standbys() const { return has_standbys_; }

  // A leader that is paused or cut off closes no connection. So until the result is destroyed, this asks
  // the others whenever `in_doubt`, and calls `on_replaced` if one of them has taken over. Both are called on
  // the thread that is returned, which must not outlive the finder.
  std::jthread Watch(const std::string& leader, std::function<bool()> in_doubt, std::function<void()> on_replaced);

  // For the epoch of a command: false if its sender has been replaced. 0 is that of a coordinator
  // without standbys. Thread-safe.
  bool Admit(uint64_t epoch);

 private:
  struct Contact;
  struct Question;

  // Gives the index of a leader of at least `least_epoch`.
  StatusOr<size_t> Poll(std::string_view skipped, uint64_t least_epoch, const std::stop_token& stop);

  const std::vector<std::string> addresses_;
  std::vector<Contact> contacts_;
  std::atomic<uint64_t> epoch_ = 0;
  bool has_standbys_ = false;
};

}  // namespace weir
