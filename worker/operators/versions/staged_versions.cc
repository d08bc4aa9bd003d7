#include "worker/source/staged_reader.h"

#include <optional>

#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/row_queue.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

Type LetterType() {
  return Type::Row({{"file", Type::String()},
                    {"line", Type::BigInt()},
                    {"column", Type::BigInt()},
                    {"reason", Type::Bytes()},
                    {"raw", Type::Bytes()}});
}

Batch LettersToBatch(const std::vector<DeadLetter>& letters) {
  BatchBuilder rows(LetterType());
  for (const DeadLetter& letter : letters) {
    rows.column(0).AppendCopy(letter.file);
    rows.column(1).Append(letter.line);
    rows.column(2).Append(letter.column);
    rows.column(3).AppendCopy(letter.reason);
    rows.column(4).AppendCopy(letter.raw);
    rows.EndRow();
  }
  return rows.Finish();
}

std::vector<DeadLetter> LettersFromBatch(const Batch& rows) {
  std::vector<DeadLetter> letters(rows.size);
  for (size_t row = 0; row < rows.size; ++row) {
    const auto text = [&](size_t column) { return std::string(rows.column(column).at<std::string_view>(row)); };
    letters[row] = {text(0), rows.column(1).at<uint64_t>(row), rows.column(2).at<uint64_t>(row), text(3), text(4)};
  }
  return letters;
}

class StagedReader final : public SplitReader {
 public:
  StagedReader(std::unique_ptr<SplitReader> versions, TableCopy* copy, RowQueue rows, RowQueue letters,
               ValueState& progress)
      : versions_(std::move(versions)),
        copy_(copy),
        rows_(std::move(rows)),
        letters_(std::move(letters)),
        progress_(progress) {
    progress_key_.Add(0, "");
  }

  StatusOr<ReadResult> Read(size_t max_rows) override {
    WEIR_ASSIGN_OR_RETURN(const ValueState::Handle progress, Progress());
    return progress.exists() ? GiveOut(LoadOrdered(progress.value().data())) : TakeIn(max_rows);
  }

  [[nodiscard]] Split Remaining() const override { return versions_->Remaining(); }

 private:
  StatusOr<ValueState::Handle> Progress() {
    std::vector<ValueState::Handle> found;
    WEIR_RETURN_IF_ERROR(progress_.Find(progress_key_, Access::kWrite, found));
    return found[0];
  }

  Status SetProgress(std::optional<int64_t> bucket) {
    WEIR_ASSIGN_OR_RETURN(const ValueState::Handle progress, Progress());
    bucket ? progress_.Put(progress, OrderedBytes(*bucket)) : progress_.Erase(progress);
    return OkStatus();
  }

  StatusOr<ReadResult> TakeIn(size_t max_rows) {
    WEIR_ASSIGN_OR_RETURN(ReadResult result, versions_->Read(max_rows));
    if (result.begins_version) {
      OutputTo nowhere([](const Batch&) { return OkStatus(); });
      WEIR_RETURN_IF_ERROR(copy_ != nullptr ? copy_->DropStaged() : rows_.Release(nowhere));
      WEIR_RETURN_IF_ERROR(letters_.Release(nowhere));
    }
    if (const Batch rows = std::exchange(result.batch, {}); rows.size > 0)
      WEIR_RETURN_IF_ERROR(copy_ != nullptr ? copy_->Stage(rows) : rows_.Push(rows));
    if (!result.dead_letters.empty())
      WEIR_RETURN_IF_ERROR(letters_.Push(LettersToBatch(std::exchange(result.dead_letters, {}))));
    if (!result.ends_version) return result;
    WEIR_RETURN_IF_ERROR(SetProgress(0));
    result.pace = ReadResult::Pace::kIncomplete;
    return result;
  }

  StatusOr<ReadResult> GiveOut(int64_t bucket) {
    ReadResult result = {.pace = ReadResult::Pace::kIncomplete};
    const bool compares = copy_ != nullptr && bucket < TableCopy::kBuckets;
    WEIR_ASSIGN_OR_RETURN(result.batch, compares ? copy_->AdoptStaged(bucket) : rows_.Pop());
    WEIR_ASSIGN_OR_RETURN(const Batch letters, letters_.Pop());
    result.dead_letters = LettersFromBatch(letters);
    const bool done = !compares && result.batch.size == 0 && letters.size == 0;
    WEIR_RETURN_IF_ERROR(SetProgress(done ? std::nullopt : std::optional(bucket)));
    if (!done) return result;
    if (const uint64_t repeats = copy_ != nullptr ? copy_->TakeRepeatedKeys() : 0; repeats > 0) {
      result.warnings.push_back(
          fmt::format("the primary key of {} row(s) is that of an earlier one; the last counts", repeats));
    }
    result.pace = ReadResult::Pace::kSteady;
    result.ready_at_us = SteadyMicros();
    return result;
  }

  std::unique_ptr<SplitReader> versions_;
  TableCopy* copy_;
  // Unless there is a copy.
  RowQueue rows_;
  RowQueue letters_;
  // Exists while a version is given out, and holds the copy's next bucket.
  ValueState& progress_;
  Keys progress_key_{1};
};

}  // namespace

StatusOr<std::unique_ptr<SplitReader>> StageVersions(std::unique_ptr<SplitReader> versions, OperatorContext& context,
                                                     const Type& row_type, TableCopy* copy) {
  WEIR_ASSIGN_OR_RETURN(RowQueue rows, RowQueue::Make(context, "staged-rows", row_type));
  WEIR_ASSIGN_OR_RETURN(RowQueue letters, RowQueue::Make(context, "staged-letters", LetterType()));
  WEIR_ASSIGN_OR_RETURN(
      ValueState* const progress,
      context.state.DeclareValues({"progress", Type::Row({}), Type::Row({{"bucket", Type::BigInt()}})}));
  return std::make_unique<StagedReader>(std::move(versions), copy, std::move(rows), std::move(letters), *progress);
}

}  // namespace weir
