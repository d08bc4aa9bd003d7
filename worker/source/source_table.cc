#include "worker/source/source_table.h"

#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/data/type_proto.h"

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
  for (const v1::Field& field : spec.metadata()) {
    WEIR_ASSIGN_OR_RETURN(Type type, TypeFromProto(field.type()));
    request_.metadata.push_back({field.name(), std::move(type)});
  }
  return OkStatus();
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

}  // namespace weir
