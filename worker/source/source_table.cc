#include "worker/source/source_table.h"

#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/connector/connector.h"
#include "common/data/type_proto.h"
#include "worker/source/staged_reader.h"

namespace weir {

Status SourceTable::Open() {
  const v1::SourceSpec& spec = context_.spec.source();
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(spec.table()));
  WEIR_ASSIGN_OR_RETURN(source_, MakeSource(table));
  if (source_->serial() && context_.parallelism != 1)
    return InvalidArgument("malformed job graph: this source must be a singleton");
  WEIR_ASSIGN_OR_RETURN(request_.read_type, TypeFromProto(spec.read_type()));
  request_.zone = context_.eval.zone;
  request_.restored = context_.restored_checkpoint != 0;
  if (const std::optional<int64_t> limit = ToInteger(TrimSpace(table.Option(kMaxLagRows)))) max_lag_ = *limit;
  std::vector<Field> fields(request_.read_type.fields().begin(), request_.read_type.fields().end());
  for (const v1::Field& field : spec.metadata()) {
    WEIR_ASSIGN_OR_RETURN(Type type, TypeFromProto(field.type()));
    fields.push_back(request_.metadata.emplace_back(Field{field.name(), std::move(type)}));
  }
  read_type_ = Type::Row(std::move(fields));
  WEIR_ASSIGN_OR_RETURN(project_, CompileProtos(nullptr, spec.projections(), read_type_, context_.eval, &output_type_));
  WEIR_RETURN_IF_ERROR(context_.CheckOutput(output_type_.fields()));

  const bool replayed = spec.lookup() == v1::SourceSpec::REPLAYED;
  if (replayed && context_.restored_checkpoint != 0) replay_bucket_ = 0;
  const bool upserts = spec.lookup() != v1::SourceSpec::NONE && !table.primary_key.empty();
  if (replayed || upserts || source_->versioning() == Versioning::kDiff) WEIR_RETURN_IF_ERROR(OpenCopy(table));
  if (HeldSplit::IsStored(context_)) {
    WEIR_ASSIGN_OR_RETURN(held_, HeldSplit::Make(context_, read_type_));
  }
  return OkStatus();
}

Status SourceTable::OpenCopy(const TableSpec& table) {
  std::vector<uint32_t> primary_key;
  for (const std::string& name : table.primary_key) {
    const std::optional<size_t> column = request_.read_type.FindField(name);
    if (!column) return InvalidArgument("malformed job graph: the source does not read its primary key");
    primary_key.push_back(*column);
  }
  WEIR_ASSIGN_OR_RETURN(copy_, TableCopy::Make(context_, read_type_, primary_key));
  return OkStatus();
}

StatusOr<std::unique_ptr<SplitReader>> SourceTable::OpenSplit(const Split& split) {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<SplitReader> reader, source_->Open(split, request_));
  if (source_->versioning() == Versioning::kNone) return reader;
  return StageVersions(std::move(reader), context_, read_type_,
                       source_->versioning() == Versioning::kDiff ? &*copy_ : nullptr);
}

StatusOr<Batch> SourceTable::Accept(ReadResult& result) {
  context_.dropped.Bad(result);
  for (std::string& warning : result.warnings) head_.Warn(RepairUtf8(warning));
  if (source_->versioning() == Versioning::kNone) WEIR_RETURN_IF_ERROR(Hold(result));
  return Pass(std::move(result.batch));
}

// A split that ends in its first read is whole already.
Status SourceTable::Hold(ReadResult& result) {
  const bool begins = result.begins_version && !result.ends_version;
  if (begins && !held_) {
    WEIR_ASSIGN_OR_RETURN(held_, HeldSplit::Make(context_, read_type_));
  }
  if (!begins && !takes_rows_in()) return OkStatus();
  return held_->TakeIn(std::exchange(result.batch, {}), result.ends_version);
}

StatusOr<Batch> SourceTable::GiveOut() {
  WEIR_ASSIGN_OR_RETURN(Batch rows, held_->GiveOut());
  return Pass(std::move(rows));
}

StatusOr<Batch> SourceTable::Pass(Batch rows) {
  if (copy_ && source_->versioning() != Versioning::kDiff && rows.size > 0) {
    WEIR_ASSIGN_OR_RETURN(rows, copy_->Apply(rows));
  }
  return Project(rows);
}

Status SourceTable::KeepUp(SplitReader& reader, const ReadResult& result, uint64_t& lag) {
  if (!source_->tells_lag()) return OkStatus();
  lag_ -= std::exchange(lag, result.ended ? 0 : result.lag);
  if (lag > max_lag_) {
    // Going to half the limit makes for few gaps, and not for one after each read.
    const uint64_t rows = lag - (max_lag_ / 2);
    WEIR_RETURN_IF_ERROR(reader.Skip(rows));
    head_.CountShed(rows);
    lag -= rows;
  }
  lag_ += lag;
  head_.ReportLag(lag_);
  return OkStatus();
}

void SourceTable::OnEnded(const SplitReader& reader) {
  if (source_->acknowledges()) ended_.push_back(reader.Remaining());
}

void SourceTable::OnBarrier(uint64_t checkpoint, std::vector<Split> splits) {
  if (!source_->acknowledges()) return;
  std::ranges::move(std::exchange(ended_, {}), std::back_inserter(splits));
  unacknowledged_[checkpoint] = std::move(splits);
}

void SourceTable::OnCheckpointComplete(uint64_t checkpoint) {
  std::vector<Split> splits;
  while (!unacknowledged_.empty() && unacknowledged_.begin()->first <= checkpoint)
    std::ranges::move(unacknowledged_.extract(unacknowledged_.begin()).mapped(), std::back_inserter(splits));
  if (!splits.empty()) source_->Acknowledge(splits);
}

StatusOr<Batch> SourceTable::Replay() {
  WEIR_ASSIGN_OR_RETURN(const Batch rows, copy_->Read(replay_bucket_));
  return Project(rows);
}

}  // namespace weir
