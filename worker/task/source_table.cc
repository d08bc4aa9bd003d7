#include "worker/task/source_table.h"

#include "common/data/type_proto.h"
#include "common/format/scan.h"
#include "worker/task/staged_reader.h"

namespace weir {

Status SourceTable::Open() {
  const v1::SourceSpec& spec = context_.spec.source();
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(spec.table()));
  WEIR_ASSIGN_OR_RETURN(source_, MakeSource(table));
  if (source_->serial() && context_.parallelism != 1)
    return InvalidArgument("malformed job graph: this source must be a singleton");
  WEIR_ASSIGN_OR_RETURN(request_.read_type, TypeFromProto(spec.read_type()));
  request_.zone = context_.eval.zone;
  std::vector<Field> fields(request_.read_type.fields().begin(), request_.read_type.fields().end());
  for (const v1::Field& field : spec.metadata()) {
    WEIR_ASSIGN_OR_RETURN(Type type, TypeFromProto(field.type()));
    fields.push_back(request_.metadata.emplace_back(Field{field.name(), std::move(type)}));
  }
  read_type_ = Type::Row(std::move(fields));
  WEIR_ASSIGN_OR_RETURN(project_, CompileProtos(nullptr, spec.projections(), read_type_, context_.eval, &output_type_));
  WEIR_RETURN_IF_ERROR(context_.CheckOutput(output_type_.fields()));

  const bool replayed = spec.lookup() == v1::SourceSpec::REPLAYED;
  if (replayed) head_.KeepStateAfterEnd();
  if (replayed && context_.restored_checkpoint != 0) replay_bucket_ = 0;
  const bool upserts = spec.lookup() != v1::SourceSpec::NONE && !table.primary_key.empty();
  return replayed || upserts || source_->versioning() == Versioning::kDiff ? OpenCopy(table) : OkStatus();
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
  if (copy_ && source_->versioning() != Versioning::kDiff && result.batch.size > 0) {
    WEIR_ASSIGN_OR_RETURN(result.batch, copy_->Apply(result.batch));
  }
  return Project(result.batch);
}

StatusOr<Batch> SourceTable::Replay() {
  WEIR_ASSIGN_OR_RETURN(const Batch rows, copy_->Read(replay_bucket_));
  return Project(rows);
}

}  // namespace weir
