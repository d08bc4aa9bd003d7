// How bad rows are written to `dead-letter.path`, and spoken of where there is none.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/time_zone.h"
#include "common/connector/sink.h"

namespace weir {

// Of a row of `rows`, whose columns are the fields of `row_type`. It keeps nothing of the batch alive.
DeadLetter LetterOfRow(const Type& row_type, const Batch& rows, size_t row, std::string reason);

// The letter as one line of JSON. `step` is the name of the operator that has set it aside.
std::string LineOf(const DeadLetter& letter, std::string_view step, const TimeZone& zone);

// The error for a row that has nowhere to go. REQUIRES: the letter is of a row.
Status UnwantedRow(const DeadLetter& letter, const TimeZone& zone);

// Writes the letters as one file of `directory`, in place of any that `context`'s sink has written there under `name`.
// With no letters, it only removes that. `step` is as for LineOf.
Status PublishLetters(std::string_view directory, const SinkContext& context, std::string_view step,
                      std::string_view name, std::span<const DeadLetter> letters);

// The rows that a sink's writer has refused, until SinkWriter::TakeDeadLetters.
class RefusedRows {
 public:
  explicit RefusedRows(const SinkContext& context)
      : are_kept_(context.publish_letters != nullptr), zone_(context.zone) {}

  bool are_kept() const { return are_kept_; }
  // An error unless they are kept. REQUIRES: the letter is of a row.
  Status Add(DeadLetter letter);
  std::vector<DeadLetter> Take() { return std::exchange(letters_, {}); }

 private:
  bool are_kept_;
  TimeZone zone_;
  std::vector<DeadLetter> letters_;
};

}  // namespace weir
