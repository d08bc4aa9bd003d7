// How a connector reads a table.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/time_zone.h"
#include "common/connector/table.h"
#include "common/data/batch.h"

namespace weir {

class KeyLookup;

// A part of a source that one reader reads in order. Splits move between subtasks at a restore.
struct Split {
  std::string id;
  // The connector's own record of where to read next. A stored format, so it begins with a version.
  std::string position;
  // Roughly how much is left to read, for balancing.
  uint64_t weight = 0;
  // Kept by the engine. A split that is cut up gives it to each part.
  Millis watermark = kMinTime;
};

struct ReadRequest {
  // The table's row type without the fields, at any depth, that are not needed. Matched by name.
  Type read_type;
  // Some of Source::metadata(). Their columns follow those of read_type.
  std::vector<Field> metadata;
  TimeZone zone;
  // The job goes on from a checkpoint, so rows of any split may have been committed.
  bool restored = false;
};

struct ReadResult {
  // What a split says about the progress of its table.
  enum class Pace : uint8_t {
    // Its watermark counts.
    kSteady,
    // Its watermark counts, and rows may be on their way to the reader, so it is not idle however long they take.
    kBehind,
    // More rows belong with those so far, so neither time nor a lookup table may move on.
    kIncomplete,
    // It expects no rows, and holds no watermark back.
    kPassive,
    // As kPassive, and a subtask with no other splits is idle at once.
    kVacant,
  };

  // May be empty.
  Batch batch;
  // Rows or fields that were passed over, dead letters included.
  uint64_t bad_rows = 0;
  std::vector<DeadLetter> dead_letters;
  // What the user should know, though the job goes on.
  std::vector<std::string> warnings;
  // For this subtask to read, but for those whose id it is reading already.
  std::vector<Split> discovered;
  Pace pace = Pace::kSteady;
  // The times of earlier rows say nothing of these and later ones, as when a split goes on to another file.
  bool resets_watermark = false;
  // See Versioning. A version that has not ended is dropped when the next begins, before these rows.
  bool begins_version = false;
  bool ends_version = false;
  // No rows follow these.
  bool ended = false;
  // If not 0, nothing more is expected before this SteadyMicros().
  int64_t ready_at_us = 0;
  // How many rows are known to wait behind these. See Source::tells_lag.
  uint64_t lag = 0;
};

// Reads one split on its task's thread. It never waits for data to appear.
class SplitReader {
 public:
  virtual ~SplitReader() = default;
  // At most `max_rows` rows and a few megabytes, unless one record holds more.
  // InvalidArgument, with the place and the cure, for a malformed row.
  virtual StatusOr<ReadResult> Read(size_t max_rows) = 0;
  // The split that holds exactly the rows that Read has not yet returned. A reader may be destroyed
  // at any time and opened again from this.
  virtual Split Remaining() const = 0;
  // Comes before the first Read. Any thread may call `wake` while the reader lives, to be read before `ready_at_us`.
  virtual void WakeWith(const std::function<void()>& /*wake*/) {}
  // Passes over the next `rows` rows. REQUIRES: they are at most the lag of the last Read.
  virtual Status Skip(uint64_t /*rows*/) { return Unsupported("this source cannot skip rows"); }
};

// Whether a source has one split, which reads its table again and again. The engine then keeps each
// version in state until it has ended, so that it counts whole or not at all.
enum class Versioning : uint8_t {
  kNone,
  kRepeat,  // All rows of a version are inserted.
  kDiff,    // Only its differences from the one before are passed on.
};

// Any thread may use it. Each subtask has its own, so its readers may share a connection through it.
class Source {
 public:
  virtual ~Source() = default;
  virtual ChangeMode change_mode() const = 0;
  virtual bool bounded() const = 0;
  virtual Versioning versioning() const { return Versioning::kNone; }
  // Whether one subtask must read all splits.
  virtual bool serial() const { return false; }
  // The metadata columns on offer, named by key.
  virtual std::vector<Field> metadata() const { return {}; }
  // Whether its readers tell their lag, and can Skip.
  virtual bool tells_lag() const { return false; }
  // Beyond so many in a subtask, readers are closed and opened again in turn.
  virtual size_t most_open_readers() const { return 64; }

  // For people, such as "the file '/logs/a.csv'".
  virtual std::string NameOf(const Split& split) const { return "the split '" + split.id + "'"; }

  // The coordinator calls this once, when the job starts. If `any_order`, the job's result does not
  // depend on the order of the rows, so what has one may be cut up too.
  virtual StatusOr<std::vector<Split>> Enumerate(int parallelism, bool any_order) const = 0;
  // The coordinator calls this before every attempt, with all splits that are left. It may cut
  // them up, so that more subtasks have work, or join those that must be read in turn.
  virtual StatusOr<std::vector<Split>> Resplit(std::vector<Split> splits, int /*parallelism*/) const { return splits; }
  virtual StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split, const ReadRequest& request) const = 0;

  // If it `acknowledges`, each completed checkpoint brings where the subtask's splits stand in it, those that have
  // just ended included. A later one of the same id counts. It must not wait, and no restore depends on it.
  virtual bool acknowledges() const { return false; }
  virtual void Acknowledge(std::span<const Split> /*splits*/) const {}

  // If not null, a lookup join asks this for the rows of each key, and reads no splits. It lives as long as the source.
  virtual const KeyLookup* key_lookup() const { return nullptr; }
};

}  // namespace weir
