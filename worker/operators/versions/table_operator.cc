#include "worker/operators/versions/table_operator.h"

#include "common/data/edges.h"
#include "common/data/type_proto.h"
#include "worker/operators/failed_rows.h"

namespace weir {

StatusOr<std::unique_ptr<TableOperator>> TableOperator::Make(OperatorContext& context, Versioning versioning) {
  std::unique_ptr<TableOperator> table(new TableOperator(context, versioning));
  WEIR_RETURN_IF_ERROR(table->Open());
  return table;
}

TableOperator::TableOperator(OperatorContext& context, Versioning versioning)
    : context_(context),
      spec_(context.spec.source()),
      versioning_(versioning),
      feeds_lookup_(EmitsVersions(context.spec)) {}

Status TableOperator::Open() {
  WEIR_ASSIGN_OR_RETURN(const Type physical, TypeFromProto(spec_.read_type()));
  std::vector<Field> fields(physical.fields().begin(), physical.fields().end());
  for (const v1::Field& field : spec_.metadata()) {
    WEIR_ASSIGN_OR_RETURN(Type type, TypeFromProto(field.type()));
    fields.push_back({field.name(), std::move(type)});
  }
  read_type_ = Type::Row(std::move(fields));
  WEIR_ASSIGN_OR_RETURN(project_,
                        CompileProtos(nullptr, spec_.projections(), read_type_, context_.eval, &output_type_));
  WEIR_RETURN_IF_ERROR(context_.CheckOutput(output_type_.fields()));

  const bool diffs = versioning_ == Versioning::kDiff;
  const bool is_replayed = spec_.lookup() == v1::SourceSpec::REPLAYED;
  const bool upserts = feeds_lookup_ && !spec_.table().primary_key().empty();
  if (diffs || is_replayed || upserts) WEIR_RETURN_IF_ERROR(OpenCopy());
  if (is_replayed && context_.restored_checkpoint != 0) replay_bucket_ = 0;
  if (HeldSplit::IsStored(context_)) {
    WEIR_ASSIGN_OR_RETURN(held_, HeldSplit::Make(context_, read_type_));
  }
  if (versioning_ != Versioning::kNone) {
    WEIR_ASSIGN_OR_RETURN(staged_, StagedVersions::Make(context_, read_type_, diffs ? &*copy_ : nullptr));
  }
  return OkStatus();
}

Status TableOperator::OpenCopy() {
  std::vector<uint32_t> primary_key;
  for (const std::string& name : spec_.table().primary_key()) {
    const std::optional<size_t> column = read_type_.FindField(name);
    if (!column) return InvalidArgument("malformed job graph: the source does not read its primary key");
    primary_key.push_back(*column);
  }
  WEIR_ASSIGN_OR_RETURN(copy_, TableCopy::Make(context_, read_type_, primary_key));
  return OkStatus();
}

Status TableOperator::Take(const ReadResult& read, Output& out) {
  if (staged_) return staged_->TakeIn(read);
  context_.dropped.Bad(read);
  // A split that ends in its first read is whole already.
  if (takes_in() || (read.begins_version && !read.ends_version)) return Hold(read);
  return Process(0, read.batch, out);
}

Status TableOperator::Hold(const ReadResult& read) {
  if (!held_) {
    WEIR_ASSIGN_OR_RETURN(held_, HeldSplit::Make(context_, read_type_));
  }
  return held_->TakeIn(read.batch, read.ends_version);
}

Status TableOperator::Process(int /*input*/, const Batch& rows, Output& out) {
  if (!copy_ || rows.size == 0) return Emit(rows, out);
  OutputTo emit([&](const Batch& changes) { return Emit(changes, out); });
  return copy_->Apply(rows, emit);
}

Status TableOperator::EndVersion(Output& out) {
  if (!owes_version_end()) return OkStatus();
  version_is_open_ = false;
  return out.EmitVersionEnd();
}

Status TableOperator::WakeUp(Millis /*now*/, Output& out) {
  if (replays()) {
    OutputTo emit([&](const Batch& rows) { return Emit(rows, out); });
    context_.replays = true;
    Status sent = copy_->Read(replay_bucket_, emit);
    context_.replays = false;
    return sent;
  }
  if (gives_held_rows()) {
    WEIR_ASSIGN_OR_RETURN(const Batch rows, held_->GiveOut());
    return Process(0, rows, out);
  }
  return GiveOutStaged(out);
}

Status TableOperator::GiveOutStaged(Output& out) {
  // Differences come from the copy, and so are in it already.
  OutputTo emit(
      [&](const Batch& rows) { return versioning_ == Versioning::kDiff ? Emit(rows, out) : Process(0, rows, out); });
  WEIR_RETURN_IF_ERROR(staged_->GiveOut(emit));
  return staged_->gives_out() ? OkStatus() : EndVersion(out);
}

Status TableOperator::Emit(const Batch& rows, Output& out) {
  if (rows.size == 0) return OkStatus();
  version_is_open_ = true;
  return project_->EvaluateInParts(
      rows, [&](const Batch& projected) { return out.Emit(projected); }, SetsAside(context_, read_type_, rows));
}

}  // namespace weir
