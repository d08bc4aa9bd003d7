// How a connector turns splits into rows.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/base/time_zone.h"
#include "common/connector/split.h"
#include "common/connector/table.h"
#include "common/data/batch.h"
#include "common/data/column_filter.h"
#include "common/format/absent_fields.h"

namespace weir {

struct ReadRequest {
  // The table's row type without the fields, at any depth, that are not needed. Matched by name.
  Type read_type;
  // Some of SourceTraits::metadata. Their columns follow those of read_type.
  std::vector<Field> metadata;
  // On some of SourceTraits::filtered_columns. A position must not pass rows that these rule out before it would have
  // got to them anyway, as a job that is restored may have other filters.
  std::vector<ColumnFilter> filters;
  TimeZone zone;
  // The job goes on from a checkpoint, so rows of any split may have been committed.
  bool restored = false;
};

struct ReadResult {
  // What a split says about the progress of its table.
  enum class Pace : uint8_t {
    // Its watermark counts, until it has had no rows for the table's idle timeout.
    kSteady,
    // Rows may be on their way to the reader, so it is not idle however long they take.
    kBehind,
    // More rows belong with those so far, so neither time nor a lookup table may move on.
    kIncomplete,
  };

  // May be empty.
  Batch batch;
  // Rows or fields that were passed over, dead letters included.
  uint64_t bad_rows = 0;
  std::vector<DeadLetter> dead_letters;
  // Those of `bad_rows` that are fields, which are NULL in rows that were kept.
  uint64_t bad_fields = 0;
  // Comes with rows, and is about all that this reader has read.
  AbsentFields absent_fields;
  // What the user should know, though the job goes on.
  std::vector<std::string> warnings;
  Pace pace = Pace::kSteady;
  // See Versioning. A version that has not ended is dropped when the next begins, before these rows.
  bool begins_version = false;
  bool ends_version = false;
  // No rows follow these.
  bool ended = false;
  // If not 0, nothing more is expected before this SteadyMicros().
  int64_t ready_at_us = 0;
};

// Reads one split, on the thread of its Reader. It never waits for data to appear.
class SplitReader {
 public:
  virtual ~SplitReader() = default;

  // At most `max_rows` rows and a few megabytes, unless one record holds more. InvalidArgument, with the place and the
  // cure, for a malformed row. After an error the object is only destroyed.
  virtual StatusOr<ReadResult> Read(size_t max_rows) = 0;
  // The position and the weight of exactly the rows that Read has not yet returned. The object may be destroyed at any
  // time, and the split opened again with these.
  [[nodiscard]] virtual Split Remaining() const = 0;
  // Comes last, if the object is destroyed to make room for other splits. It may leave with its Reader what makes the
  // next Open cheap.
  virtual Status Suspend() { return OkStatus(); }
  // Comes before the first Read. Any thread may call `wake` while the object lives, to be read before `ready_at_us`.
  virtual void WakeWith(const std::function<void()>& /*wake*/) {}

  // Under SourceTraits::tells_lag: how many rows are known to wait, and passing over at most so many.
  [[nodiscard]] virtual uint64_t Lag() const { return 0; }
  virtual Status Skip(uint64_t /*rows*/) { return Unsupported("this source cannot skip rows"); }
};

// One subtask's access to a table: what its splits share, such as a connection. It belongs to the task's thread, whose
// CancelScope ends its waits, and it outlives its SplitReaders.
class Reader {
 public:
  virtual ~Reader() = default;

  virtual StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split) = 0;
  // A checkpoint is complete, and this is where the subtask's splits stand in it. Those that have ended are among them,
  // unless they went back to the enumerator. Of two with one id, the later counts. It must not wait, and as a crash may
  // come before it, no restore may depend on it.
  virtual void Acknowledge(std::span<const Split> /*splits*/) {}
};

}  // namespace weir
