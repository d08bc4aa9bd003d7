// How a connector writes a table.
#pragma once

#include <cstdint>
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

struct WriteRequest {
  std::string job_id;
  // Of the sink's operator, as one job may write a table twice.
  std::string operator_uid;
  uint32_t attempt = 0;
  uint32_t subtask = 0;
  uint32_t parallelism = 1;
  TimeZone zone;
  // What Prepare returned for the restored checkpoint, from all subtasks of that time.
  std::span<const std::string> restored;
  // Some of Sink::metadata(). Their columns follow those of the table.
  std::vector<Field> metadata;
  // The job's own directory, where a writer may keep what it has prepared. It goes when the job's checkpoints do.
  std::string checkpoint_dir;
  // Whether the query can update or delete rows.
  bool updating = false;
};

// Writes one subtask's rows on its task's thread, and commits them in two phases.
class SinkWriter {
 public:
  virtual ~SinkWriter() = default;
  virtual Status Write(const Batch& batch) = 0;
  // The watermark has risen. It reaches kMaxTime when the input has ended.
  virtual Status AdvanceWatermark(Millis /*watermark*/) { return OkStatus(); }
  // The WallMillis() at which WakeUp should be called. Asked again after every call.
  virtual Millis NextWakeUp() const { return kMaxTime; }
  virtual Status WakeUp() { return OkStatus(); }
  // Makes all rows so far durable. Returns what a restore needs in order to commit them, and all
  // earlier rows that are not yet committed. If `closing`, nothing may stay open across this checkpoint,
  // as the job may end or be copied there.
  virtual StatusOr<std::vector<std::string>> Prepare(uint64_t /*checkpoint*/, bool /*closing*/) {
    return std::vector<std::string>();
  }
  // Publishes what was prepared for this checkpoint and earlier ones. May be repeated.
  virtual Status Commit(uint64_t /*checkpoint*/) { return OkStatus(); }
  // The rows that Sink::Open and Write have left out since the last call. See Sink::sets_rows_aside.
  virtual std::vector<DeadLetter> TakeDeadLetters() { return {}; }
};

// What a sink promises whatever fails, and how long its rows wait for that. `weir explain` shows it.
struct SinkGuarantee {
  std::string promise = "at least once";
  // Whether rows appear only when a checkpoint commits them.
  bool waits_for_checkpoint = false;
  // What they wait for before that, or instead, such as "up to 1 s in a buffer". Empty if nothing.
  std::string other_wait = {};
  // If not 0, the time between the checkpoints of a job that sets none.
  Millis checkpoint_interval = 0;
};

// Immutable, so any thread may use it.
class Sink {
 public:
  virtual ~Sink() = default;
  // The most that it accepts. For kUpsert, the table must have a primary key.
  virtual ChangeMode change_mode() const = 0;
  // The metadata columns that can be written, named by key.
  virtual std::vector<Field> metadata() const { return {}; }
  // `updating` is as in WriteRequest.
  virtual SinkGuarantee guarantee(bool /*updating*/) const { return {}; }
  // Whether rows that it cannot take go to the table's `dead-letter.path`, rather than fail the job.
  virtual bool sets_rows_aside() const { return false; }
  // Commits what `request.restored` has pending, which may have been done before, and removes what
  // earlier attempts of this job left behind.
  virtual StatusOr<std::unique_ptr<SinkWriter>> Open(const WriteRequest& request) const = 0;
  // What is left of an item of Prepare once it is committed, for a job that takes this one's state over. Empty if
  // nothing is.
  virtual StatusOr<std::string> AfterCommit(std::string_view /*prepared*/) const { return std::string(); }
};

}  // namespace weir
