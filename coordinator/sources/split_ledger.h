#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "common/connector/source.h"
#include "weir/v1/worker.pb.h"

namespace weir {

// Which subtask of a source has which split in one attempt, and what follows from that for time. It turns an
// enumerator's handouts and its readers' reports into orders. worker/source/enumerator_link.h is the other side.
//
// Under SourceTraits::shares_time, each subtask is told the lowest watermark of the splits that it does not have, those
// on their way included, and stays behind that. One without splits is let idle, so that the watermark of a lone split
// stays exact to the row. But one subtask always stays, as time must wait for the splits to come.
class SplitLedger {
 public:
  struct Rules {
    bool in_order = false;
    bool shares_time = false;
    bool has_watermark = false;
    bool has_idle_timeout = false;
    // Otherwise a subtask without splits passes on the watermark of the others.
    bool lets_idle = true;
  };

  // `highest_watermark` is that of earlier attempts.
  SplitLedger(Rules rules, uint32_t subtasks, Millis highest_watermark = kMinTime)
      : rules_(rules), readers_(subtasks), highest_returned_(highest_watermark) {}

  // One of a subtask that the source does not have is ignored.
  void OnReport(uint32_t subtask, const v1::ReaderReport& report);
  [[nodiscard]] bool has_returned_splits() const { return !returned_.empty(); }

  // Under `shares_time`, the furthest that a split has come which no subtask has any more.
  [[nodiscard]] Millis highest_returned() const { return rules_.shares_time ? highest_returned_ : kMinTime; }

  // These enclose a turn of the enumerator. Its first turn has only the second.
  News BeginTurn();
  void EndTurn(const Handout& handout);
  // The first subtask fails with the enumerator's error.
  void Fail(const Status& error);

  // What is to be sent now, to those subtasks for which there is something new. At first that is all of them.
  std::vector<v1::ReaderOrders> TakeOrders();

 private:
  struct Subtask {
    // Of the splits that it has not returned, by id, and their sum. Endless splits would overflow 64 bits.
    std::map<std::string, uint64_t> weights;
    unsigned __int128 load = 0;
    // The number and the watermark of each split that it is not known to have received.
    std::deque<std::pair<uint64_t, Millis>> on_their_way;
    uint64_t sent = 0;
    // Of the splits that it has returned: those that wait for a turn, and those of the turn that is under way.
    uint64_t unheard = 0;
    uint64_t being_heard = 0;
    // As reported.
    Millis lowest = kMaxTime;
    Millis highest = kMinTime;
    bool idle = false;
    // The orders that stand, as last sent, and the others, which are yet to be.
    std::optional<v1::ReaderOrders> standing;
    v1::ReaderOrders due;

    [[nodiscard]] bool is_vacant() const { return weights.empty() && unheard == 0 && being_heard == 0; }
    [[nodiscard]] Millis HoldsTimeAt() const;
  };

  [[nodiscard]] Subtask& ChooseSubtask(const Split& split);
  void Give(const Split& split);
  void LetVacantOnesIdle();
  [[nodiscard]] v1::ReaderOrders StandingOrders(size_t subtask, const std::vector<Millis>& holds) const;

  Rules rules_;
  std::vector<Subtask> readers_;
  std::vector<Split> returned_;
  Millis highest_returned_;
  Millis owed_watermark_ = kMaxTime;
  bool last_ = false;
};

}  // namespace weir
