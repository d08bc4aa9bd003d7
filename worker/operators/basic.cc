// The operators that keep no keyed state.
#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "common/data/wire.h"
#include "worker/memory/heap_share.h"
#include "worker/operators/corrections.h"
#include "worker/operators/failed_rows.h"
#include "worker/operators/registry.h"
#include "worker/operators/upserts.h"
#include "worker/operators/written_rows.h"

namespace weir {
namespace {

class CalcOperator final : public Operator {
 public:
  CalcOperator(OperatorContext& context, std::vector<std::unique_ptr<Evaluator>> variants)
      : context_(context), variants_(std::move(variants)) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    for (const std::unique_ptr<Evaluator>& variant : variants_) {
      WEIR_RETURN_IF_ERROR(variant->EvaluateInParts(
          batch, [&](const Batch& result) { return out.Emit(result); },
          SetsAside(context_, context_.input_types[0], batch)));
    }
    return OkStatus();
  }

 private:
  OperatorContext& context_;
  // Several for an Expand.
  std::vector<std::unique_ptr<Evaluator>> variants_;
};

class UnionOperator final : public Operator {
 public:
  Status Process(int /*input*/, const Batch& batch, Output& out) override { return out.Emit(batch); }
};

class SinkOperator final : public Operator {
 public:
  SinkOperator(std::unique_ptr<Sink> sink, std::unique_ptr<SinkWriter> writer, std::vector<uint32_t> primary_key,
               std::optional<WrittenRows> written, DroppedRows& dropped)
      : sink_(std::move(sink)), writer_(std::move(writer)), written_(std::move(written)), dropped_(dropped) {
    if (sink_->change_mode() == ChangeMode::kUpsert) upserts_.emplace(*writer_, std::move(primary_key));
    DropDeadLetters();
  }

  Status Process(int /*input*/, const Batch& batch, Output& /*out*/) override {
    if (!written_) return Write(batch);
    WEIR_ASSIGN_OR_RETURN(const Batch known, written_->WithoutUnknownRetractions(batch));
    return known.size == 0 ? OkStatus() : Write(known);
  }
  Millis NextWakeUp() const override { return writer_->NextWakeUp(); }
  Status WakeUp(Millis /*now*/, Output& /*out*/) override {
    WEIR_RETURN_IF_ERROR(writer_->WakeUp());
    DropDeadLetters();
    return OkStatus();
  }
  Status Flush(Output& /*out*/) override {
    if (upserts_) WEIR_RETURN_IF_ERROR(upserts_->Flush());
    DropDeadLetters();
    return OkStatus();
  }
  Status AdvanceTo(Millis watermark, Output& /*out*/) override { return writer_->AdvanceWatermark(watermark); }
  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool last) override {
    StatusOr<SinkItems> items = writer_->Prepare(checkpoint, last);
    DropDeadLetters();
    return items;
  }
  Status Commit(uint64_t checkpoint) override { return writer_->OnCompleted(checkpoint); }

 private:
  Status Write(const Batch& batch) {
    WEIR_RETURN_IF_ERROR(upserts_ ? upserts_->Write(batch) : writer_->Write(batch));
    DropDeadLetters();
    return OkStatus();
  }

  void DropDeadLetters() {
    std::vector<DeadLetter> letters = writer_->TakeDeadLetters();
    if (!letters.empty()) dropped_.Bad({.bad_rows = letters.size(), .dead_letters = std::move(letters)});
  }

  std::unique_ptr<Sink> sink_;
  std::unique_ptr<SinkWriter> writer_;
  std::optional<WrittenRows> written_;
  DroppedRows& dropped_;
  std::optional<UpsertFeed> upserts_;
};

// Each delivery is a round trip to the client, so small batches wait for more until the task is idle.
class CollectOperator final : public Operator {
 public:
  explicit CollectOperator(const OperatorContext& context)
      : channel_(*context.results), after_checkpoint_(context.restored_checkpoint), waiting_(context.output_type) {}

  Status Process(int /*input*/, const Batch& batch, Output& out) override {
    constexpr size_t kEnoughBytes = size_t{64} << 10;
    batch.RowSizes(sizes_);
    for (const uint32_t size : sizes_) waiting_bytes_ += size;
    waiting_.AppendBatch(batch);
    return waiting_bytes_ < kEnoughBytes ? OkStatus() : Flush(out);
  }

  Status Flush(Output& /*out*/) override {
    if (waiting_.size() == 0) return OkStatus();
    std::string bytes;
    EncodeBatch(waiting_.Finish(), bytes);
    waiting_bytes_ = 0;
    // Other threads copy a result on its way, and under `weir run` all are this process's. That matters for a huge row.
    constexpr size_t kCopiesOnTheWay = 6;
    if (bytes.size() > 2 * kBatchBytes) HeapShare::Advance(kCopiesOnTheWay * (bytes.size() - (2 * kBatchBytes)));
    Status delivered = channel_.Deliver(after_checkpoint_, std::move(bytes));
    HeapShare::RepayAdvances();
    return delivered;
  }

  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool /*last*/) override {
    after_checkpoint_ = checkpoint;
    return std::vector<std::string>();
  }

 private:
  ResultChannel& channel_;
  uint64_t after_checkpoint_;
  BatchBuilder waiting_;
  size_t waiting_bytes_ = 0;
  std::vector<uint32_t> sizes_;
};

Status CheckInputsMatchOutput(const OperatorContext& context) {
  for (const Type& input : context.input_types) WEIR_RETURN_IF_ERROR(context.CheckOutput(input.fields()));
  return OkStatus();
}

// The columns after the table's own are metadata, named by key.
StatusOr<std::vector<Field>> WrittenMetadata(const OperatorContext& context, const TableSpec& table, const Sink& sink) {
  std::vector<Field> fields(table.row_type.fields().begin(), table.row_type.fields().end());
  const std::vector<Field> offered = sink.metadata();
  std::vector<Field> metadata;
  for (size_t column = fields.size(); column < context.output_type.fields().size(); ++column) {
    const auto field = std::ranges::find(offered, context.output_type.fields()[column].name, &Field::name);
    if (field == offered.end()) return InvalidArgument("malformed job graph: the sink has no such metadata");
    fields.push_back(metadata.emplace_back(*field));
  }
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  return metadata;
}

}  // namespace

OperatorOr MakeCalc(OperatorContext& context) {
  const v1::CalcSpec& spec = context.spec.calc();
  Type output;
  std::vector<std::unique_ptr<Evaluator>> variants(1);
  WEIR_ASSIGN_OR_RETURN(variants[0], CompileProtos(spec.has_filter() ? &spec.filter() : nullptr, spec.projections(),
                                                   context.input_types[0], context.eval, &output));
  WEIR_RETURN_IF_ERROR(context.CheckOutput(output.fields()));
  return std::make_unique<CalcOperator>(context, std::move(variants));
}

OperatorOr MakeExpand(OperatorContext& context) {
  std::vector<std::unique_ptr<Evaluator>> variants;
  for (const v1::ExpandSpec::Projections& variant : context.spec.expand().variants()) {
    Type output;
    WEIR_ASSIGN_OR_RETURN(variants.emplace_back(),
                          CompileProtos(nullptr, variant.expressions(), context.input_types[0], context.eval, &output));
    WEIR_RETURN_IF_ERROR(context.CheckOutput(output.fields()));
  }
  return std::make_unique<CalcOperator>(context, std::move(variants));
}

OperatorOr MakeUnion(OperatorContext& context) {
  WEIR_RETURN_IF_ERROR(CheckInputsMatchOutput(context));
  return std::make_unique<UnionOperator>();
}

OperatorOr MakeSinkOperator(OperatorContext& context) {
  WEIR_RETURN_IF_ERROR(CheckInputsMatchOutput(context));
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(context.spec.sink().table()));
  std::vector<uint32_t> primary_key;
  for (const std::string& name : table.primary_key) {
    const std::optional<size_t> column = table.row_type.FindField(name);
    if (!column) return InvalidArgument("malformed job graph: the sink lacks a column of its primary key");
    primary_key.push_back(*column);
  }
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Sink> sink, MakeSink(table));
  WriteRequest request = context.ForSink();
  WEIR_ASSIGN_OR_RETURN(request.metadata, WrittenMetadata(context, table, *sink));
  OfferDeadLetterPath(context.spec, [&context](uint64_t rows) { context.dropped.Bad({.bad_rows = rows}); }, request);
  std::optional<WrittenRows> written;
  if (context.spec.sink().drops_unknown_retractions()) {
    WEIR_ASSIGN_OR_RETURN(written, WrittenRows::Make(context));
  }
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<SinkWriter> writer, sink->OpenWriter(request));
  return WithCorrections(context,
                         std::make_unique<SinkOperator>(std::move(sink), std::move(writer), std::move(primary_key),
                                                        std::move(written), context.dropped));
}

OperatorOr MakeCollect(OperatorContext& context) {
  WEIR_RETURN_IF_ERROR(CheckInputsMatchOutput(context));
  return std::make_unique<CollectOperator>(context);
}

}  // namespace weir
