#include "worker/task/set_aside_files.h"

#include "common/connector/connector.h"

namespace weir {
namespace {

Status WriteLines(const std::vector<std::string>& lines, SinkWriter& writer) {
  if (lines.empty()) return OkStatus();
  const MutableColumnPtr column = Column::Make(Type::String());
  for (const std::string& line : lines) column->Append(std::string_view(line));
  return writer.Write({.size = lines.size(), .columns = {column}});
}

}  // namespace

StatusOr<std::unique_ptr<SetAsideFiles>> SetAsideFiles::Open(const OperatorContext& context) {
  auto files = std::make_unique<SetAsideFiles>();
  WriteRequest request = context.ForSink();
  request.handed_back = {};
  for (const SetAsidePlace& place : SetAsidePlacesOf(context.spec)) {
    Outlet& outlet = files->outlets_.emplace_back(Outlet{place});
    WEIR_ASSIGN_OR_RETURN(outlet.sink, MakeSinkOfLines(std::string(place.path)));
    WEIR_ASSIGN_OR_RETURN(outlet.writer, outlet.sink->OpenWriter(request));
  }
  if (files->outlets_.empty()) files.reset();
  return files;
}

Status SetAsideFiles::Write(DroppedRows& dropped) {
  for (const Outlet& outlet : outlets_) {
    if (outlet.place.takes_bad_rows) WEIR_RETURN_IF_ERROR(WriteLines(dropped.TakeBadLines(), *outlet.writer));
    if (outlet.place.takes_late_rows) WEIR_RETURN_IF_ERROR(WriteLines(dropped.TakeLateLines(), *outlet.writer));
  }
  return OkStatus();
}

StatusOr<std::vector<std::string>> SetAsideFiles::Prepare(uint64_t checkpoint, bool closing) {
  std::vector<std::string> tagged;
  for (const Outlet& outlet : outlets_) {
    WEIR_ASSIGN_OR_RETURN(const SinkItems items, outlet.writer->Prepare(checkpoint, closing));
    for (const std::string& item : items) tagged.push_back(std::string(outlet.place.tag) + item);
  }
  return tagged;
}

Status SetAsideFiles::Commit(uint64_t checkpoint) {
  for (const Outlet& outlet : outlets_) WEIR_RETURN_IF_ERROR(outlet.writer->OnCompleted(checkpoint));
  return OkStatus();
}

}  // namespace weir
