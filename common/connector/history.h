// How a table gives again the rows that a job has read, for a backfill.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/connector/source.h"

namespace weir {

// The rows that a job has read between two of its checkpoints.
struct Period {
  // From OriginOf. Empty if release 0.1 began the job.
  std::string_view origin;
  // Null for the job's beginning.
  const Enumeration* from = nullptr;
  // Null if the table had ended.
  const Enumeration* to = nullptr;
};

// Immutable, so any thread may use it.
class History {
 public:
  // `in_order` is as in SourceTraits.
  explicit History(SourceTraits table, bool in_order = false) : traits_(std::move(table)) {
    traits_.bounded = true;
    traits_.in_order = in_order;
    traits_.shares_time = traits_.tells_lag = false;
  }
  virtual ~History() = default;

  // They stand in for those of the table.
  [[nodiscard]] const SourceTraits& traits() const { return traits_; }

  // What every checkpoint is to remember of Enumerator::Begin. Not empty.
  [[nodiscard]] virtual std::string OriginOf(const Enumeration& first) const = 0;
  // FailedPrecondition, with the reason, if one of these columns would get other values than it had.
  [[nodiscard]] virtual Status CheckColumns(const Type& /*read_type*/) const { return OkStatus(); }
  // Splits that end, and hold exactly those rows. It may wait for a server. FailedPrecondition names what is gone.
  [[nodiscard]] virtual StatusOr<std::vector<Split>> SplitsOf(const Period& period,
                                                              const EnumerationRequest& request) const = 0;
  // For those splits. It fails rather than pass over a row that has gone since. It may outlive this.
  [[nodiscard]] virtual std::unique_ptr<Reader> MakeReader(const ReadRequest& request) const = 0;

 private:
  SourceTraits traits_;
};

}  // namespace weir
