#include "worker/source/source_table.h"

#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/connector/history.h"
#include "common/data/type_proto.h"

namespace weir {
namespace {

StatusOr<ReadRequest> RequestOf(const OperatorContext& context) {
  const v1::SourceSpec& spec = context.spec.source();
  ReadRequest request = {.zone = context.eval.zone, .restored = context.restored_checkpoint != 0};
  WEIR_ASSIGN_OR_RETURN(request.read_type, TypeFromProto(spec.read_type()));
  for (const v1::Field& field : spec.metadata()) {
    WEIR_ASSIGN_OR_RETURN(Type type, TypeFromProto(field.type()));
    request.metadata.push_back({field.name(), std::move(type)});
  }
  WEIR_ASSIGN_OR_RETURN(request.filters, FiltersOf(spec));
  return request;
}

}  // namespace

StatusOr<std::unique_ptr<SourceTable>> SourceTable::Open(Stage& head) {
  std::unique_ptr<SourceTable> opened(new SourceTable(head));
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableFromProto(head.context().spec.source().table()));
  WEIR_ASSIGN_OR_RETURN(opened->source_, MakeSource(table));
  const History* const history = head.context().spec.source().replays() ? opened->source_->history() : nullptr;
  if (history == nullptr && head.context().spec.source().replays())
    return InvalidArgument("malformed job graph: this source has no history");
  opened->traits_ = history != nullptr ? &history->traits() : &opened->source_->traits();
  if (opened->traits().serial && head.context().parallelism != 1)
    return InvalidArgument("malformed job graph: this source must be a singleton");
  WEIR_ASSIGN_OR_RETURN(const ReadRequest request, RequestOf(head.context()));
  opened->reader_ = history != nullptr ? history->MakeReader(request) : opened->source_->MakeReader(request);
  if (const std::optional<int64_t> limit = ToInteger(TrimSpace(table.Option(kMaxLagRows)))) opened->max_lag_ = *limit;
  return opened;
}

Status SourceTable::KeepUp(SplitReader& split, bool ended, uint64_t& lag) {
  if (!traits().tells_lag) return OkStatus();
  lag_ -= std::exchange(lag, ended ? 0 : split.Lag());
  if (lag > max_lag_) {
    // Going to half the limit makes for few gaps, and not for one after each read.
    const uint64_t rows = lag - (max_lag_ / 2);
    WEIR_RETURN_IF_ERROR(split.Skip(rows));
    head_.CountShed(rows);
    lag -= rows;
  }
  lag_ += lag;
  head_.ReportLag(lag_);
  return OkStatus();
}

void SourceTable::OnBarrier(uint64_t checkpoint, std::vector<Split> splits) {
  std::ranges::move(std::exchange(ended_, {}), std::back_inserter(splits));
  unacknowledged_[checkpoint] = std::move(splits);
}

void SourceTable::OnCheckpointComplete(uint64_t checkpoint) {
  std::vector<Split> splits;
  while (!unacknowledged_.empty() && unacknowledged_.begin()->first <= checkpoint)
    std::ranges::move(unacknowledged_.extract(unacknowledged_.begin()).mapped(), std::back_inserter(splits));
  reader_->Acknowledge(splits);
}

}  // namespace weir
