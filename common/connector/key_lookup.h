// Tables that can give the rows of a key, so that a lookup join need not read them whole.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/time_zone.h"
#include "common/connector/table.h"
#include "common/data/batch.h"

namespace weir {

// The options of such a table that the hint LOOKUP sets.
inline constexpr const char* kLookupMissAttempts = "lookup.miss.max-attempts";
inline constexpr const char* kLookupMissDelay = "lookup.miss.fixed-delay";

struct CacheLimits {
  int64_t max_rows = INT64_MAX;
  Millis expire_after_write = kMaxTime;
  Millis expire_after_access = kMaxTime;
  bool keeps_missing_keys = true;
};

// What the table's options ask of the join.
struct LookupPolicy {
  std::optional<CacheLimits> cache;
  // How often in all a key without rows is asked for, and the pause before each repeat.
  int64_t miss_attempts = 1;
  Millis miss_delay = 0;
};

struct LookupRequest {
  // As in ReadRequest.
  Type read_type;
  // The columns to compare, each with the type of the values that will be asked for. That is the column's own, a wider
  // one of its kind, or for an integer column, text.
  std::vector<Field> keys;
  TimeZone zone;
  // These two are as in SinkContext.
  bool untried = false;
  std::function<void(std::string)> warn = {};
};

struct FoundRows {
  Batch rows;
  // For each of them, the number of the key that found it.
  std::vector<uint32_t> keys;
  // Those that were found and cannot be read, if the table has a `dead-letter.path`.
  std::vector<DeadLetter> dead_letters = {};
};

// Belongs to one task's thread.
class KeyReader {
 public:
  virtual ~KeyReader() = default;
  // Waits for the rows of all `keys`, in any order. REQUIRES: they have no NULLs.
  virtual StatusOr<FoundRows> Find(const Batch& keys) = 0;
};

// Immutable, so any thread may use it.
class KeyLookup {
 public:
  virtual ~KeyLookup() = default;
  virtual const LookupPolicy& policy() const = 0;
  virtual StatusOr<std::unique_ptr<KeyReader>> OpenKeyReader(const LookupRequest& request) const = 0;
};

}  // namespace weir
