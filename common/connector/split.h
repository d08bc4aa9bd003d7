#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/clock.h"

namespace weir {

namespace v1 {
class Split;
}  // namespace v1

// A part of a table that one subtask reads in order, such as a file or a partition. At any time it is either its
// enumerator's or one subtask's, and a checkpoint holds it once.
struct Split {
  // Unique among the splits of its table that are being read.
  std::string id;
  // Where to read on: a protobuf message in a StoredForm.
  std::string position;
  // Roughly how much is left to read, for balancing.
  uint64_t weight = 1;
  // For people, such as "the file '/logs/a.csv'". If it is empty, the id stands in.
  std::string name;
  // Its subtask raises this as it reads. A split that is cut up or handed out again should keep it.
  Millis watermark = kMinTime;
  // The subtask that is to read it, or that has given it back. If absent, the one with the least to read gets it.
  // It holds for one attempt.
  std::optional<uint32_t> subtask;
  // For a split that is given back: it has been read to its end, and not merely recalled.
  bool ended = false;
};

void SplitToProto(const Split& split, v1::Split* proto);
Split SplitFromProto(const v1::Split& proto);

}  // namespace weir
