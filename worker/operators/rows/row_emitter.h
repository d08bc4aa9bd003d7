#pragma once

#include <string_view>
#include <vector>

#include "common/data/buffer.h"
#include "worker/operators/operator.h"

namespace weir {

// A batch that an operator builds is cut once its rows take this many bytes.
inline constexpr size_t kMaxBuiltBatchBytes = size_t{1} << 20;

// Turns rows in the row encoding into batches of bounded size.
class RowEmitter {
 public:
  RowEmitter(Type row_type, size_t batch_rows) : row_type_(std::move(row_type)), batch_rows_(batch_rows) {}
  explicit RowEmitter(const OperatorContext& context) : RowEmitter(context.output_type, context.batch_rows) {}

  // Copies one row, made of the columns of all the parts, and emits a batch if that fills one. A batch that a -U
  // fills takes one more row, so that an update stays whole: its -U alone would delete the key from an upsert sink.
  template <typename... Parts>
  Status Add(Output& out, Change change, const Parts&... parts) {
    const bool may_wait = change == Change::kUpdateBefore && !IsFull();
    (bytes_.Append(std::string_view(parts)), ...);
    ends_.push_back(bytes_.size());
    changes_.push_back(change);
    return may_wait || !IsFull() ? OkStatus() : Flush(out);
  }
  // Emits the rows that it holds, if any.
  Status Flush(Output& out);

 private:
  bool IsFull() const { return ends_.size() >= batch_rows_ || bytes_.size() >= kMaxBuiltBatchBytes; }

  Type row_type_;
  size_t batch_rows_;
  Buffer bytes_;
  std::vector<size_t> ends_;
  std::vector<Change> changes_;
  std::vector<std::string_view> views_;
};

// Lets a function take batches as an Output does.
template <typename Function>
class OutputTo final : public Output {
 public:
  explicit OutputTo(Function function) : function_(std::move(function)) {}
  Status Emit(const Batch& batch) override { return batch.size == 0 ? OkStatus() : function_(batch); }

 private:
  Function function_;
};

}  // namespace weir
