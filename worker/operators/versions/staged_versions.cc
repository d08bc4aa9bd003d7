#include "worker/operators/versions/staged_versions.h"

#include "worker/operators/rows/row_bytes.h"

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

}  // namespace

StatusOr<StagedVersions> StagedVersions::Make(OperatorContext& context, const Type& row_type, TableCopy* copy) {
  WEIR_ASSIGN_OR_RETURN(RowQueue rows, RowQueue::Make(context, "staged-rows", row_type, /*input=*/0));
  WEIR_ASSIGN_OR_RETURN(RowQueue letters, RowQueue::Make(context, "staged-letters", LetterType(), std::nullopt));
  WEIR_ASSIGN_OR_RETURN(
      ValueState* const progress,
      context.state.DeclareValues({"progress", Type::Row({}), OpaqueLayout(Type::Row({{"bucket", Type::BigInt()}}))}));
  StagedVersions staged(context, copy, std::move(rows), std::move(letters), *progress);
  WEIR_ASSIGN_OR_RETURN(const ValueState::Handle restored, staged.FindProgress(Access::kRead));
  if (restored.exists()) staged.next_bucket_ = LoadOrdered(restored.value().data());
  return staged;
}

Status StagedVersions::TakeIn(const ReadResult& read) {
  if (read.begins_version) WEIR_RETURN_IF_ERROR(DropVersion());
  if (read.batch.size > 0) WEIR_RETURN_IF_ERROR(copy_ != nullptr ? copy_->Stage(read.batch) : rows_.Push(read.batch));
  context_->dropped.Bad({.bad_rows = read.bad_rows, .bad_fields = read.bad_fields});
  if (!read.dead_letters.empty()) WEIR_RETURN_IF_ERROR(letters_.Push(LettersToBatch(read.dead_letters)));
  return read.ends_version ? SetNextBucket(0) : OkStatus();
}

Status StagedVersions::GiveOut(Output& out) {
  int64_t bucket = *next_bucket_;
  const bool compares = copy_ != nullptr && bucket < TableCopy::kBuckets;
  Batch rows;
  if (compares) {
    WEIR_RETURN_IF_ERROR(copy_->AdoptStaged(bucket, out));
  } else {
    WEIR_ASSIGN_OR_RETURN(rows, rows_.Pop());
  }
  WEIR_ASSIGN_OR_RETURN(const Batch letters, letters_.Pop());
  context_->dropped.Bad({.dead_letters = LettersFromBatch(letters)});
  const bool done = !compares && rows.size == 0 && letters.size == 0;
  WEIR_RETURN_IF_ERROR(SetNextBucket(done ? std::nullopt : std::optional(bucket)));
  if (done) WarnOfRepeatedKeys();
  return out.Emit(rows);
}

Status StagedVersions::DropVersion() {
  OutputTo nowhere([](const Batch&) { return OkStatus(); });
  WEIR_RETURN_IF_ERROR(copy_ != nullptr ? copy_->DropStaged() : rows_.Release(nowhere));
  return letters_.Release(nowhere);
}

StatusOr<ValueState::Handle> StagedVersions::FindProgress(Access access) {
  Keys key(1);
  key.Add(0, "");
  std::vector<ValueState::Handle> found;
  WEIR_RETURN_IF_ERROR(progress_->Find(key, access, found));
  return found[0];
}

Status StagedVersions::SetNextBucket(std::optional<int64_t> bucket) {
  next_bucket_ = bucket;
  WEIR_ASSIGN_OR_RETURN(const ValueState::Handle progress, FindProgress(Access::kWrite));
  bucket ? progress_->Put(progress, OrderedBytes(*bucket)) : progress_->Erase(progress);
  return OkStatus();
}

void StagedVersions::WarnOfRepeatedKeys() {
  const uint64_t repeats = copy_ != nullptr ? copy_->TakeRepeatedKeys() : 0;
  if (repeats == 0) return;
  context_->warn(fmt::format("the primary key of {} row(s) is that of an earlier one; the last counts", repeats));
}

}  // namespace weir
