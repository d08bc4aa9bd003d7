// How a connector finds the splits of a table, and hands them out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/connector/split.h"
#include "common/data/column_filter.h"

namespace weir {

struct EnumerationRequest {
  // How many read the table in this attempt.
  uint32_t subtasks = 1;
  // The job's result is the same in any order of the rows, so what has an order may be cut up too.
  bool any_order = false;
  // A job that is restored may have others, so remember the splits that these rule out.
  std::vector<ColumnFilter> filters;
};

// All that a checkpoint holds of a table.
struct Enumeration {
  // The enumerator's own: empty, or a protobuf message in a StoredForm.
  std::string state;
  // Those that `state` counts as handed out, in the order of their ids, and each as far as it has been read.
  std::vector<Split> splits;
};

// What has happened since an enumerator's last turn.
struct News {
  // The splits that have ended or were recalled, each with its position, its watermark and its subtask.
  std::vector<Split> returned;
  // Under SourceTraits::shares_time, the lowest watermark of the splits that are being read. Otherwise, and if none
  // holds time back, kMaxTime.
  Millis watermark = kMaxTime;
  // The checkpoint that was asked for is complete.
  bool checkpointed = false;
};

// What an enumerator does in one turn. It takes effect as a whole, so a checkpoint has all of it or nothing.
struct Handout {
  std::vector<Split> splits;
  // The ids of splits that their subtasks are to give back. Each is read at least once before that.
  std::vector<std::string> recalls;
  // For Enumeration::state, unless it is as it was. From here on it answers for the splits that the turn's News had.
  std::optional<std::string> state;
  // Unless this is kMaxTime, splits are owed that belong with those so far, and this is their lowest watermark. Until
  // the next turn, time does not pass it, and a lookup does not take its table to be whole.
  Millis owed_watermark = kMaxTime;
  // How long until the next turn, unless there is news before.
  Millis pause = kMaxTime;
  // Asks for a checkpoint that holds this turn. Once that is complete, the rows of all splits that have been returned
  // have passed through the whole job, so no row of another subtask can overtake them.
  bool wants_checkpoint = false;
  // There is no further turn, and the table ends with the splits that have been handed out.
  bool last = false;
  // What the user should know, though the job goes on.
  std::vector<std::string> warnings;
};

// Runs once for a job, in the coordinator's process. The calls come one at a time, on threads that no other job needs,
// so they may wait for a server. They run in a CancelScope that ends with their attempt. Checkpoints do not wait for
// them. An error fails the attempt, and the object is then only destroyed.
class Enumerator {
 public:
  virtual ~Enumerator() = default;

  // Where a new job starts. This is stored before any row is read, and the object gets no other call. Any error fails a
  // job that has just been submitted, since a server that does not answer then is likely a wrong address.
  virtual StatusOr<Enumeration> Begin() = 0;

  // The first turn of every attempt. No subtask has a split yet: those of `stored` are the enumerator's to hand out
  // again, as they are or cut up. A restore waits for it, so it should ask no server, and keep no connection.
  virtual StatusOr<Handout> Resume(Enumeration stored) {
    return Handout{.splits = std::move(stored.splits), .last = true};
  }

  // Each further turn.
  virtual StatusOr<Handout> Poll(const News& /*news*/) { return Handout{.last = true}; }
};

}  // namespace weir
