// The rows that an operator passes over.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/connector/source.h"
#include "common/data/batch.h"

namespace weir {

class JsonWriter;
struct OperatorContext;

// They are counted for the job's status, and if asked for, described in lines of JSON. See docs/dead-letters.md.
class DroppedRows {
 public:
  // From now on, describes those for which the operator has a directory. `context` must outlive this.
  void Keep(const OperatorContext& context);

  // `count` is how many rows this one stands for, which is 1 if they are kept.
  void Late(size_t input, const Batch& batch, size_t row, uint64_t count = 1) {
    late_ += count;
    if (!writers_.empty()) Describe(input, batch, row);
  }
  // Follows Late, for a row that an outer join emits all the same.
  void NoteUnmatched() { ++unmatched_; }
  void Bad(const ReadResult& result);

  [[nodiscard]] uint64_t late() const { return late_; }
  [[nodiscard]] uint64_t bad() const { return bad_; }
  [[nodiscard]] uint64_t unmatched() const { return unmatched_; }
  [[nodiscard]] uint64_t bad_fields() const { return bad_fields_; }
  // Those since the last call.
  std::vector<std::string> TakeLateLines() { return std::exchange(lines_, {}); }
  std::vector<std::string> TakeBadLines() { return std::exchange(bad_lines_, {}); }

 private:
  void Describe(size_t input, const Batch& batch, size_t row);

  uint64_t late_ = 0;
  uint64_t bad_ = 0;
  uint64_t unmatched_ = 0;
  uint64_t bad_fields_ = 0;
  const OperatorContext* context_ = nullptr;
  // For each input, if late rows are kept.
  std::vector<std::shared_ptr<JsonWriter>> writers_;
  std::vector<std::string> lines_;
  std::vector<std::string> bad_lines_;
};

}  // namespace weir
