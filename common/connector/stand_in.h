// A table in this process's memory, which takes the place of a real one in `weir test`.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "common/connector/source.h"

namespace weir {

// The connector, and its option that holds a StandIn's id.
inline constexpr const char* kStandInConnector = "stand-in";
inline constexpr const char* kStandInId = "id";

// It serves one operator, in one subtask, of a job that never restarts.
class StandIn {
 public:
  // What a source gives.
  struct Supply {
    // With exactly the columns that it reads.
    Batch rows;
    ChangeMode change_mode = ChangeMode::kInsertOnly;
    Versioning versioning = Versioning::kNone;
    // It waits until this one, if any, has passed. The job must then take checkpoints.
    std::shared_ptr<const StandIn> after;
  };

  // Find knows it for as long as it lives. Any thread may call these two, and all below.
  static std::shared_ptr<StandIn> Make(Supply supply);
  static StatusOr<std::shared_ptr<StandIn>> Find(const std::string& id);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const Supply& supply() const { return supply_; }

  // Whether a source's rows, and their end, have gone through the whole job.
  [[nodiscard]] bool has_passed() const { return has_passed_; }
  void MarkPassed() { has_passed_ = true; }

  // A sink's changes, in their order.
  void AddWritten(Batch changes);
  [[nodiscard]] std::vector<Batch> written() const;

 private:
  explicit StandIn(Supply supply);

  const std::string id_;
  const Supply supply_;
  std::atomic<bool> has_passed_ = false;
  mutable Mutex mutex_;
  std::vector<Batch> written_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
