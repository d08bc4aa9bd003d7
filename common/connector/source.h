// How a connector reads a table. Its Enumerator finds splits in the coordinator, and a Reader in each subtask turns
// them into rows. The engine does the rest: sharing splits out, watermarks, alignment, checkpoints and rescaling.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/connector/enumerator.h"
#include "common/connector/reader.h"

namespace weir {

class History;
class KeyLookup;

namespace v1 {
class SourceSpec;
}  // namespace v1

// Whether a source has one split, which reads its table again and again. The engine then keeps each
// version in state until it has ended, so that it counts whole or not at all.
enum class Versioning : uint8_t {
  kNone,
  kRepeat,  // All rows of a version are inserted.
  kDiff,    // Only its differences from the one before are passed on.
};

// What the planner and the engine need to know of a table. It follows from the table's declaration alone.
struct SourceTraits {
  ChangeMode change_mode = ChangeMode::kInsertOnly;
  bool bounded = true;
  Versioning versioning = Versioning::kNone;
  // For people: where the splits of an endless table come from, such as "the path '/logs'".
  std::string origin = "its table";
  // The metadata columns on offer, named by key.
  std::vector<Field> metadata;
  // The columns on which a ColumnFilter may let it read less.
  std::vector<std::string> filtered_columns;

  // It is planned with one subtask.
  bool serial = false;
  // One subtask reads the splits, each to its end, in the order in which they are handed out. Any of them may hold the
  // earliest times, so time stands still until the last.
  bool in_order = false;
  // Splits come at any time, and may be older than those before. So no subtask's watermark passes that of another's
  // split, and time moves as it would with one subtask. That costs it a round trip to the coordinator.
  bool shares_time = false;

  // Its SplitReaders have Lag and Skip.
  bool tells_lag = false;
  // Beyond so many in a subtask, SplitReaders are closed and opened again in turn.
  size_t most_open_splits = 64;
};

// A table that can be read. It is immutable, so any thread may use it, and making it or its parts touches nothing
// outside the process.
class Source {
 public:
  explicit Source(SourceTraits traits) : traits_(std::move(traits)) {}
  virtual ~Source() = default;

  [[nodiscard]] const SourceTraits& traits() const { return traits_; }

  // Either may outlive the source.
  [[nodiscard]] virtual std::unique_ptr<Enumerator> MakeEnumerator(const EnumerationRequest& request) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Reader> MakeReader(const ReadRequest& request) const = 0;

  // If not null, a lookup join asks this for the rows of each key, and reads no splits. It lives as long as the source.
  [[nodiscard]] virtual const KeyLookup* key_lookup() const { return nullptr; }
  // Null if the table cannot give again the rows that a job has read. It lives as long as the source.
  [[nodiscard]] virtual const History* history() const { return nullptr; }

 private:
  const SourceTraits traits_;
};

// Those that a job offers the table. InvalidArgument if its graph is malformed.
StatusOr<std::vector<ColumnFilter>> FiltersOf(const v1::SourceSpec& spec);

}  // namespace weir
