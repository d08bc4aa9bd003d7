// What an edit may take for granted of earlier rows, because the job before it did not fail on them. So an expression
// that is mended means what it did.
#pragma once

#include <cstdint>
#include <set>

#include "coordinator/evolution/terms.h"

namespace weir {

class Hindsight {
 public:
  // Learns of the job before the edit: each of its terms, and each column that was an event time.
  void Note(const Term& term, TermPool& pool);
  void NoteEventTime(const Term& column) { event_times_.insert(column.meaning); }

  // A term of that job which has the value of `call` wherever it does not fail, if that job lacks `call` itself. Null
  // if there is none. Unless the rows `can_be_retracted`, the two may also differ where that term is NULL.
  const Term* Unmended(const Term& call, bool can_be_retracted, TermPool& pool) const;
  // Whether that job failed on any row for which the condition is not true, and had no such filter.
  bool Enforced(uint64_t condition) const { return enforced_.contains(condition) && !known_.contains(condition); }

 private:
  std::set<uint64_t> known_;
  std::set<uint64_t> enforced_;
  std::set<uint64_t> event_times_;
};

// Whether `wider` is the same sum or product of the same integers, but computed as a DECIMAL.
bool IsWidened(const Term& narrow, const Term& wider);

}  // namespace weir
