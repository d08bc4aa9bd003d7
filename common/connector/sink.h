// How a connector writes a table. Each subtask has a writer, which turns batches into items: what a checkpoint stores
// so that the rows can be published. The sink has one committer, which publishes the items of all writers together.
//
// An attempt of a job goes in this order:
//   1. Committer::Recover, with the items of the restored checkpoint. Only then do writers open.
//   2. Write, and at each barrier, Prepare.
//   3. If that checkpoint completes, Committer::Commit, and at the same time each writer's OnCompleted.
// No later checkpoint completes, no savepoint is taken and the job does not end until both calls of step 3 are done.
//
// After any error nothing more is called, and the job restarts or fails. A part of an attempt that has been given up
// may yet wake and go on, so it must be able to do no more than repeat the commit of a completed checkpoint. Every call
// runs in a CancelScope.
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

// They are stored, so make each with a StoredForm. They pass through the coordinator, so keep many rows in files.
using SinkItems = std::vector<std::string>;

// The same for the committer and all writers of one attempt.
struct SinkContext {
  std::string job_id;
  // Of the sink's operator, as one job may write a table twice.
  std::string operator_uid;
  // From 1.
  uint32_t attempt = 0;
  uint32_t parallelism = 1;
  TimeZone zone;
  // The job's own directory, where a sink may keep what it has prepared. It goes when the job's checkpoints do.
  std::string checkpoint_dir;
  // Whether the query can update or delete rows.
  bool updating = false;
  // See AtFirstContact.
  bool untried = false;
  // Shows the text in the job's status and the log. Any thread may call it.
  std::function<void(std::string)> warn = {};
  // For rows that are refused once a completed checkpoint holds them, as no later one may come to publish them. It puts
  // the letters into `dead-letter.path` at once, in place of any that this sink has put there under that name. Set if
  // the table has the option.
  std::function<Status(std::string_view name, std::span<const DeadLetter> letters)> publish_letters = {};
};

// Valid only during Sink::OpenWriter.
struct WriteRequest : SinkContext {
  uint32_t subtask = 0;
  // Some of Sink::metadata(). Their columns follow those of the table.
  std::vector<Field> metadata = {};
  // See Recovery. Every writer gets all of them.
  std::span<const std::string> handed_back = {};
};

// Belongs to its task's thread.
class SinkWriter {
 public:
  virtual ~SinkWriter() = default;
  // `batch` is borrowed for the call.
  virtual Status Write(const Batch& batch) = 0;
  // The watermark has risen. It reaches kMaxTime when the input has ended.
  virtual Status AdvanceWatermark(Millis /*watermark*/) { return OkStatus(); }
  // The WallMillis() at which WakeUp should be called. Asked again after every call.
  virtual Millis NextWakeUp() const { return kMaxTime; }
  virtual Status WakeUp() { return OkStatus(); }
  // Makes all rows so far durable, and gives items for those that no completed checkpoint covers. A checkpoint can
  // fail, so these include what earlier calls gave, until OnCompleted has come for them. If `closing`, nothing may stay
  // open across this checkpoint, as the job may end or be copied there.
  virtual StatusOr<SinkItems> Prepare(uint64_t /*checkpoint*/, bool /*closing*/) { return SinkItems(); }
  // The committer now answers for the items of this checkpoint and earlier ones, so the writer forgets them. It is also
  // where a writer commits what only its own connection can, such as an open transaction. If it dies first, Recover
  // must be able to do that from the items. Comes before the next Prepare, and may be repeated.
  virtual Status OnCompleted(uint64_t /*checkpoint*/) { return OkStatus(); }
  // The rows that Sink::OpenWriter and the calls above have left out since the last call.
  // See Sink::sets_rows_aside.
  virtual std::vector<DeadLetter> TakeDeadLetters() { return {}; }
};

// What is left of a restored checkpoint's items.
struct Recovery {
  // As Commit gives them.
  SinkItems held_over;
  // Rows that cannot be published as they are, for the writers to write anew.
  SinkItems handed_back;
};

// Runs on one worker, off the tasks' threads, one call at a time. All that it must remember is in items.
class Committer {
 public:
  virtual ~Committer() = default;
  // As Commit, but the items may have been published before, in part or whole, and come from any number of writers. A
  // checkpoint gets another number when an edited job takes it over, so only the items can tell what was published.
  // Also shuts earlier attempts out and removes what they left behind. On a fresh start, there are no items.
  virtual StatusOr<Recovery> Recover(std::span<const std::string> items) = 0;
  // Publishes the items of a completed checkpoint. Gives items for what it puts off, such as small files that wait to
  // be merged. The next checkpoint stores those, and the next call gets them among the writers'.
  virtual StatusOr<SinkItems> Commit(std::span<const std::string> items) = 0;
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

// Immutable, so any thread may use it. It outlives the writers and the committer that it opens.
class Sink {
 public:
  virtual ~Sink() = default;
  // The most that it accepts. For kUpsert, the table must have a primary key.
  virtual ChangeMode change_mode() const = 0;
  // The metadata columns that can be written, named by key.
  virtual std::vector<Field> metadata() const { return {}; }
  // `updating` is as in SinkContext.
  virtual SinkGuarantee guarantee(bool /*updating*/) const { return {}; }
  // Whether rows that it cannot take go to the table's `dead-letter.path`, rather than fail the job.
  virtual bool sets_rows_aside() const { return false; }

  virtual StatusOr<std::unique_ptr<SinkWriter>> OpenWriter(const WriteRequest& request) const = 0;
  // Null if it needs none. All restored items are then handed back.
  virtual StatusOr<std::unique_ptr<Committer>> OpenCommitter(const SinkContext& /*context*/) const { return nullptr; }
  // What is left of an item once it is committed, for a job that takes this one's state over. Empty if nothing is. The
  // coordinator asks, so it touches nothing outside the process.
  virtual StatusOr<std::string> AfterCommit(std::string_view /*item*/) const { return std::string(); }
};

}  // namespace weir
