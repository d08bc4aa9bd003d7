// Keeps a printed result right across restarts, although rows are printed before any checkpoint covers them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "common/base/status.h"
#include "common/data/batch.h"

namespace weir {

// Remembers what was printed since the last completed checkpoint.
class ResultJournal {
 public:
  // After a restart, an updating result retracts what will be replayed. An insert-only one
  // swallows the replay instead, and so stays insert-only.
  static std::unique_ptr<ResultJournal> Make(const Type& row_type, bool updating);
  virtual ~ResultJournal() = default;

  // Takes changes that came after the barrier of a checkpoint, and gives those to print.
  virtual Batch Admit(Batch changes, uint64_t after_checkpoint) = 0;
  // What came before this checkpoint is never replayed.
  virtual void OnCheckpointCompleted(uint64_t checkpoint) = 0;
  // The job goes back to this checkpoint, or to its start for 0. Gives the changes to print.
  virtual StatusOr<std::vector<Batch>> OnRestore(uint64_t checkpoint) = 0;

  // Printed rows whose replay has not come. Any are left at the job's end only if its query is not
  // deterministic.
  virtual uint64_t awaited_rows() const = 0;
};

}  // namespace weir
